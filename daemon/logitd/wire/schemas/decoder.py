"""Takes the frame off a message, and turns what it held into JSON.

A frame is the byte 0 and a schema's id, or the byte 1 and its GUID. It starts the value, or else
is in a header. JSON starts with neither byte, so a topic may mix plain messages with framed ones.
"""

import time
from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

import numpy as np

from logitd.model.arrays import Bytes
from logitd.model.features.batches import Texts
from logitd.model.features.faults import MAX_BYTES, Fault
from logitd.wire.schemas.avro import avro_reader
from logitd.wire.schemas.protobuf import protobuf_reader
from logitd.wire.schemas.registry import Registry, UnknownSchemaError
from logitd.wire.schemas.settings import RegistrySettings
from logitd_client.encoding import NotFiniteError, encode
from logitd_client.outbox import Headers

FRAME_HEADER = "__value_schema_id"
FRAME_LENGTHS = {b"\0": 5, b"\1": 17}
READERS = {"AVRO": avro_reader, "PROTOBUF": protobuf_reader}
MOST_SCHEMAS = 1000
UNKNOWN_SECONDS = 10  # after which the registry is asked again

Read = Callable[[bytes], bytes]


class Decoder:
    def __init__(self, settings: RegistrySettings) -> None:
        self.registry = Registry(settings)
        self._readers: dict[bytes, Read] = {}
        self._unknown_until: dict[bytes, float] = {}

    def decode(self, messages: Iterable[tuple[bytes, Headers]]) -> tuple[Texts, Bytes]:
        """Their texts and faults. Raises `ConnectionError` while the registry is out of reach."""
        texts, faults = [], []
        for value, headers in messages:
            frame = dict(headers).get(FRAME_HEADER, b"") if headers else b""
            text = self._decode(frame + value) if len(value) <= MAX_BYTES else Fault.TOO_LARGE
            texts.append(b"" if isinstance(text, Fault) else text)
            faults.append(text if isinstance(text, Fault) else 0)
        return Texts.of(texts), np.array(faults, np.uint8)

    def _decode(self, message: bytes) -> bytes | Fault:
        length = FRAME_LENGTHS.get(message[:1], 0)
        if not 0 < length <= len(message):
            return message
        if not (read := self._readers.get(message[:length]) or self._look_up(message[:length])):
            return Fault.UNKNOWN_SCHEMA
        try:
            return read(message[length:])
        except NotFiniteError:
            return Fault.NOT_FINITE
        except Exception:  # each format's library has errors of its own
            return Fault.UNDECODABLE

    def _look_up(self, frame: bytes) -> Read | None:
        if time.monotonic() < self._unknown_until.get(frame, 0):
            return None
        if len(self._readers) + len(self._unknown_until) >= MOST_SCHEMAS:
            self._readers.clear()
            self._unknown_until.clear()
        name = f"guids/{UUID(bytes=frame[1:])}" if frame[0] else f"ids/{int.from_bytes(frame[1:])}"
        try:
            self._readers[frame] = self._reader_of(f"schemas/{name}")
        except UnknownSchemaError:
            self._unknown_until[frame] = time.monotonic() + UNKNOWN_SECONDS
        return self._readers.get(frame)

    def _reader_of(self, path: str) -> Read:
        schemas = self.registry.with_references(path)
        if schemas[""].kind == "JSON":
            return bytes
        try:
            texts = {name: schema.text for name, schema in schemas.items()}
            read: Callable[[bytes], Any] = READERS[schemas[""].kind](texts)
        except Exception as error:
            raise UnknownSchemaError(f"{path}: {error!r}") from None
        return lambda body: encode(read(body))
