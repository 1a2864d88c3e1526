"""JSON numbers, rounded to the nearest double however they are spelled."""

from fractions import Fraction

import numpy as np

from logitd.model.arrays import Bytes
from logitd.model.compiled import kernel
from logitd.model.features.words import (
    FLAGS,
    ONES,
    byte_at,
    count_unflagged,
    shift_bytes,
    word_at,
    write_byte,
)
from logitd.model.machine import likely, multiply_add

PLUS, MINUS, POINT, ZERO, LETTER_E = b"+-.0e"
KEPT_DIGITS = 18  # as many as fit an int64; a double holds 17
LOWEST_EXPONENT, HIGHEST_EXPONENT = -350, 310  # beyond them, every number is 0 or infinite
SMALLEST_NORMAL = 2.0**-1022


def _power_of_ten(exponent: int) -> tuple[float, float, float]:
    """(high + low) * scale, good to 106 bits. The scale keeps the extremes in range."""
    scale = Fraction(2) ** (200 * int(exponent / 250))
    power = Fraction(10) ** exponent / scale
    return float(power), float(power - Fraction(float(power))), float(scale)


POWERS = np.array([_power_of_ten(e) for e in range(LOWEST_EXPONENT, HIGHEST_EXPONENT + 1)])
TENS = 10 ** np.arange(KEPT_DIGITS + 1, dtype=np.int64)


@kernel
def read_number(text: Bytes, at: int) -> tuple[float, int]:
    """The number at `at` and where it ends, or -1 there if it is not JSON."""
    negative = byte_at(text, at) == MINUS
    start = at + negative
    digits, exponent, at = byte_at(text, start) - ZERO, 0, start + 1
    if digits < 0 or digits > 9:
        return 0.0, -1
    if is_digit(byte_at(text, at)):
        if digits == 0:
            return 0.0, -1
        digits, exponent, at = _read_digits(text, start, 0)
    if byte_at(text, at) == POINT:
        start = at + 1
        digits, dropped, at = _read_digits(text, start, digits)
        if at == start:
            return 0.0, -1
        exponent -= at - start - dropped
    if byte_at(text, at) | 0x20 == LETTER_E:
        sign = byte_at(text, at + 1)
        start = at + 1 + (sign == MINUS or sign == PLUS)
        written, _, at = _read_digits(text, start, 0)
        if at == start:
            return 0.0, -1
        exponent += -written if sign == MINUS else written
    return _times_power_of_ten(digits, exponent) * (1 - 2 * negative), at


@kernel
def write_number(cell: Bytes, decimal_mark: int, out: Bytes, start: int) -> int:
    """Spells `+1`, `007`, `.5` and `5.` as JSON does. Returns -1 for what is no number."""
    sign = byte_at(cell, 0)
    first = 1 if sign == MINUS or sign == PLUS else 0
    at = write_byte(MINUS, out, start) if sign == MINUS else start
    while byte_at(cell, first) == ZERO and is_digit(byte_at(cell, first + 1)):
        first += 1
    if byte_at(cell, first) == decimal_mark and is_digit(byte_at(cell, first + 1)):
        at = write_byte(ZERO, out, at)
    for place in range(first, len(cell)):
        byte = byte_at(cell, place)
        if byte == decimal_mark:
            at = write_byte(POINT, out, at)
            if not is_digit(byte_at(cell, place + 1)):
                at = write_byte(ZERO, out, at)
        elif byte == POINT:
            return -1
        else:
            at = write_byte(byte, out, at)
    return at if read_number(out[:at], start)[1] == at else -1


@kernel
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= ZERO + 9


@kernel
def _read_digits(text: Bytes, at: int, digits: int) -> tuple[int, int, int]:
    """Appends a run of digits to `digits`; also says how many did not fit, and where it ends."""
    dropped = 0
    count = 8
    while count == 8:
        word = word_at(text, at) ^ (ZERO * ONES)
        count = count_unflagged((word | (word + 0x76 * ONES)) & FLAGS)  # flags bytes above 9
        kept = count
        while not likely(digits < TENS[np.uint64(KEPT_DIGITS - kept)]):
            kept -= 1
        digits = digits * TENS[np.uint64(kept)] + _eight_digits(shift_bytes(word, 8 - kept))
        dropped += count - kept
        at += count
    return digits, dropped, at


@kernel
def _eight_digits(word: int) -> int:
    """Joins neighbouring digits into pairs, fours and then one number."""
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
    return (word * 10000 + (word >> 32)) & 0xFFFFFFFF


@kernel
def _times_power_of_ten(digits: int, exponent: int) -> float:
    """Rounds once. In general, that takes holding each factor as a sum of two doubles."""
    if exponent == 0:
        return float(digits)
    if likely(digits < 2**53 and -KEPT_DIGITS <= exponent <= 0):
        return digits / float(TENS[np.uint64(-exponent)])  # both are exact as doubles
    row = min(max(exponent, LOWEST_EXPONENT), HIGHEST_EXPONENT) - LOWEST_EXPONENT
    high = float(digits)
    low = float(digits - int(high))
    product = high * POWERS[row, 0]
    rest = multiply_add(high, POWERS[row, 0], -product) + high * POWERS[row, 1]
    return _scaled_sum(product, rest + low * POWERS[row, 0], POWERS[row, 2])


@kernel
def _scaled_sum(large: float, small: float, scale: float) -> float:
    """A subnormal result would be rounded twice, so it is summed where doubles lie as far apart."""
    if likely((large + small) * scale > SMALLEST_NORMAL):
        return (large + small) * scale
    floor = SMALLEST_NORMAL / scale
    raised = floor + large
    return (raised + (large - (raised - floor) + small) - floor) * scale
