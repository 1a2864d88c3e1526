"""From a table's columns to sample messages, whichever format the table came in."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from logitd.errors import BadFileError
from logitd.model.features.batches import Texts
from logitd.wire.files.cells import CATEGORY, EITHER, JSON, NUMBER, Form, write_messages
from logitd.wire.files.chunk import Chunk
from logitd.wire.files.options import MISSING, FileOptions
from logitd_client.encoding import encode


class Columns:
    def __init__(self, kinds: Mapping[str, int], options: FileOptions, decimal_comma: bool) -> None:
        """`kinds` has every column's name, in order."""
        label = options.label_among(list(kinds))
        self._features = {
            name: CATEGORY if name in options.categories else options.kinds.get(name, kind)
            for name, kind in kinds.items()
            if name not in (label, options.weight, *options.ignored)
        }
        plan = [(name, name, kind) for name, kind in self._features.items()]
        if label:
            plan.append((label, "label", JSON if kinds[label] == JSON else EITHER))
        if options.weight:
            plan.append((options.weight, "weight", NUMBER))
        self.names = [name for name, _, _ in plan]
        self._form = Form(
            keys=Texts.of([encode(key) + b":" for _, key, _ in plan]),
            kinds=np.array([kind for _, _, kind in plan], np.int64),
            feature_count=len(self._features),
            missing=Texts.of([word.encode() for word in (*MISSING, *options.missing)]),
            decimal_mark=ord("," if decimal_comma else "."),
        )
        self._rows_before = 0

    def chunk(self, columns: Sequence[pa.ChunkedArray]) -> Chunk:
        """The next rows, given as one column of text for each of `names`."""
        count = len(columns[0])
        cells = pa.concat_arrays([part for column in columns for part in column.chunks])
        _, bounds, data = cells.buffers()
        text, starts, ends, bad = write_messages(
            np.frombuffer(data, np.uint8), np.frombuffer(bounds, np.int32), count, self._form
        )
        if bad >= 0:
            raise self._not_a_number(self.names[bad // count], bad % count, cells[bad].as_py())
        text.flags.writeable = False
        kept = np.flatnonzero(ends > starts)
        numbers = self._rows_before + 1 + kept
        self._rows_before += count
        return Chunk(Texts(text, starts[kept], ends[kept]), "row", numbers, None, self._features)

    def _not_a_number(self, column: str, row: int, cell: str) -> BadFileError:
        cell = cell.strip()[:60]
        ways = ["write it as a plain number", f"--missing {cell!r}", f"--category {column!r}"]
        if "," in cell and self._form.decimal_mark != ord(","):
            ways.append("--decimal-comma if the comma is a decimal mark")
        return BadFileError(
            f"row {self._rows_before + row + 1:,} has {cell!r} in the column {column!r}, "
            f"which holds numbers; {ways[0]}, or use {' or '.join(ways[1:])}"
        )


def check_distinct(names: Sequence[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise BadFileError(f"{count} columns are named {name!r}")
