"""Any JSON value but an object or an array."""

import math

from logitd.model.arrays import Bytes
from logitd.model.compiled import kernel
from logitd.model.features.keys import finish
from logitd.model.features.numbers import MINUS, read_number
from logitd.model.features.strings import QUOTE, read_string
from logitd.model.features.words import leading_bytes, word_at

NULL, NUMBER, STRING, BOOLEAN = range(4)

_TRUE, _FALSE, _NULL, _NAN, _INFINITY = (
    int.from_bytes(word, "little") for word in (b"true", b"false", b"null", b"NaN", b"Infinity")
)


@kernel
def read_scalar(
    text: Bytes, byte: int, at: int, seed: int, style: int
) -> tuple[int, int, float, int]:
    """Reads from `byte` on: the kind, the hash of the text, the feature's value, and the end or -1.

    `true` hashes as "true" does. NaN and Infinity, which some encoders write, read as infinite.
    """
    if byte == QUOTE:
        text_hash, end = read_string(text, at, seed, style)
        return STRING, text_hash, 1.0, end
    if byte <= 0x39:
        value, end = read_number(text, at)
        if end >= 0:
            return NUMBER, 0, value, end
    word = word_at(text, at)
    if leading_bytes(word, 4) == _NULL:
        return NULL, 0, 0.0, at + 4
    if leading_bytes(word, 4) == _TRUE:
        return BOOLEAN, finish(seed, _TRUE, 4), 1.0, at + 4
    if leading_bytes(word, 5) == _FALSE:
        return BOOLEAN, finish(seed, _FALSE, 5), 1.0, at + 5
    if leading_bytes(word, 3) == _NAN:
        return NUMBER, 0, math.inf, at + 3
    at += byte == MINUS
    return NUMBER, 0, math.inf, at + 8 if word_at(text, at) == _INFINITY else -1
