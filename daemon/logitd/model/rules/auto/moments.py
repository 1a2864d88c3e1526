"""Running moments of each number, in the rows of a hash index."""

import numpy as np

from logitd.model.arrays import Record
from logitd.model.compiled import kernel

MEMORY = 65_536  # values; a count is halved when it gets here
HEAD_START = 100  # a new number counts as missing from this many samples before it
OFTEN = 1 / 16  # of samples
RARE = 0.9  # a number that is missing more often has a slope with smaller priors
WARM_UP = 64  # values
STRONGEST_PULL = 32.0  # deviations
INCREASED, DECREASED = 1, 2
MIN_MONOTONIC_COUNT = 8  # fewer values may be in order by chance

SLOT = np.dtype(
    [
        ("key", "u4"),  # the low half of `get_index_key`
        ("directions", "u4"),  # the flags of those in which the value has moved
        ("count", "u4"),
        ("since", "u4"),  # the sample from which `count` counts; wraps around
        ("mean", "f8"),
        ("deviation", "f8"),  # the mean absolute one, which heavy tails disturb less
        ("lowest", "f8"),
        ("low", "f8"),  # the second lowest
        ("high", "f8"),
        ("highest", "f8"),
    ]
)


@kernel
def get_index_key(key: int) -> int:
    """Rotate right by 31 bits: the stored format selects a number's bucket by its upper half."""
    return (key >> 31) & (2**33 - 1) | key << 33


@kernel
def has_slope(slot: Record) -> bool:
    """A monotonic number, such as a row counter, stays at one distance from its running mean.

    Its slope would take an arbitrary part of the intercept, and shift the score of other values.
    """
    is_monotonic = (slot.directions != INCREASED | DECREASED) & (slot.count > MIN_MONOTONIC_COUNT)
    return bool((slot.deviation > 0) & ~is_monotonic)


@kernel
def is_often_missing(slot: Record, now: int) -> bool:
    """Spares most numbers the division in `missing_share`."""
    return bool(np.int64(slot.count) < (1 - OFTEN) * _age(slot, now))


@kernel
def missing_share(slot: Record, now: int) -> float:
    share: float = 1 - slot.count / _age(slot, now)
    return share


@kernel
def observe(slot: Record, value: float, now: int) -> None:
    """A value counts only as far out as another has been, so that no lone outlier does."""
    if slot.count == MEMORY:
        slot.since, slot.count = now - _age(slot, now) // 2, MEMORY // 2
    count = np.int64(slot.count) + 1
    low, high = min(slot.low, max(slot.lowest, value)), max(slot.high, min(slot.highest, value))
    slot.directions |= INCREASED * (value > slot.lowest) | DECREASED * (value < slot.highest)
    slot.lowest, slot.highest = min(slot.lowest, value), max(slot.highest, value)
    slot.count, slot.low, slot.high = count, low, high
    if count <= 3:
        slot.mean = low  # of three, the median
    else:
        pull = min(max(value, low), high) - slot.mean
        limit = STRONGEST_PULL * slot.deviation
        if (abs(pull) > limit) & (limit > 0) & (count > WARM_UP):
            pull = clip(pull, limit)
        rate = 1 / (count - 2)
        slot.mean += rate * pull
        slot.deviation += rate * (abs(pull) - slot.deviation)


@kernel
def initialize(slot: Record, key: int, value: float, now: int) -> None:
    slot.key, slot.count, slot.since = get_index_key(key), 1, np.uint32(now - HEAD_START)
    slot.directions, slot.mean, slot.deviation = 0, 0.0, 0.0
    slot.lowest, slot.low, slot.high, slot.highest = value, np.inf, -np.inf, value


@kernel
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def _age(slot: Record, now: int) -> int:
    since, count = int(np.int64(slot.since)), int(np.int64(slot.count))
    return max(min((now - since) & 0xFFFFFFFF, now), count, 1)
