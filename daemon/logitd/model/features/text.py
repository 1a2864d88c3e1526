"""Text as features: the set of its words, and of its pairs of neighbouring words."""

from logitd.model.arrays import Bytes, Integers
from logitd.model.compiled import kernel, subroutine
from logitd.model.features.alphabet import GAP, LAST, LETTER, MARK
from logitd.model.features.faults import MAX_FEATURES, Fault
from logitd.model.features.found import Found, is_new, put
from logitd.model.features.keys import category_key, category_seed, combined_key, field_of, mix
from logitd.model.features.strings import QUOTE, read_point
from logitd.model.features.words import byte_at

SPACE = 0x20
PAIR_VALUE = 0.25  # most pairs are seen once, and at a word's value of 1 they would be noise
MOST_PER_BYTE = 4  # features: two bytes can spell four words


@subroutine
def put_words(text: Bytes, at: int, path: int, alphabet: Integers, found: Found, count: int) -> int:
    """Of the valid string at `at`. Returns the new number of features, or a fault negated."""
    seed, at, is_over = category_seed(path), at + 1, False
    word, word_kind, previous = seed, GAP, 0
    while not is_over:
        is_over = byte_at(text, at) == QUOTE
        point, at = (SPACE, at) if is_over else read_point(text, at)
        listed = min(point, LAST)
        for place in range(alphabet[listed], alphabet[listed + 1]):
            part, kind = (alphabet[place] >> 2) + point - listed, alphabet[place] & 3
            if kind != MARK and not kind == word_kind == LETTER:
                if word_kind != GAP:
                    key = category_key(word)
                    count, previous = _put_word(found, count, path, previous, key), key
                    if count < 0:
                        return count
                word, word_kind = seed, kind
            word = mix(word, part)
    return count


@kernel
def _put_word(found: Found, count: int, path: int, previous: int, key: int) -> int:
    if is_new(found, key):
        count = put(found, count, key, 1.0, field_of(path, key))
    pair = combined_key(previous, key)
    if count >= 0 and previous != 0 and is_new(found, pair):
        count = put(found, count, pair, PAIR_VALUE, field_of(path, pair))
    return count if count <= MAX_FEATURES else -Fault.TOO_MANY_FEATURES.value
