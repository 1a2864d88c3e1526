"""The 64-bit hashes that stand for paths and features. Stored models depend on every bit."""

import numpy as np

from logitd.model.compiled import kernel
from logitd.model.machine import folded_product

ROOT = 0x243F6A8885A308D3  # the path of the features
ENVELOPE = 0x082EFA98EC4E6C89  # and of a message around them
_MULTIPLIER = 0x5851F42D4C957F2D
_NUMBER, _CATEGORY, _PAIR = 0x13198A2E03707344, 0x452821E638D01377, 0x3F84D5B5B5470917
FIELD_NAME, OF_A_CROSS = 0xFFFFFFFC, 2  # bits of a field; the lowest is set for a number


@kernel
def mix(state: int, word: int) -> int:
    mixed: int = folded_product(state ^ word, _MULTIPLIER)
    return mixed


@kernel
def finish(state: int, tail: int, tail_length: int) -> int:
    """Ends a hash with its last 0 to 7 bytes."""
    return mix(state, tail | ((tail_length + 1) << 56))


@kernel
def position_path(parent: int, position: int) -> int:
    """An array's third item has the same path as a member named "2"."""
    digits, length = 0x30 + position % 10, 1
    while position >= 10:
        position //= 10
        digits, length = (digits << 8) | (0x30 + position % 10), length + 1
    return finish(parent, digits, length)


@kernel
def category_seed(path: int) -> int:
    """Where the hash of a category's text starts. It keeps {"a": "b"} apart from {"a.b": 1}."""
    return path ^ _CATEGORY


@kernel
def number_key(path: int) -> int:
    return mix(path, _NUMBER) | 1


@kernel
def category_key(text_hash: int) -> int:
    return mix(text_hash, _CATEGORY) & ~1


@kernel
def combined_key(left: int, right: int) -> int:
    """Of two features together. It is a number if either is."""
    return mix(mix(left, _PAIR), right) & ~1 | (left | right) & 1


@kernel
def field_of(path: int, key: int) -> int:
    """Stands for a field's name and type, in 32 bits."""
    return path & FIELD_NAME | key & 1


@kernel
def is_number(key: int) -> bool:
    return key & 1 == 1


@kernel
def slot_of(key: int, slots: int) -> np.uint64:
    """A place in a table whose length is a power of two. Unsigned, it is quicker to index by."""
    return np.uint64((key >> 1) & (slots - 1))
