"""The frame around every stored value: a mark, the format's version, a checksum, MessagePack."""

import struct
from typing import TypeVar

import msgspec
from crc32c import crc32c

from logitd.errors import DamagedStateError, UnsupportedStateError

T = TypeVar("T")

FORMAT = 2
_MARK = b"logitd"
_PREFIX = struct.Struct("<6sHI")
_encoder = msgspec.msgpack.Encoder()


def seal(value: object) -> bytearray:
    sealed = bytearray(_PREFIX.size)
    _encoder.encode_into(value, sealed, _PREFIX.size)
    _PREFIX.pack_into(sealed, 0, _MARK, FORMAT, crc32c(memoryview(sealed)[_PREFIX.size :], FORMAT))
    return sealed


def unseal(sealed: bytes | bytearray, kind: type[T]) -> T:
    """Raises `DamagedStateError`, or `UnsupportedStateError` unless it is fully understood."""
    if len(sealed) < _PREFIX.size or not sealed.startswith(_MARK):
        raise DamagedStateError("stored state is not in logitd's format")
    _, version, checksum = _PREFIX.unpack_from(sealed)
    payload = memoryview(sealed)[_PREFIX.size :]
    if crc32c(payload, version) != checksum:
        raise DamagedStateError("stored state fails its checksum")
    if not 1 <= version <= FORMAT:
        raise UnsupportedStateError(f"it has format {version}, and the newest known is {FORMAT}")
    return decode_strictly(payload, kind)


def decode_strictly(payload: memoryview | msgspec.Raw, target_type: type[T]) -> T:
    """Stored structs forbid unknown fields, so that no key of a later version is dropped."""
    try:
        return msgspec.msgpack.decode(payload, type=target_type)
    except msgspec.ValidationError as error:
        raise UnsupportedStateError(str(error).replace("`$.", "`")) from None
