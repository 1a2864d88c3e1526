"""JSON strings, checked and hashed in one pass. An escape hashes as the text it stands for."""

import numpy as np

from logitd.model.arrays import Bytes
from logitd.model.compiled import kernel, subroutine
from logitd.model.features.keys import finish, mix
from logitd.model.features.words import (
    FLAGS,
    ONES,
    byte_at,
    count_unflagged,
    flag_below,
    flag_equal,
    leading_bytes,
    shift_bytes,
    word_at,
)
from logitd.model.machine import likely

QUOTE, BACKSLASH, DOT, LETTER_U = b'"\\.u'

# How to hash: as it stands, as a path up to its next dot, or with ASCII letters in lower case.
VERBATIM, DOTTED, CASELESS = range(3)

UNESCAPED = np.zeros(256, np.int64)
UNESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
HEX = np.full(256, -1, np.int64)
HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


@kernel
def read_string(text: Bytes, at: int, state: int, style: int) -> tuple[int, int]:
    """Hash on from `state` the string whose quote or dot is at `at`. Says where it ends, or -1."""
    at += 1
    while style != CASELESS:
        word, count = _plain_bytes(text, at, style)
        if count < 8:
            if likely(byte_at(text, at + count) == QUOTE):
                return finish(state, word, count), at + count + 1
            break
        state = mix(state, word)
        at += 8
    return _read_rest(text, at, state, style)


@kernel
def hash_bytes(data: Bytes, state: int) -> int:
    """As `read_string` hashes the string of these bytes."""
    whole = len(data) & ~7
    for at in range(0, whole, 8):
        state = mix(state, word_at(data, at))
    return finish(state, word_at(data, whole), len(data) - whole)


@subroutine
def unquote(text: Bytes, at: int, out: Bytes) -> int:
    """Copies a valid string of ASCII, less the space around it. Gives its length, or else -1."""
    at, written, length = at + 1, 0, 0
    while byte_at(text, at) != QUOTE:
        point, at = read_point(text, at)
        if point >= 0x80 or written == len(out):
            return -1
        out[written] = point
        written += written > 0 or point > 0x20
        length = written if point > 0x20 else length
    return length


@kernel
def _plain_bytes(text: Bytes, at: int, style: int) -> tuple[int, int]:
    """Up to eight bytes that stand for themselves, and their number."""
    word = word_at(text, at)
    flags = flag_equal(word, QUOTE) | flag_equal(word, BACKSLASH) | flag_below(word, 0x20)
    if style == DOTTED:
        flags |= flag_equal(word, DOT)
    count = count_unflagged(flags | (word & FLAGS))
    return leading_bytes(word, count), count


@subroutine
def _read_rest(text: Bytes, at: int, state: int, style: int) -> tuple[int, int]:
    """The general case, in which pieces of any length are gathered into words."""
    tail, tail_length = 0, 0
    while byte_at(text, at) != QUOTE:
        piece, length = _plain_bytes(text, at, style)
        if length > 0:
            at += length
        else:
            piece, length, at = _read_character(text, at)
            if at < 0:
                return 0, -1
        if style == DOTTED and piece == DOT:
            return finish(state, tail, tail_length), at
        if style == CASELESS and piece & FLAGS == 0:
            piece = _lower_case(piece)
        tail |= shift_bytes(piece, tail_length)
        tail_length += length
        if tail_length >= 8:
            state = mix(state, tail)
            tail_length -= 8
            tail = leading_bytes(piece >> (8 * min(length - tail_length, 7)), tail_length)
    return finish(state, tail, tail_length), at + 1


@kernel
def _lower_case(word: int) -> int:
    capitals = (word + (0x80 - 0x41) * ONES) & ~(word + (0x7F - 0x5A) * ONES)
    return word | ((capitals >> 2) & (0x20 * ONES))


@kernel
def _read_character(text: Bytes, at: int) -> tuple[int, int, int]:
    """One character as UTF-8 bytes, their number, and where it ends in the text, or -1."""
    point, end = read_point(text, at)
    if point < 0 or point > 0x10FFFF or 0xD800 <= point < 0xE000:
        return 0, 0, -1
    length = _utf8_length(point)
    piece = 0
    for _ in range(length - 1):
        piece, point = (piece | 0x80 | (point & 0x3F)) << 8, point >> 6
    marker = (0xFF00 >> length) & 0xFF if length > 1 else 0
    return piece | marker | point, length, end


@kernel
def read_point(text: Bytes, at: int) -> tuple[int, int]:
    """A string's next code point, or a negative number, and where it ends."""
    return _read_escape(text, at) if byte_at(text, at) == BACKSLASH else _read_utf8(text, at)


@kernel
def _utf8_length(point: int) -> int:
    return 1 + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)


@kernel
def _read_utf8(text: Bytes, at: int) -> tuple[int, int]:
    """A code point, or -1, and where it ends."""
    lead = byte_at(text, at)
    if lead < 0xC0 or lead >= 0xF8:
        return (lead if 0x20 <= lead < 0x80 else -1), at + 1
    length = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> length)
    for place in range(1, length):
        byte = byte_at(text, at + place)
        if byte & 0xC0 != 0x80:
            return -1, at
        point = (point << 6) | (byte & 0x3F)
    return (point if _utf8_length(point) == length else -1), at + length


@kernel
def _read_escape(text: Bytes, at: int) -> tuple[int, int]:
    """A code point, or a negative number, and where it ends."""
    point = UNESCAPED[byte_at(text, at + 1)]
    if point:
        return point, at + 2
    point = _read_code_unit(text, at)
    if 0xD800 <= point < 0xDC00:
        low = _read_code_unit(text, at + 6)
        if 0xDC00 <= low < 0xE000:
            return 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00), at + 12
    return point, at + 6


@kernel
def _read_code_unit(text: Bytes, at: int) -> int:
    r"""The number in a \uXXXX, or a negative one."""
    if byte_at(text, at) != BACKSLASH or byte_at(text, at + 1) != LETTER_U:
        return -1
    unit = 0
    for place in range(2, 6):
        unit = (unit << 4) | HEX[byte_at(text, at + place)]
    return unit
