"""Works out from its first lines how a text table is laid out."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import clevercsv

from logitd.errors import BadFileError
from logitd.wire.files.cells import BOOLEAN, CATEGORY, EITHER, NUMBER
from logitd.wire.files.columns import check_distinct
from logitd.wire.files.options import MISSING, FileOptions

SNIFFED_LINES, SNIFFED_CHARACTERS, TYPED_CELLS = 100, 20_000, 50_000

# Also what only a person would read as a number: such a cell must not pass for a category.
_AMOUNT = r"(\d+|\d{1,3}([,. '\xa0\u202f]\d{3})+)([.,]\d*)?|[.,]\d+"
_NUMBER_LIKE = re.compile(rf"[-+\u2212($€£ ]*({_AMOUNT})([eE][-+]?\d+)?[-)%$€£ ]*")
_BLANK_LIKE = re.compile(r"n/?a|nan|null|-?inf|#.*|-+", re.IGNORECASE)
# A comma that cannot be a thousands separator.
_DECIMAL_COMMA = re.compile(r"\D*((0|\d{4,}|[\d.]*\.\d{3})?,\d+|[\d. ]+,(\d{1,2}|\d{4,}))(\D.*)?")

Row = list[str]


class Layout(NamedTuple):
    lines_above: int  # the first row of data
    names: list[str]  # of every column
    kinds: dict[str, int]  # of the columns that are in use
    decimal_comma: bool


def sniff_delimiter(lines: Sequence[str]) -> str | None:
    """None for a table whose columns are set apart by white space."""
    first = [line for line in lines[:SNIFFED_LINES] if line.strip()]
    if _is_numbers_between_spaces(first):
        return None
    sample = "".join(first)
    sample = sample[: sample.find("\n", SNIFFED_CHARACTERS) + 1 or None].replace("\0", "")
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(",;\t|"))
    if not (dialect and dialect.delimiter):
        return None
    width = _usual_width(list(csv.reader(first, delimiter=dialect.delimiter)))
    return str(dialect.delimiter) if width > 1 else None


def find_layout(lines: Sequence[str], delimiter: str, options: FileOptions) -> Layout:
    rows, starts = _first_rows(lines, delimiter)
    width = _usual_width(rows)
    last = max(place for row in rows for place, cell in enumerate(row[:width]) if cell)
    top = next((n for n, row in enumerate(rows) if not _is_title(row, width, last)), 0)
    first = rows[top]
    if len(first) != width:
        raise BadFileError(f"its first row has {len(first)} cells, and most have {width}")
    missing = {*MISSING, *options.missing}
    body = [row for row in rows[top + 1 :] if len(row) == width]
    columns = [[row[n] for row in body if row[n] not in missing] for n in range(width)]

    header = options.header
    if header is None:
        header = _is_header(first, columns, options.label or "label", missing)
    if header:
        names = [name or f"column {place}" for place, name in enumerate(first)]
        # A column with no name is a row index, or what a delimiter at the line's end leaves.
        used = [place for place, name in enumerate(first) if name]
    else:
        names = [str(place) for place in range(width)]
        used = list(range(last + 1))
        for column, cell in zip(columns, first, strict=True):
            column += {cell} - missing
    check_distinct(names)
    kinds = {names[place]: _kind(columns[place]) for place in used}
    decimal_comma = options.decimal_comma
    if decimal_comma is None:
        numbers = (cell for n in used if kinds[names[n]] == NUMBER for cell in columns[n])
        decimal_comma = any("," in cell and _DECIMAL_COMMA.fullmatch(cell) for cell in numbers)
    return Layout(starts[top + header], names, kinds, decimal_comma)


def _is_numbers_between_spaces(lines: Sequence[str]) -> bool:
    """With a tab here and there, these would pass for TSV."""
    body = "".join(lines[1:])
    even = len({len(line.split()) for line in lines}) == 1
    return even and " " in body and re.fullmatch(r"[-+.\deE\s]+", body) is not None


def _first_rows(lines: Sequence[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """Rows that are not blank, and how many lines come before each, and before the next."""
    reader = csv.reader(lines, delimiter=delimiter)
    rows: list[Row] = []
    starts, cells = [0], 0
    while (cells < TYPED_CELLS or len(rows) < 20) and (row := next(reader, None)) is not None:
        if any(cell.strip() for cell in row):
            rows.append([cell.strip() for cell in row])
            starts.append(reader.line_num)
            cells += len(row)
    return rows, starts


def _usual_width(rows: Sequence[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _is_title(row: Row, width: int, last: int) -> bool:
    """Words that stop short of the table's last column. A spreadsheet pads them with delimiters."""
    first, *others = filter(None, row)
    if all(map(_NUMBER_LIKE.fullmatch, first.split())):
        return False
    sparse = first.endswith(":") or len(others) < max(1, last // 2)
    return len(row) != width or (sparse and not row[last])


def _is_header(first: Row, columns: Sequence[list[str]], label: str, missing: set[str]) -> bool:
    """A header names the label, or else its cells are unlike those below them."""
    if label.lower() in map(str.lower, first) and not _NUMBER_LIKE.fullmatch(label):
        return True
    pairs = [
        (cell, below) for cell, below in zip(first, columns, strict=True) if cell not in missing
    ]
    if over_numbers := [cell for cell, below in pairs if _kind(below) == NUMBER]:
        return not any(map(_NUMBER_LIKE.fullmatch, over_numbers))
    return not any(cell in below or _NUMBER_LIKE.fullmatch(cell) for cell, below in pairs)


def _kind(cells: Sequence[str]) -> int:
    """A few stray words do not make a column of numbers categorical; they are reported instead."""
    if not cells:
        return EITHER
    counts = Counter(cells)
    words = [cell for cell in counts if not _NUMBER_LIKE.fullmatch(cell)]
    numbers = len(counts) - len(words)
    words = [word for word in words if not _BLANK_LIKE.fullmatch(word)]
    seldom = sum(counts[word] for word in words) <= max(1, len(cells) / 50)
    if numbers and (seldom or 10 * len(words) <= numbers):
        return NUMBER
    return BOOLEAN if {word.lower() for word in counts} <= {"true", "false"} else CATEGORY
