"""The ids of the latest events and replies, by which repeats and late labels are known.

An id's row keeps its newest few. The lowest bit of each says whether it had a label.
"""

import numpy as np

from logitd.model.compiled import kernel
from logitd.model.features.keys import slot_of
from logitd.model.labels import WAYS
from logitd.model.table import CHANGED, Table

ROWS = 2**17
UNKNOWN = -1


@kernel
def recall(table: Table, key: int) -> int:
    """1 if it passed with a label, 0 if without, and else `UNKNOWN`."""
    ids = table.rows[slot_of(key, ROWS)].ids
    for way in range(WAYS):
        if ids[way] | 1 == key | 1:
            return int(ids[way] & 1)
    return UNKNOWN


@kernel
def remember(table: Table, key: int, had_label: bool) -> None:
    slot = slot_of(key, ROWS)
    ids = table.rows[slot].ids
    for way in range(WAYS - 1, 0, -1):
        ids[way] = ids[way - 1]
    ids[0], table.marks[slot] = key & ~1 | np.int64(had_label), CHANGED
