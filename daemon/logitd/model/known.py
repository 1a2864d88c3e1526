"""Which fields a model has learned, by name and type: a bit for each, found by its hash."""

import numpy as np

from logitd.model.arrays import Fields
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Samples
from logitd.model.features.keys import OF_A_CROSS
from logitd.model.table import CHANGED, Table

WORDS = 2**14


def new_table() -> Table:
    return Table.zeros(WORDS, np.dtype("i8"))


@kernel
def note(table: Table, samples: Samples) -> None:
    """Most samples have the same fields as the one before, which is quick to see."""
    before = samples.fields[:0]
    for index in range(len(samples.labels)):
        fields = samples.fields[samples.bounds[index] : samples.bounds[index + 1]]
        if samples.weights[index] > 0 and not _are_same(fields, before):
            before = fields
            for field in fields:
                word, bit = _place_of(field)
                if not table.rows[word] & bit:
                    table.rows[word] |= bit
                    table.marks[word] = CHANGED


@entry
def count_unknown(table: Table, samples: Samples) -> tuple[int, int]:
    """How many of these samples' fields were never learned, and how many they have in all."""
    unknown = count = 0
    for index in range(len(samples.labels)):
        previous = -1
        for field in samples.fields[samples.bounds[index] : samples.bounds[index + 1]]:
            if field != previous and not field & OF_A_CROSS:
                word, bit = _place_of(field)
                unknown, count = unknown + (not table.rows[word] & bit), count + 1
            previous = int(np.int64(field))
    return unknown, count


@kernel
def _place_of(field: int) -> tuple[np.uint64, int]:
    """A word of the table, and a bit in it. `OF_A_CROSS` plays no part."""
    wide = np.int64(field)
    return np.uint64(wide >> 18), int(np.int64(1) << (wide & 1 | wide >> 1 & 62))


@kernel
def _are_same(one: Fields, other: Fields) -> bool:
    if len(one) != len(other):
        return False
    difference = np.uint32(0)
    for place in range(len(one)):
        difference |= one[place] ^ other[place]
    return bool(difference == 0)
