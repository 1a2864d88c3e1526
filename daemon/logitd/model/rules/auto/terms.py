"""Turns a sample's features into terms: inputs of about unit size, each with a row of weights.

A category is one term. A number is up to three: that it is present, if it is often missing; its
distance from its mean; and the bucket that it falls in, which lets the model bend.
"""

from typing import NamedTuple

import numpy as np

from logitd.model.arrays import Floats, Integers, Record, Records
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Samples
from logitd.model.features.keys import is_number, mix
from logitd.model.machine import float_bits, prefetch
from logitd.model.rules.auto import hash_index, moments
from logitd.model.rules.auto.core import BUCKET, INTERCEPT, PRESENCE, RARE_SLOPE, SLOPE, State
from logitd.model.table import CHANGED

INTERCEPT_KEY = -2
FARTHEST = 8.0  # deviations
ANCHOR = 4.0  # deviations below the mean
LARGEST = 1e300  # for a value, so that differences cannot overflow

TERM = np.dtype([("key", "i8"), ("row", "i8"), ("x", "f4"), ("kind", "u4")])


class Scratch(NamedTuple):
    """Serves one sample after another."""

    terms: Records
    positions: Integers


@entry
def allocate_scratch(state: State, samples: Samples) -> Scratch:
    longest = state.core.rows[0].run.max_feature_count  # of a sample that may be replayed
    for index in range(len(samples.labels)):
        longest = max(longest, samples.bounds[index + 1] - samples.bounds[index])
    return Scratch(np.empty(1 + 3 * longest, TERM), np.empty(1 + 3 * longest, np.int64))


@kernel
def expand(
    state: State, keys: Integers, values: Floats, scratch: Scratch, updates_moments: bool
) -> int:
    """Fill `scratch.terms` for one sample, start to fetch their rows, and return their count.

    Each step is a loop of its own, so that its cache misses overlap.
    """
    _find_moments(state, keys, scratch.positions)
    count = _make_terms(state, keys, values, scratch, updates_moments)
    for term in scratch.terms[:count]:
        term.row = hash_index.find_row(state.weights_index, term.key)
        prefetch(state.weights.rows, term.row)
    return count


@kernel
def _find_moments(state: State, keys: Integers, row_indices: Integers) -> None:
    for position, key in enumerate(keys):
        if is_number(key):
            row_index = hash_index.find_row(state.moments_index, moments.get_index_key(key))
            row_indices[np.uint64(position)] = row_index
            prefetch(state.moments.rows, row_index)
        else:
            hash_index.prefetch_bucket(state.weights_index, key)


@kernel
def _make_terms(
    state: State, keys: Integers, values: Floats, scratch: Scratch, updates_moments: bool
) -> int:
    """Read each number's row from `scratch.positions`, and reuse that for the new numbers."""
    core, terms, new_count = state.core.rows[0], scratch.terms, 0
    count = _put(terms, 0, INTERCEPT_KEY, 1.0, INTERCEPT) if core.intercept else 0
    now = core.samples
    for position, key in enumerate(keys):
        value, row_index = values[np.uint64(position)], scratch.positions[np.uint64(position)]
        if not is_number(key):
            count = _put(terms, count, key, value, PRESENCE)
        elif row_index == hash_index.NOT_FOUND:
            count = _put(terms, count, key, 1.0, PRESENCE)
            scratch.positions[np.uint64(new_count)], new_count = position, new_count + 1
        else:
            slot, value = state.moments.rows[np.uint64(row_index)], moments.clip(value, LARGEST)
            count = _put_number(terms, count, key, slot, value, now)
            if updates_moments:
                moments.observe(slot, value, now)
                state.moments.marks[np.uint64(row_index)] = CHANGED
                hash_index.record_hit(state.moments_index, core.moments_counters, row_index)
    if updates_moments and new_count:
        _allocate_moments(state, keys, values, scratch.positions[:new_count])
    return count


@kernel
def _allocate_moments(state: State, keys: Integers, values: Floats, positions: Integers) -> None:
    core: Record = state.core.rows[0]
    hash_index.sort_by_key(positions, keys)
    for position in positions:
        key, value = keys[position], moments.clip(values[position], LARGEST)
        row_index = hash_index.insert_key(
            state.moments_index, core.moments_counters, moments.get_index_key(key), core.samples
        )
        if row_index != hash_index.NOT_FOUND:
            moments.initialize(state.moments.rows[row_index], key, value, core.samples)
            state.moments.marks[row_index] = CHANGED


@kernel
def _put_number(terms: Records, count: int, key: int, slot: Record, value: float, now: int) -> int:
    slope, varies = mix(key, -1), moments.has_slope(slot)
    distance = moments.clip((value - slot.mean) / slot.deviation, FARTHEST)
    if moments.is_often_missing(slot, now):
        missing = moments.missing_share(slot, now)
        count = _put(terms, count, key, missing, PRESENCE)
        if missing > moments.RARE:
            # The slope is written either way: among words, a branch would be erratic.
            _put(terms, count, slope if varies else key, distance, RARE_SLOPE)
            return count + (1 if varies else 0)
    if varies:
        count = _put(terms, count, slope, distance, SLOPE)
    if slot.count > 3:
        count = _put(terms, count, mix(key, _bucket(slot, value)), 1.0, BUCKET)
    return count


@kernel
def _bucket(slot: Record, value: float) -> int:
    """Four buckets to each doubling of the height above the bottom of the number's usual range."""
    height = value - max(slot.low, slot.mean - ANCHOR * slot.deviation)
    bucket: int = max(float_bits(height), 0) >> 50
    return bucket


@kernel
def _put(terms: Records, count: int, key: int, x: float, kind: int) -> int:
    term = terms[np.uint64(count)]
    term.key, term.x, term.kind = key, x, kind
    return count + 1
