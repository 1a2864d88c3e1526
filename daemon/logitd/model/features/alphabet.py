"""What each character is to a word. Stored models depend on it, so it rests on Unicode 3.2,
which every Python has; characters that came later count as letters, or as symbols by their block.
"""

from functools import cache
from itertools import accumulate, chain
from unicodedata import ucd_3_2_0 as unicode

import numpy as np

from logitd.model.arrays import Integers

# A character that stands ALONE is a word by itself, with any marks after it.
GAP, LETTER, MARK, ALONE = range(4)
LAST = 0x20000  # stands for all later characters, which are ideographs

_KINDS = {"L": LETTER, "N": LETTER, "M": MARK, "S": ALONE}
_SYMBOLS = range(0x2000, 0x2C00), range(0x1F000, LAST)
# Thai and Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = (
    *(range(0xE00, 0xF00), range(0x1000, 0x10A0), range(0x1780, 0x1800)),
    *(range(0x2E80, 0x3130), range(0x3400, 0xA000), range(0xF900, 0xFB00), range(LAST, LAST + 1)),
)
_UNSEEN = 0xAD, *range(0xFE00, 0xFE10)  # the soft hyphen, and variation selectors


@cache
def alphabet() -> Integers:
    """Items `table[point]` up to `table[point + 1]` spell a character, as `part << 2 | kind`."""
    kinds = _kinds()
    spellings = [[part << 2 | kinds[part] for part in _parts(point)] for point in range(LAST + 1)]
    starts = accumulate(map(len, spellings), initial=LAST + 2)
    return np.array([*starts, *chain.from_iterable(spellings)], np.int64)


def _kinds() -> list[int]:
    categories = np.array([unicode.category(chr(point)) for point in range(LAST + 1)])
    kinds = np.select([categories.astype("U1") == name for name in _KINDS], [*_KINDS.values()], GAP)
    kinds[categories == "Cn"] = LETTER
    for block in (*_SYMBOLS, *_UNSPACED):
        letters = categories[block] == "Cn" if block in _SYMBOLS else kinds[block] == LETTER
        kinds[block.start : block.stop][letters] = ALONE
    return list(kinds.tolist())


def _parts(point: int) -> list[int]:
    """Decomposed and without case, so that é, É and an e with an accent after it are the same."""
    character = chr(point)
    category = unicode.category(character)
    if category == "Cn":
        return [point]
    if (category == "Cf" and character != "\N{ZERO WIDTH SPACE}") or point in _UNSEEN:
        return []
    folded = unicode.normalize("NFKD", unicode.normalize("NFKD", character).casefold())
    return [min(ord(part), LAST) for part in folded] if len(folded) <= 4 else [point]
