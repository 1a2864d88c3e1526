"""An array that remembers which of its rows are in use, and which have changed."""

import mmap
from typing import Any, NamedTuple, Self

import numpy as np

from logitd.model.arrays import Bytes, Integers, Records

BLANK, SAVED, CHANGED = range(3)


class Table(NamedTuple):
    """All state of a model lives in tables. A kernel that writes a row marks it `CHANGED`."""

    rows: Records
    marks: Bytes

    @classmethod
    def zeros(cls, length: int, row: np.dtype[Any]) -> Self:
        """Page-aligned, so that a row of 64 bytes is one cache line."""
        size = length * row.itemsize
        spacious = np.zeros(size + mmap.PAGESIZE, np.uint8)
        start = -spacious.ctypes.data % mmap.PAGESIZE
        return cls(spacious[start : start + size].view(row), np.zeros(length, np.uint8))

    def grown(self, length: int) -> Self:
        """Itself if it has that many rows, and else a copy that has."""
        return self.resize(max(length, len(self.rows)))

    def resize(self, length: int) -> Self:
        """Return a copy truncated or padded with blank rows, or `self` if it has that length."""
        if length == len(self.rows):
            return self
        resized, row_count = self.zeros(length, self.rows.dtype), min(length, len(self.rows))
        resized.view_bytes()[:row_count] = self.view_bytes()[:row_count]
        resized.marks[:row_count] = self.marks[:row_count]
        return resized

    def view_bytes(self) -> Records:
        """Return the rows as opaque items, which NumPy copies far faster than it does fields."""
        return self.rows.view(f"V{self.rows.itemsize}")

    def changed(self) -> Integers:
        return np.flatnonzero(self.marks == CHANGED)

    def used(self) -> Integers:
        return np.flatnonzero(self.marks != BLANK)
