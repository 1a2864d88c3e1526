"""Remembers how each member began in a recent message, since the next mostly has the same keys.

An entry is the text from a member's comma to its colon, with the path and role that it gave.
Comparing that text is quicker than reading it again.
"""

import numpy as np

from logitd.model.arrays import Bytes, Record
from logitd.model.compiled import kernel
from logitd.model.machine import load_word

WORDS = 5
EVERY = 8  # messages; remembering each would slow those whose keys never repeat
ENTRY = np.dtype(
    [("context", "i8"), ("path", "i8"), ("role", "i8"), ("length", "i8"), ("words", "i8", WORDS)]
)


@kernel
def matches(entry: Record, context: int, text: Bytes, at: int) -> bool:
    end = at + entry.length
    if entry.context != context or entry.length == 0 or end > len(text) or end < 8:
        return False
    word, left = np.uint64(0), entry.length
    while left > 8:
        if load_word(text, at) != entry.words[word]:
            return False
        word, left, at = word + np.uint64(1), left - 8, at + 8
    return bool((load_word(text, end - 8) ^ entry.words[word]) >> (64 - 8 * left) == 0)


@kernel
def remember(
    entry: Record, context: int, path: int, role: int, text: Bytes, start: int, end: int
) -> None:
    """The last word is the one that ends with the colon, so that none reaches past the text."""
    if end - start <= 8 * WORDS and end >= 8:
        entry.context, entry.path, entry.role, entry.length = context, path, role, end - start
        for word in range(WORDS):
            entry.words[word] = load_word(text, min(start + 8 * word, end - 8))
