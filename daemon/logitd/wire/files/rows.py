"""The one reader behind `train`, `send` and `predict --file`."""

import gzip
import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from logitd.errors import BadFileError
from logitd.wire.files.chunk import Chunk
from logitd.wire.files.forms import as_events, as_requests
from logitd.wire.files.json_lines import is_json_lines, read_events, read_json_lines
from logitd.wire.files.options import FileOptions

STDIN = Path("-")


def is_regular_file(path: Path) -> bool:
    """Return whether `path` can be read more than once."""
    return path != STDIN and path.is_file()


def is_live_stream(path: Path) -> bool:
    """Return whether reading may wait for a writer. Stdin that is redirected from a file cannot."""
    status = os.fstat(sys.stdin.fileno()) if path == STDIN else path.stat()
    return not stat.S_ISREG(status.st_mode)


def read_rows(path: Path, options: FileOptions) -> Iterator[Chunk]:
    """A file's rows as sample messages, a chunk at a time. Raises `BadFileError`."""
    try:
        with ExitStack() as stack:
            file: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            raw, size = file, path.stat().st_size if is_regular_file(path) else 0
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = stack.enter_context(gzip.open(file))
            for chunk in _read(file, options):
                yield chunk._replace(share_read=raw.tell() / size) if size else chunk
    except UnicodeDecodeError as error:
        shown = error.object[max(error.start - 20, 0) : error.end + 20]
        raise BadFileError(f"{path} is not UTF-8 text, near {shown!r}; save it as UTF-8") from None
    except (BadFileError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise BadFileError(f"{path}: {error}") from None


def _read(file: Any, options: FileOptions) -> Iterator[Chunk]:
    start, form = file.peek(4096), options.form
    if form.has_standard_form:
        return _read_standard(file, start, options)
    if is_json_lines(start):
        events = read_events(file, options)
        return events if options.labelled else as_requests(events, form)
    if not options.labelled:
        return _read_standard(file, start, options)
    if options.weight and not form.weight_field and form.features_field != "features":
        raise BadFileError("--weight needs the setting weight_field")
    options = replace(options, weight=options.weight or form.weight_field)
    return as_events(_read_standard(file, start, options), form)


def _read_standard(file: Any, start: bytes, options: FileOptions) -> Iterator[Chunk]:
    # Arrow takes a moment to import, which JSON Lines can do without.
    if start.startswith(b"PAR1"):
        from logitd.wire.files.parquet import read_parquet

        return read_parquet(file if file.seekable() else io.BytesIO(file.read()), options)
    if start.startswith(b"PK\x03\x04"):
        raise BadFileError("it is a workbook or a ZIP archive; save the table as CSV")
    if is_json_lines(start):
        return read_json_lines(file, options)
    from logitd.wire.files.delimited import read_delimited

    return read_delimited(io.TextIOWrapper(file, encoding="utf-8-sig"), options)
