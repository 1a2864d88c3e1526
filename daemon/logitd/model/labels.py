"""The tables of a join. They are committed with the weights, which makes it exactly-once too."""

from collections.abc import MutableMapping

import numpy as np

from logitd.model.table import Table

HELD, PASSED = "labels", "passed"
WAYS = 4

ROWS = {
    # A row whose id is 0 is free.
    HELD: np.dtype(
        [("id", "i8"), ("time", "f8"), ("read_at", "f8"), ("label", "i4"), ("flags", "i4")]
    ),
    PASSED: np.dtype([("ids", "i8", WAYS)]),
}


def grow(tables: MutableMapping[str, Table], name: str, length: int) -> Table:
    """The table of that name, made or lengthened to a power of two."""
    table = tables.get(name) or Table.zeros(0, ROWS[name])
    tables[name] = table.grown(1 << (length - 1).bit_length())
    return tables[name]
