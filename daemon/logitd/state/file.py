"""A model in a file: a header, and the parts of a snapshot."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Raw, Struct

from logitd.errors import DamagedStateError
from logitd.state.envelope import seal, unseal
from logitd.state.header import Header, decode_header


class Saved(Struct):
    header: Header
    parts: list[bytearray]


class _RawSaved(Struct, forbid_unknown_fields=True):
    header: Raw
    parts: list[bytearray]


def write_file(path: Path, header: Header, parts: Iterable[bytearray]) -> None:
    """Replaces the file in one step, so that a failure leaves what was there."""
    draft = path.with_name(f".{path.name}.{header.id}")
    try:
        with draft.open("wb") as file:
            file.write(seal(Saved(header, list(parts))))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_file(path: Path) -> Saved:
    try:
        saved = unseal(path.read_bytes(), _RawSaved)
        return Saved(decode_header(saved.header), saved.parts)
    except DamagedStateError as error:
        raise DamagedStateError(f"{path} is not a whole saved model: {error}") from None
