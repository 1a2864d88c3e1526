"""Text tables: CSV, TSV, and columns set apart by white space."""

import csv
import re
from collections.abc import Iterator
from io import StringIO
from itertools import chain
from typing import Any, TextIO

import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, read_csv

from logitd.errors import BadFileError
from logitd.wire.files.chunk import CHUNK_BYTES, Chunk
from logitd.wire.files.columns import Columns
from logitd.wire.files.layout import find_layout, sniff_delimiter
from logitd.wire.files.options import FileOptions

_WORD = re.compile(r'"[^"]*"|\S+')


def read_delimited(file: TextIO, options: FileOptions) -> Iterator[Chunk]:
    blocks = _blocks(file)
    first = next(blocks, "")
    if not re.search(r'[^\s,;|"]', first):
        return
    try:
        delimiter = sniff_delimiter(_lines(first))
        if delimiter is None:
            delimiter, first, blocks = "\t", _with_tabs(first), map(_with_tabs, blocks)
        lines = _lines(first)
        layout = find_layout(lines, delimiter, options)
    except csv.Error as error:
        raise BadFileError(f"cannot read it as a table: {error}") from None
    columns = Columns(layout.kinds, options, layout.decimal_comma)
    for block in chain(["".join(lines[layout.lines_above :])], blocks):
        if block and (table := _parse(block.encode(), delimiter, layout.names)).num_rows:
            if '"' in block and table.num_rows < block.count("\n"):
                _check_quotes(block, delimiter)
            yield columns.chunk([table[name] for name in columns.names])


def _blocks(file: TextIO) -> Iterator[str]:
    """Whole lines. A block runs on while a quoted cell seems open, up to as long again."""
    while block := file.read(CHUNK_BYTES) + file.readline():
        lines, quotes, extra = [block], block.count('"') if '"' in block else 0, 0
        while quotes % 2 and extra < CHUNK_BYTES and (line := file.readline()):
            lines.append(line)
            quotes, extra = quotes + line.count('"'), extra + len(line)
        yield "".join(lines)


def _lines(block: str) -> list[str]:
    return StringIO(block).readlines()


def _with_tabs(block: str) -> str:
    return "".join("\t".join(_WORD.findall(line)) + "\n" for line in _lines(block))


def _check_quotes(block: str, delimiter: str) -> None:
    """A quote that only happens to start a cell would swallow the rows up to the next one."""
    lines = _lines(block)
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    while (start := reader.line_num) < len(lines):
        try:
            next(reader)
        except csv.Error:
            if reader.line_num > start + 1:
                raise BadFileError(
                    f"a quote opens a cell and does not close it, in {lines[start][:200]!r}"
                ) from None


def _parse(block: bytes, delimiter: str, names: list[str]) -> pa.Table:
    ragged = []

    def judge(row: Any) -> str:
        if row.text.strip(f"{delimiter} \t"):
            ragged.append(row)
        return "skip"

    table = read_csv(
        pa.BufferReader(block),
        ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
        ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge),
        ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    for row in ragged:
        raise BadFileError(
            f"the table has {len(names)} columns, but this row has {row.actual_columns}: "
            f"{row.text[:200]!r}"
        )
    return table
