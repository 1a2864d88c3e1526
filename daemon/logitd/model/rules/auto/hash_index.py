"""A bounded hash index from keys to the rows of a table, which grows only with recurring keys.

Entry i describes row i: a fingerprint of its key, and a saturating count of the key's occurrences.
A key may use any entry of its bucket. A bucket is one cache line, searched with one comparison.

A new key takes a free entry. In a full bucket it draws one entry, and replaces it only if that key
has occurred once, so one-off ids displace each other and not recurring keys. Where few such entries
are left, the drawn count is decremented instead, so that keys which have stopped occurring age out.
"""

import numpy as np

from logitd.model.arrays import Integers, Record, Records
from logitd.model.compiled import kernel
from logitd.model.features.keys import mix
from logitd.model.machine import count_set_bits, match_cache_line, prefetch, trailing_zeros
from logitd.model.table import CHANGED, Table

BUCKET_SIZE = 16
MAX_COUNT = 0xF  # also the mask of the count; an entry of 0 is free
FINGERPRINT_MASK = 0xFFFFFFF0
MIN_REPLACEABLE_COUNT = 4  # entries of a bucket
NOT_FOUND = -1

# The index doubles when both ratios are exceeded. At half load, 0.1% of keys find no entry.
GROWTH_LOAD_FACTOR = 1 / 2
GROWTH_RECURRING_RATIO = 1 / 16

ENTRY = np.dtype("u4")
COUNTERS = np.dtype([("used_count", "i8"), ("recurring_count", "i8"), ("max_length", "i8")])


@kernel
def find_row(index: Table, key: int) -> int:
    """Return the key's row, or `NOT_FOUND`."""
    start = _get_bucket_start(index, key)
    matches = match_cache_line(index.rows, start, FINGERPRINT_MASK, _get_fingerprint(key))
    row_index: int = start + trailing_zeros(matches) if matches else NOT_FOUND
    return row_index


@kernel
def prefetch_bucket(index: Table, key: int) -> None:
    prefetch(index.rows, _get_bucket_start(index, key))


@kernel
def record_hit(index: Table, counters: Record, row_index: int) -> None:
    position = np.uint64(row_index)
    count = index.rows[position] & MAX_COUNT
    if count != MAX_COUNT:
        index.rows[position] += 1
        index.marks[position] = CHANGED
        counters.recurring_count += count == 1


@kernel
def insert_key(index: Table, counters: Record, key: int, seed: int) -> int:
    """Return a row for the caller to initialize, or `NOT_FOUND` if the key is not admitted."""
    start, fingerprint = _get_bucket_start(index, key), _get_fingerprint(key)
    if match_cache_line(index.rows, start, FINGERPRINT_MASK, fingerprint):
        return NOT_FOUND  # it occurs twice in one sample
    free_entries = match_cache_line(index.rows, start, MAX_COUNT, 0)
    if free_entries:
        # Frequent keys come first. In the first rows of buckets, they would share few cache sets.
        offset = (key >> 1) & (BUCKET_SIZE - 1)
        offset += trailing_zeros((free_entries | free_entries << BUCKET_SIZE) >> offset)
        row_index: int = start + (offset & (BUCKET_SIZE - 1))
        counters.used_count += 1
    else:
        offset = mix(key, seed) & (BUCKET_SIZE - 1)
        row_index, replaceable = start + offset, match_cache_line(index.rows, start, MAX_COUNT, 1)
        if not replaceable >> offset & 1:
            if count_set_bits(replaceable) < MIN_REPLACEABLE_COUNT:
                index.rows[row_index] -= 1
                index.marks[row_index] = CHANGED
            return NOT_FOUND
    index.rows[row_index], index.marks[row_index] = fingerprint | 1, CHANGED
    return row_index


@kernel
def sort_by_key(positions: Integers, keys: Integers) -> None:
    """Shell sort. Inserting in this order makes the result independent of a sample's key order."""
    gap = len(positions)
    while gap > 1:
        gap = max(gap * 2 // 5, 1) if gap > 8 else 1
        for end in range(gap, len(positions)):
            position, hole = positions[end], end
            while hole >= gap and keys[positions[hole - gap]] > keys[position]:
                positions[hole] = positions[hole - gap]
                hole -= gap
            positions[hole] = position


@kernel
def needs_growth(index: Table, counters: Record) -> bool:
    length = len(index.rows)
    return bool(
        length < counters.max_length
        and counters.used_count > GROWTH_LOAD_FACTOR * length
        and counters.recurring_count > GROWTH_RECURRING_RATIO * length
    )


def double_tables(index: Table, table: Table) -> tuple[Table, Table]:
    """Return copies of twice the length. The field `key` of `table` has the keys' low bits.

    A key's bucket gains one bit, so its row either stays or moves up by the old length.
    """
    length = len(index.rows)
    sources = np.flatnonzero((table.rows["key"] >> 1) & length)
    index, table = index.resize(2 * length), table.resize(2 * length)
    for doubled in (index, table):
        rows = doubled.view_bytes()
        rows[sources + length] = rows[sources]
        rows[sources] = np.zeros(1, rows.dtype)
        doubled.marks[sources] = doubled.marks[sources + length] = CHANGED
    return index, table


def make_entries(keys: Integers, counts: Records) -> Records:
    """Return the entries of rows that hold `keys`, each seen at least once."""
    entries: Records = _get_fingerprint.py_func(keys) | counts.clip(1, MAX_COUNT)  # type: ignore[attr-defined]
    return entries.astype(ENTRY)


@kernel
def _get_bucket_start(index: Table, key: int) -> int:
    return (key >> 1) & (len(index.rows) - BUCKET_SIZE)


@kernel
def _get_fingerprint(key: int) -> int:
    """Never 0, which would match a free entry."""
    return (key >> 32) & FINGERPRINT_MASK | (MAX_COUNT + 1)
