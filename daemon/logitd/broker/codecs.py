"""Decompresses record batches, up to a limit. kafka-python's own codecs have none."""

import gzip
from collections.abc import Callable
from io import BytesIO
from typing import Any

import lz4.frame
import zstandard
from kafka.codec import snappy_decode

MAX_UNPACKED_BYTES = 64 * 2**20
GZIP, SNAPPY, LZ4, ZSTD = range(1, 5)

_STREAMS: dict[int, Callable[[BytesIO], Any]] = {
    GZIP: gzip.open,
    LZ4: lz4.frame.open,
    ZSTD: zstandard.open,
}


def decompress(codec: int, packed: memoryview) -> bytes | bytearray | None:
    """None if it is damaged, or too large."""
    try:
        if codec == SNAPPY:  # which cannot expand more than about twenty times
            whole = bytes(snappy_decode(packed))
            return whole if len(whole) <= MAX_UNPACKED_BYTES else None
        stream, output = _STREAMS[codec](BytesIO(packed)), bytearray()
        while len(output) <= MAX_UNPACKED_BYTES and (chunk := stream.read(2**20)):
            output += chunk  # joining a list would double the peak memory
        return output if len(output) <= MAX_UNPACKED_BYTES else None
    except MemoryError:
        raise
    except Exception:  # each codec's library has errors of its own
        return None
