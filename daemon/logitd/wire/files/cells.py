"""Writes a table's cells, given as text, into sample messages."""

from typing import NamedTuple

import numpy as np

from logitd.model.arrays import Bytes, Integers
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Texts
from logitd.model.features.numbers import ZERO, write_number
from logitd.model.features.strings import BACKSLASH, QUOTE
from logitd.model.features.words import byte_at, write_byte

# A column's kind. A cell of kind EITHER is a number if it reads as one, and else a category.
NUMBER, CATEGORY, BOOLEAN, EITHER, JSON = range(5)

COMMA, OPEN, CLOSE, LETTER_U = b",{}u"
OPENING = np.frombuffer(b'{"features":{', np.uint8)
HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)


class Form(NamedTuple):
    """The columns that are features come first; the others are members of the message."""

    keys: Texts  # each as `"name":`
    kinds: Integers
    feature_count: int
    missing: Texts
    decimal_mark: int


@entry
def write_messages(
    data: Bytes, bounds: Integers, row_count: int, form: Form
) -> tuple[Bytes, Integers, Integers, int]:
    """Cell `column * row_count + row` lies in `data` between its bound and the next.

    Returns text, each row's start and end in it (the same, for a row with nothing in it), and
    the first cell that should be a number and is not, or -1.
    """
    per_row = len(OPENING) + len(form.keys.data) + 8 * len(form.kinds) + 2
    out = np.empty(6 * len(data) + row_count * per_row, np.uint8)
    starts, ends = np.zeros(row_count, np.int64), np.zeros(row_count, np.int64)
    at = 0
    for row in range(row_count):
        starts[row] = at
        at, bad_column = _write_row(data, bounds[row:], row_count, form, out, at)
        if bad_column >= 0:
            return out[:0], starts, ends, bad_column * row_count + row
        ends[row] = at
    return out[:at], starts, ends, -1


@kernel
def _write_row(
    data: Bytes, bounds: Integers, stride: int, form: Form, out: Bytes, start: int
) -> tuple[int, int]:
    """Where the message ends, and the column that is not a number, or -1."""
    at = _write(OPENING, out, start)
    blank = True
    for column in range(len(form.kinds)):
        if column == form.feature_count:
            at = write_byte(CLOSE, out, at)
        first, last = _trim(data, bounds[column * stride], bounds[column * stride + 1])
        cell = data[first:last]
        blank &= len(cell) == 0
        if _is_among(cell, form.missing):
            continue
        if out[at - 1] != OPEN:
            at = write_byte(COMMA, out, at)
        at = _write(form.keys.data[form.keys.starts[column] : form.keys.ends[column]], out, at)
        at = _write_cell(cell, form.kinds[column], form.decimal_mark, out, at)
        if at < 0:
            return start, column
    if form.feature_count == len(form.kinds):
        at = write_byte(CLOSE, out, at)
    return start if blank else write_byte(CLOSE, out, at), -1


@kernel
def _write_cell(cell: Bytes, kind: int, decimal_mark: int, out: Bytes, at: int) -> int:
    if kind == JSON:
        return _write(cell, out, at)
    if kind == NUMBER or kind == EITHER:
        end = write_number(cell, decimal_mark, out, at)
        if end >= 0 or kind == NUMBER:
            return end
    return _write_string(cell, kind == BOOLEAN, out, at)


@kernel
def _write_string(cell: Bytes, lower_case: bool, out: Bytes, at: int) -> int:
    at = write_byte(QUOTE, out, at)
    for place in range(len(cell)):
        byte = byte_at(cell, place)
        if byte < 0x20 or byte == QUOTE or byte == BACKSLASH:
            for part in (BACKSLASH, LETTER_U, ZERO, ZERO):
                at = write_byte(part, out, at)
            at = write_byte(HEX_DIGITS[byte >> 4], out, at)
            byte = byte_at(HEX_DIGITS, byte & 15)
        elif lower_case and 0x41 <= byte <= 0x5A:
            byte |= 0x20
        at = write_byte(byte, out, at)
    return write_byte(QUOTE, out, at)


@kernel
def _trim(data: Bytes, start: int, end: int) -> tuple[int, int]:
    while start < end and data[start] <= 0x20:
        start += 1
    while start < end and data[end - 1] <= 0x20:
        end -= 1
    return start, end


@kernel
def _is_among(cell: Bytes, words: Texts) -> bool:
    for index in range(len(words.starts)):
        start, same = words.starts[index], 0
        if words.ends[index] - start == len(cell):
            while same < len(cell) and cell[same] == words.data[start + same]:
                same += 1
            if same == len(cell):
                return True
    return False


@kernel
def _write(text: Bytes, out: Bytes, at: int) -> int:
    for place in range(len(text)):
        at = write_byte(byte_at(text, place), out, at)
    return at
