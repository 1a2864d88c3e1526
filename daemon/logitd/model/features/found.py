"""Where a walk through a message leaves what it finds."""

from typing import NamedTuple

import numpy as np

from logitd.model.arrays import Bytes, Fields, Floats, Integers, Records
from logitd.model.compiled import kernel

NO_ROOM = 255  # as a fault: the message is sound, but needs longer arrays

# What a message states besides its features. `stated` has the roles that have come up.
STATED = np.dtype(
    [
        ("stated", "i8"),
        ("label", "i8"),
        ("weight", "f8"),
        ("id", "i8"),
        ("time", "f8"),
        ("crossed", "i8"),  # rows in use of `Scratch.crossed`
    ]
)


class Scratch(NamedTuple):
    """Serves one message after another."""

    stack: Integers  # of the containers that a walk is in
    memo: Records
    facts: Records  # just one
    crossed: Integers  # a row for each value of a crossed field: its role, and its features' bounds
    spelling: Bytes


class Found(NamedTuple):
    keys: Integers
    values: Floats
    fields: Fields
    seen: Integers  # a set of hashes, whose slots are empty unless they carry `stamp`
    stamp: int
    salt: int


@kernel
def put(found: Found, count: int, key: int, value: float, field: int) -> int:
    """The new number of features, or `NO_ROOM` negated."""
    if count == len(found.keys):
        return -NO_ROOM
    place = np.uint64(count)
    found.keys[place], found.values[place], found.fields[place] = key, value, field
    return count + 1


@kernel
def is_new(found: Found, item: int) -> bool:
    """Whether the message has not had it yet. From now on it has."""
    seen, mask = found.seen, len(found.seen) - 2
    slot = (item * found.salt >> 32) & mask
    while seen[np.uint64(slot)] == found.stamp:
        if seen[np.uint64(slot + 1)] == item:
            return False
        slot = (slot + 2) & mask
    seen[np.uint64(slot)], seen[np.uint64(slot + 1)] = found.stamp, item
    return True
