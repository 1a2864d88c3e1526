"""A cross has a feature for each way of choosing one from each of its fields: their product."""

from logitd.model.arrays import Integers
from logitd.model.compiled import kernel, subroutine
from logitd.model.features.faults import MAX_FEATURES, MAX_SPREAD, Fault
from logitd.model.features.found import Found, put
from logitd.model.features.keys import OF_A_CROSS, combined_key, field_of

LARGEST = 1e300


@subroutine
def put_cross(cross: Integers, crossed: Integers, found: Found, count: int) -> int:
    """Returns the new number of features, or a fault negated."""
    name, bits = cross[0], cross[1:]
    total, inputs = 1, 0
    for bit in bits:
        if bit:
            size = _count(crossed, bit)
            total, inputs = min(total * size, MAX_FEATURES + 1), inputs + size
    if count + total > MAX_FEATURES or total > MAX_SPREAD * inputs:
        return -Fault.TOO_MANY_FEATURES.value
    start = count
    for _ in range(total):
        count = put(found, count, name & ~1, 1.0, field_of(name, 0) | OF_A_CROSS)
        if count < 0:
            return count

    # A feature's place is a number with a digit for each field.
    stride = 1
    for bit in bits[: len(bits) if total else 0]:
        period, first = stride * _count(crossed, bit), start
        for row in range(len(crossed)):
            for factor in range(crossed[row, 1], crossed[row, 2] if crossed[row, 0] & bit else 0):
                for run in range(first, count, period):
                    for place in range(run, run + stride):
                        _multiply(found, place, factor)
                first += stride
        stride = period
    return count


@kernel
def _count(crossed: Integers, bit: int) -> int:
    count = 0
    for row in range(len(crossed)):
        count += crossed[row, 2] - crossed[row, 1] if crossed[row, 0] & bit else 0
    return count


@kernel
def _multiply(found: Found, place: int, factor: int) -> None:
    found.keys[place] = combined_key(found.keys[place], found.keys[factor])
    found.values[place] = min(max(found.values[place] * found.values[factor], -LARGEST), LARGEST)
