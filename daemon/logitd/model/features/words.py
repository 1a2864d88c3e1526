"""Reading text eight bytes at a time. Past the end of the text, every byte reads as 0.

A test of all eight bytes at once *flags* the bytes that pass, by setting their top bit.
"""

import numpy as np

from logitd.model.arrays import Bytes
from logitd.model.compiled import kernel
from logitd.model.machine import likely, load_word, trailing_zeros

ONES = 0x0101010101010101
FLAGS = ~(0x7F * ONES)


@kernel
def byte_at(text: Bytes, at: int) -> int:
    return int(np.int64(text[np.uint64(at)])) if likely(at < len(text)) else 0


@kernel
def write_byte(byte: int, out: Bytes, at: int) -> int:
    out[np.uint64(at)] = byte
    return at + 1


@kernel
def word_at(text: Bytes, at: int) -> int:
    word: int = 0
    if likely(at + 8 <= len(text)):
        word = load_word(text, at)
    else:
        for place in range(len(text) - at):
            word |= byte_at(text, at + place) << (8 * place)
    return word


@kernel
def flag_below(word: int, limit: int) -> int:
    """Flags ASCII bytes below `limit`. Only the first flag can be trusted."""
    return (word - limit * ONES) & ~word & FLAGS


@kernel
def flag_equal(word: int, byte: int) -> int:
    return flag_below(word ^ (byte * ONES), 1)


@kernel
def count_unflagged(flags: int) -> int:
    """How many bytes come before the first flag: 0 to 8."""
    count: int = trailing_zeros(flags) >> 3
    return count


@kernel
def shift_bytes(word: int, count: int) -> int:
    """Shift left by 0 to 8 bytes. One shift by all 64 bits would be undefined."""
    return word << (4 * count) << (4 * count)


@kernel
def leading_bytes(word: int, count: int) -> int:
    return word & ~shift_bytes(-1, count)


@kernel
def skip_space(text: Bytes, at: int) -> tuple[int, int]:
    """The next byte that is not JSON white space, and where it is."""
    byte = byte_at(text, at)
    while not likely(byte > 0x20) and (
        byte == 0x20 or byte == 0x0A or byte == 0x0D or byte == 0x09
    ):
        at += 1
        byte = byte_at(text, at)
    return byte, at
