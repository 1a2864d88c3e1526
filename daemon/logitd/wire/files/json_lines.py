"""JSON Lines: sample messages as they stand, or flat objects with a label among their members."""

import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import chain

import msgspec
import numpy as np

from logitd.errors import BadFileError
from logitd.model.features.batches import Texts
from logitd.model.features.lines import find_lines
from logitd.wire.files.chunk import CHUNK_BYTES, Chunk
from logitd.wire.files.options import FileOptions
from logitd_client.encoding import encode
from logitd_client.messages import Sample

Row = dict[str, msgspec.Raw] | list[msgspec.Raw]
_row_decoder = msgspec.json.Decoder(Row)


def is_json_lines(start: bytes) -> bool:
    """One stray line may come first, so that it is reported as such."""
    pattern = rb"\s*(.*\n)?\s*(\{\s*[\"}]|\[\s*[-\d\"\[{])"
    return re.match(pattern, start.removeprefix(BOM_UTF8)) is not None


def read_json_lines(file: BufferedIOBase, options: FileOptions) -> Iterator[Chunk]:
    """Yields what has arrived without waiting for more, so a pipe may stay open."""
    chunks = _chunks(file)
    for first in chunks:
        messages = map(first.texts.message, range(len(first.numbers)))
        if any(re.search(rb'"features"\s*:', message) for message in messages):
            _check_no_columns(options)
            yield from chain([first], chunks)
        else:
            yield from _from_flat(first, chunks, options)


def read_events(file: BufferedIOBase, options: FileOptions) -> Iterator[Chunk]:
    """Lines in the form that the settings describe, as they stand."""
    _check_no_columns(options)
    return _chunks(file)


def _check_no_columns(options: FileOptions) -> None:
    if options.label or options.weight or options.categories or options.ignored:
        raise BadFileError("it holds sample messages, which have no columns to choose")


def _chunks(file: BufferedIOBase) -> Iterator[Chunk]:
    lines_before, is_first = 0, True
    for block in _blocks(file):
        texts, numbers, line_count = find_lines(
            np.frombuffer(block.removeprefix(BOM_UTF8), np.uint8)
        )
        if len(numbers):
            if is_first and re.match(rb"\s*(\[\s*\{|[\[{]\s*$)", texts.message(0)):
                raise BadFileError("it is one JSON array or object; JSON Lines has a row to a line")
            is_first = False
            yield Chunk(texts, "line", lines_before + numbers)
        lines_before += line_count


def _blocks(file: BufferedIOBase) -> Iterator[bytes]:
    """Whole lines. After a `readline`, `read1` would take only the few bytes left over."""
    read = file.read if file.seekable() else file.read1
    pieces: list[bytes | memoryview] = []
    while piece := read(CHUNK_BYTES):
        if end := piece.rfind(b"\n") + 1:
            yield b"".join([*pieces, memoryview(piece)[:end]])
            pieces = []
        pieces.append(piece[end:])
    yield b"".join(pieces)


def _from_flat(first: Chunk, rest: Iterator[Chunk], options: FileOptions) -> Iterator[Chunk]:
    objects = [row for row in _decode(first) if isinstance(row, dict) and row]
    # Rows may lack members, so the last column is the one that most rows end with.
    endings = Counter(next(reversed(row)) for row in objects)
    names = sorted(dict.fromkeys(chain(*objects)), key=endings.__getitem__)
    label = options.label_among(names)
    for chunk in chain([first], rest):
        messages = [encode(_sample_of(row, label, options)) for row in _decode(chunk)]
        yield chunk._replace(texts=Texts.of(messages))


def _decode(chunk: Chunk) -> Iterator[Row]:
    for index in range(len(chunk.numbers)):
        try:
            row: Row = _row_decoder.decode(chunk.texts.message(index))
        except (ValueError, RecursionError) as error:
            raise BadFileError(f"{chunk.place(index)} is not one JSON row: {error}") from None
        yield row


def _sample_of(row: Row, label: str | None, options: FileOptions) -> Sample:
    if isinstance(row, list):
        return Sample(row[:-1], row[-1]) if options.labelled and row else Sample(row, None)
    for name in options.ignored:
        row.pop(name, None)
    for name in row.keys() & options.categories:
        if re.match(rb"-?\d", row[name]):
            row[name] = msgspec.Raw(b'"%s"' % bytes(row[name]))
    return Sample(row, *(row.pop(name, None) if name else None for name in (label, options.weight)))
