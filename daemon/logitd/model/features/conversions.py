"""Values read as another type than JSON gave them. NaN stands for what cannot be read."""

import math

from logitd.model.arrays import Bytes
from logitd.model.compiled import kernel, subroutine
from logitd.model.features.keys import mix
from logitd.model.features.numbers import (
    MINUS,
    PLUS,
    POINT,
    TENS,
    ZERO,
    is_digit,
    read_number,
    write_number,
)
from logitd.model.features.strings import hash_bytes
from logitd.model.features.words import byte_at, write_byte
from logitd.model.machine import float_bits

LONGEST = 100  # characters of a number or a time in a string
COLON, LETTER_T, LETTER_Z, SPACE = b":tz "
LATEST_TIME = 1e11  # in seconds; a larger number has a smaller unit


@subroutine
def hash_number(written: Bytes, value: float, seed: int, scratch: Bytes) -> int:
    """A whole number hashes as the string of its digits does, even if a double would round it."""
    at = int(byte_at(written, 0) == MINUS)
    while is_digit(byte_at(written, at)):
        at += 1
    if at == len(written) and value != 0:
        return hash_bytes(written, seed)
    if abs(value) >= TENS[-1] or value != int(value):
        return mix(~seed, float_bits(value))
    whole, at = int(abs(value)), write_byte(MINUS, scratch, 0) if value < 0 else 0
    for power in TENS[::-1]:
        if whole >= power or power == 1:
            at = write_byte(ZERO + whole // power % 10, scratch, at)
    return hash_bytes(scratch[:at], seed)


@subroutine
def number_in(string: Bytes, scratch: Bytes) -> float:
    end = write_number(string, POINT, scratch, 0)
    return read_number(scratch[:end], 0)[0] if end > 0 else math.nan


@kernel
def seconds_of(time: float) -> float:
    """A Unix time in seconds, milliseconds, microseconds or nanoseconds, by its size."""
    for _ in range(3):
        time = time / 1000 if time > LATEST_TIME else time
    return time if 0 <= time <= LATEST_TIME else math.nan


@subroutine
def time_in(string: Bytes) -> float:
    """As in 2027-01-31T12:00:00.25+01:00. A space may replace the T, and no zone means UTC."""
    year, month, day = _digits(string, 0, 4), _digits(string, 5, 2), _digits(string, 8, 2)
    hour, minute, second = _digits(string, 11, 2), _digits(string, 14, 2), _digits(string, 17, 2)
    if not (
        byte_at(string, 4) == byte_at(string, 7) == MINUS
        and (byte_at(string, 10) | 0x20 == LETTER_T or byte_at(string, 10) == SPACE)
        and byte_at(string, 13) == byte_at(string, 16) == COLON
        and (year > 0 and 1 <= month <= 12 and 1 <= day <= 31 and hour < 24 and minute < 60)
    ):
        return math.nan
    at, unit = 19, 1.0
    if byte_at(string, at) == POINT:
        at += 1
        while is_digit(byte_at(string, at)):
            unit /= 10
            second, at = second + unit * (byte_at(string, at) - ZERO), at + 1
    days = _days_since_1970(int(year), int(month), int(day))
    return ((days * 24 + hour) * 60 + minute - _zone_minutes(string[at:])) * 60 + second


@kernel
def _zone_minutes(zone: Bytes) -> float:
    sign = byte_at(zone, 0)
    if len(zone) == 0 or (len(zone) == 1 and sign | 0x20 == LETTER_Z):
        return 0.0
    at = 3 + (byte_at(zone, 3) == COLON)
    if (sign != PLUS and sign != MINUS) or (len(zone) != 3 and len(zone) != at + 2):
        return math.nan
    minutes = 60 * _digits(zone, 1, 2) + (_digits(zone, at, 2) if len(zone) > 3 else 0.0)
    return minutes if sign == PLUS else -minutes


@kernel
def _days_since_1970(year: int, month: int, day: int) -> int:
    """Years start in March here, so that a leap day comes last."""
    year, month = year - (month < 3), (month + 9) % 12
    leap_days = year // 4 - year // 100 + year // 400
    return 365 * year + leap_days + (153 * month + 2) // 5 + day - 719_469


@kernel
def _digits(string: Bytes, at: int, count: int) -> float:
    number = 0.0
    for place in range(at, at + count):
        byte = byte_at(string, place)
        number = 10 * number + byte - ZERO if is_digit(byte) else math.nan
    return number
