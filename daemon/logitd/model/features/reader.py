"""Reads JSON messages into samples, checking them on the way."""

import math

import numpy as np

from logitd.model.arrays import Bytes, Integers
from logitd.model.compiled import entry, kernel
from logitd.model.features import memo
from logitd.model.features.batches import Samples, Stamped, Texts
from logitd.model.features.conversions import LONGEST
from logitd.model.features.crosses import put_cross
from logitd.model.features.faults import MAX_BYTES, MAX_DEPTH, MAX_FEATURES, Fault
from logitd.model.features.found import NO_ROOM, STATED, Found, Scratch
from logitd.model.features.scalars import read_scalar
from logitd.model.features.spec import ABSENT, Spec
from logitd.model.features.strings import VERBATIM
from logitd.model.features.text import MOST_PER_BYTE
from logitd.model.features.walk import OPEN_OBJECT, is_container, walk
from logitd.model.features.words import skip_space
from logitd.model.fields import FEATURES, ID, LABEL, TIME

MOST_SEEN = 8 * MAX_FEATURES


@entry
def read_messages(texts: Texts, spec: Spec) -> Stamped:
    count, room, longest = len(texts.starts), 1, 0
    bytes_each = 1 if len(spec.alphabet) or len(spec.crosses) else 2  # as in `1,`
    for index in range(count):
        length = texts.ends[index] - texts.starts[index]
        room += min(length // bytes_each, MAX_FEATURES)
        longest = max(longest, length)
    seen = np.zeros(_seen_size(longest, spec), np.int64)
    scratch = Scratch(
        np.empty((MAX_DEPTH, 4), np.int64),
        np.zeros(min(len(seen) // 8, 2048) if count > 1 else 1, memo.ENTRY),
        np.empty(1, STATED),
        np.empty((min(longest, MAX_FEATURES) if len(spec.crosses) else 0, 3), np.int64),
        np.empty(3 * LONGEST, np.uint8),
    )
    while True:
        features = np.empty(room, np.int64), np.empty(room), np.empty(room, np.uint32)
        bounds, faults = np.zeros(count + 1, np.int64), np.zeros(count, np.uint8)
        samples = Samples(*features, bounds, np.zeros(count), np.zeros(count), faults)
        result = Stamped(samples, np.zeros(count, np.int64), np.full(count, np.nan))
        if _read_each(texts, spec, scratch, seen, result):
            return result
        room, seen[:] = 4 * room, 0


@kernel
def _seen_size(length: int, spec: Spec) -> int:
    """Room for every path and word in a message of that length, and as much to spare."""
    size = 32
    while size < min((4 * MOST_PER_BYTE if len(spec.alphabet) else 2) * length, MOST_SEEN):
        size *= 2
    return size


@kernel
def _read_each(texts: Texts, spec: Spec, scratch: Scratch, seen: Integers, out: Stamped) -> bool:
    """False if there was no room for the features."""
    samples, facts = out.samples, scratch.facts[0]
    for index in range(len(texts.starts)):
        text, start = texts.data[texts.starts[index] : texts.ends[index]], samples.bounds[index]
        features = samples.keys[start:], samples.values[start:], samples.fields[start:]
        found = Found(*features, seen[: _seen_size(len(text), spec)], index + 1, spec.salt)
        facts.stated, facts.label, facts.weight, facts.crossed = 0, ABSENT, 1.0, 0
        facts.id, facts.time = 0, math.nan
        count = _read_message(text, spec, scratch, found)
        if count == -NO_ROOM:
            return False
        samples.bounds[index + 1] = start + max(count, 0)
        if count < 0:
            samples.faults[index] = -count
            continue
        samples.labels[index], samples.weights[index] = facts.label != 0, facts.weight
        out.ids[index], out.times[index] = facts.id, facts.time
    return True


@kernel
def _read_message(text: Bytes, spec: Spec, scratch: Scratch, found: Found) -> int:
    """The number of features, or a fault negated."""
    if len(text) == 0 or len(text) > MAX_BYTES:
        return -(Fault.TOO_LARGE if len(text) else Fault.EMPTY).value
    byte, at = skip_space(text, 0)
    if is_container(byte):
        at, count = walk(text, at, spec, scratch, found)
    else:
        at, count = read_scalar(text, byte, at, 0, VERBATIM)[3], 0
    if count < 0:
        return count
    if at < 0 or skip_space(text, at)[1] < len(text):
        return -Fault.MALFORMED.value
    if byte != OPEN_OBJECT and (spec.needs or not is_container(byte)):
        return -(Fault.NOT_AN_OBJECT if spec.needs else Fault.BAD_FEATURES).value
    fault = _lack(spec.needs, scratch)
    if fault:
        return -fault
    for row in range(len(spec.crosses)):
        if count >= 0:
            crossed = scratch.crossed[: scratch.facts[0].crossed]
            count = put_cross(spec.crosses[row], crossed, found, count)
    return count if count <= MAX_FEATURES else -Fault.TOO_MANY_FEATURES.value


@kernel
def _lack(needs: int, scratch: Scratch) -> int:
    facts = scratch.facts[0]
    if needs & LABEL and facts.label == ABSENT:
        return Fault.UNLABELLED.value
    if needs & FEATURES & ~facts.stated:
        return Fault.BAD_FEATURES.value
    if needs & ID and not facts.id:
        return Fault.BAD_ID.value
    return Fault.BAD_TIME.value if needs & TIME and math.isnan(facts.time) else 0
