"""Rows of a model's tables, cut into parts small enough to stall neither Redis nor a server."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import Struct

from logitd.errors import UnsupportedStateError
from logitd.model.arrays import Integers, Records
from logitd.model.table import SAVED, Table
from logitd.state.envelope import seal, unseal

PART_BYTES = 2**19 - 2**12  # with its envelope within 512 KiB, or Redis would allocate 640

Selection = dict[str, Integers]  # row numbers by table


class Rows(Struct, array_like=True, forbid_unknown_fields=True):
    table: str
    numbers: memoryview  # uint32
    values: memoryview
    length: int | None = None  # of the whole table; None in format 1

    @property
    def indices(self) -> Records:
        return np.frombuffer(self.numbers, "<u4")


Part = list[Rows]


def changed_rows(tables: Mapping[str, Table]) -> Selection:
    return {name: table.changed() for name, table in tables.items()}


def used_rows(tables: Mapping[str, Table]) -> Selection:
    return {name: table.used() for name, table in tables.items()}


def size_of(selection: Selection, tables: Mapping[str, Table]) -> int:
    return sum(len(numbers) * _row_size(tables[name]) for name, numbers in selection.items())


def take_parts(selection: Selection, tables: Mapping[str, Table]) -> Iterator[bytearray]:
    """Seal the selected rows and every table's length, and mark the rows as saved."""
    part: Part = []
    size = 0
    for name, selected in selection.items():
        table = tables[name]
        step = PART_BYTES // _row_size(table)
        for start in range(0, max(len(selected), 1), step):
            if size >= PART_BYTES // 2:
                yield seal(part)
                part, size = [], 0
            numbers = selected[start : start + step]
            values = table.view_bytes().take(numbers)
            table.marks[numbers] = SAVED
            part.append(Rows(name, numbers.astype("<u4").data, values.data, len(table.rows)))
            size += values.nbytes
    if part:
        yield seal(part)


def open_part(sealed: bytes | bytearray) -> Part:
    return unseal(sealed, Part)


def check_rows(rows: Rows, table: Table | None) -> None:
    """Raise `UnsupportedStateError` unless `table` exists and has rows of the stored size."""
    if table is None:
        raise UnsupportedStateError(f"it has the unknown table {rows.table!r}")
    if rows.values.nbytes != len(rows.indices) * table.rows.itemsize:
        raise UnsupportedStateError(f"the rows of its table {rows.table!r} have an unknown size")


def apply_rows(rows: Rows, table: Table) -> Table:
    """Write `rows` into `table`, or into a copy if the stored length differs, and return that."""
    indices = rows.indices
    if rows.length is not None:
        table = table.resize(rows.length)
    elif indices[-1] >= len(table.rows):  # format 1 stores no length for the tables of a join
        table = table.resize(1 << int(indices[-1]).bit_length())
    table.view_bytes().put(indices, np.frombuffer(rows.values, table.view_bytes().dtype))
    table.marks[indices] = SAVED
    return table


def _row_size(table: Table) -> int:
    return 4 + table.rows.itemsize
