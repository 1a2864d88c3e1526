"""Computes the order in which the messages of several partitions are learned. No I/O.

The next message is the head of the partition whose head has the lowest *key*. A message's key is
the lowest valid timestamp among it and the following `KEY_WINDOW - 1` messages of its partition:
its own if timestamps are sorted, and unaffected by a few wrong ones.

Among heads with equal keys, each is chosen in proportion to its *run*: the number of messages up
to its partition's first higher key. The choice is a low-discrepancy function of the heads'
offsets. So each step depends only on the log and the offsets reached, and nothing else is stored.
"""

from typing import NamedTuple

import numpy as np

from logitd.model.arrays import Integers
from logitd.model.compiled import entry, kernel

KEY_WINDOW = 32
MAX_FUTURE_SECONDS = 365 * 86400  # a later timestamp is invalid, as is one that is not positive
# A run is counted up to a length that depends on the number of partitions. The end of a longer
# one is looked up in the log.
MIN_COUNTED_RUN, MAX_COUNTED_RUN, TOTAL_COUNTED_RUN = 64, 4096, 2**17

INVALID = EXHAUSTED = 2**63 - 1  # as a timestamp, and as the key of a partition with no message
NO_TIME, UNKNOWN = 0, -1  # the keys without any valid timestamp, and with too few rows to tell
GOLDEN_RATIO = 0x9E3779B9  # the fractional part, times 2**32

# The index has one array for each of these, with one element for each message.
OFFSET, TIMESTAMP, SIZE, KEY = range(4)
# What the merge needs from a partition before it can continue.
NOTHING, MORE_ROWS, RUN_END, PAYLOAD = range(4)
# The columns of the tournament tree. Each node sums up the heads below it with the lowest key.
MIN_KEY, HEAD_COUNT, WEIGHT, OFFSET_SUM, NEED_COUNT = range(5)


class PartitionStates(NamedTuple):
    """Each array has one element for each partition."""

    heads: Integers  # the partition's rows in the index are [head, end)
    ends: Integers
    loaded_counts: Integers  # the leading rows whose payload is in memory
    has_more: Integers  # whether the log is known to continue after the last row
    is_excluded: Integers  # whether to ignore all but the loaded rows
    run_keys: Integers  # the key whose run is known to end at the offset in `run_ends`
    run_ends: Integers
    run_lengths: Integers  # of the head's run, as far as it has been counted
    needs: Integers


class MergeIndex:
    """The offsets, timestamps and sizes of each partition's next messages."""

    def __init__(self) -> None:
        self.states = PartitionStates(*np.zeros((len(PartitionStates._fields), 0), np.int64))
        self.max_run = MAX_COUNTED_RUN
        self._rows = np.empty((KEY + 1, 0), np.int64)
        self._used = 0

    def resize(self, partition_count: int) -> None:
        added = partition_count - len(self.states.heads)
        self.states = PartitionStates(*np.pad(np.array(self.states), [(0, 0), (0, added)]))
        self.states.run_keys[:] = UNKNOWN
        self.max_run = min(
            max(TOTAL_COUNTED_RUN // partition_count, MIN_COUNTED_RUN), MAX_COUNTED_RUN
        )

    def count_rows(self, partition: int) -> int:
        return int(self.states.ends[partition] - self.states.heads[partition])

    def get_head_key(self, partition: int) -> int:
        """`NO_TIME` if the partition has no row, or no valid timestamp near its head."""
        has_rows = self.count_rows(partition)
        return int(self._rows[KEY, self.states.heads[partition]]) if has_rows else NO_TIME

    def append(self, partition: int, rows: Integers) -> None:
        """Add `rows` (offsets, timestamps and sizes), whose payload is not in memory."""
        self._store(partition, [self._get_rows(partition), rows])

    def load(self, partition: int, rows: Integers, next_offset: int) -> None:
        """Add `rows` after the loaded ones, in place of any others below `next_offset`."""
        old_rows, loaded_count = self._get_rows(partition), self.states.loaded_counts[partition]
        unloaded = old_rows[:, loaded_count:]
        later = unloaded[:, np.searchsorted(unloaded[OFFSET], next_offset) :]
        self._store(partition, [old_rows[:, :loaded_count], rows, later])
        self.states.loaded_counts[partition] += rows.shape[1]

    def drop_unloaded(self, partition: int) -> None:
        self._store(
            partition, [self._get_rows(partition)[:, : self.states.loaded_counts[partition]]]
        )
        self.states.run_keys[partition] = UNKNOWN

    def set_run_end(self, partition: int, key: int, offset: int) -> None:
        self.states.run_keys[partition], self.states.run_ends[partition] = key, offset

    def merge(self, max_bytes: int) -> Integers:
        """Remove rows until their size reaches `max_bytes`, and return the partition of each.

        If it stops earlier, `states.needs` says what each partition has to supply.
        """
        return _merge(self._rows, self.states, self.max_run, max_bytes)

    def _get_rows(self, partition: int) -> Integers:
        return self._rows[:KEY, self.states.heads[partition] : self.states.ends[partition]]

    def _store(self, partition: int, parts: list[Integers]) -> None:
        count = sum(part.shape[1] for part in parts)
        if self._used + count > self._rows.shape[1]:
            self._rows, self._used = _compact(self._rows, self.states, count)
        start, end = self._used, self._used + count
        np.concatenate(parts, axis=1, out=self._rows[:KEY, start:end])
        compute_keys(self._rows[TIMESTAMP, start:end], self._rows[KEY, start:end])
        self.states.heads[partition], self.states.ends[partition], self._used = start, end, end


def mask_invalid_timestamps(timestamps: Integers, now: float) -> Integers:
    """`timestamps` are in milliseconds, and `now` is a Unix time in seconds."""
    is_valid = (timestamps > 0) & (timestamps < int(1000 * (now + MAX_FUTURE_SECONDS)))
    return np.where(is_valid, timestamps, INVALID)


@entry
def compute_keys(timestamps: Integers, keys: Integers) -> None:
    """Fill `keys` from masked `timestamps`."""
    lowest = len(timestamps) - 1
    for index in range(len(timestamps) - 1, -1, -1):
        if timestamps[index] <= timestamps[lowest]:
            lowest = index
        elif lowest >= index + KEY_WINDOW:
            lowest = index
            for later in range(index + 1, index + KEY_WINDOW):
                if timestamps[later] < timestamps[lowest]:
                    lowest = later
        keys[index] = NO_TIME if timestamps[lowest] == INVALID else timestamps[lowest]


@entry
def _compact(rows: Integers, states: PartitionStates, extra_count: int) -> tuple[Integers, int]:
    """Copy the rows in use to a new array with spare capacity. Also returns their number."""
    result = np.empty((KEY + 1, 2 * ((states.ends - states.heads).sum() + extra_count)), np.int64)
    used = 0
    for partition in range(len(states.heads)):
        head, count = states.heads[partition], states.ends[partition] - states.heads[partition]
        for column in range(KEY + 1):
            for index in range(count):
                result[column, used + index] = rows[column, head + index]
        states.heads[partition], states.ends[partition] = used, used + count
        used += count
    return result, used


@entry
def _merge(rows: Integers, states: PartitionStates, max_run: int, max_bytes: int) -> Integers:
    partition_count = len(states.heads)
    tree = np.zeros((2 * partition_count, NEED_COUNT + 1), np.int64)
    tree[:, MIN_KEY] = UNKNOWN
    for partition in range(partition_count):
        _update_leaf(rows, states, max_run, partition, tree[partition_count + partition])
    for node in range(partition_count - 1, 0, -1):
        _update_node(tree, node)
    order, count, size = np.empty(states.loaded_counts.sum(), np.int64), 0, 0
    while size < max_bytes and _can_select(tree[1]):
        node = _select_leaf(tree)
        partition = node - partition_count
        if not states.loaded_counts[partition]:
            for other in range(partition_count):
                states.needs[other] = PAYLOAD if other == partition else NOTHING
            return order[:count]
        order[count], count = partition, count + 1
        size += rows[SIZE, states.heads[partition]]
        states.heads[partition] += 1
        states.loaded_counts[partition] -= 1
        _update_leaf(rows, states, max_run, partition, tree[node])
        while node > 1:
            node //= 2
            _update_node(tree, node)
    for partition in range(partition_count):
        if _can_select(tree[1]) or tree[partition_count + partition, MIN_KEY] != tree[1, MIN_KEY]:
            states.needs[partition] = NOTHING
    return order[:count]


@kernel
def _update_leaf(
    rows: Integers, states: PartitionStates, max_run: int, partition: int, leaf: Integers
) -> None:
    head, end = states.heads[partition], states.ends[partition]
    has_more = states.has_more[partition] != 0 and not states.is_excluded[partition]
    if states.is_excluded[partition]:
        end = head + states.loaded_counts[partition]
    elif has_more:
        end -= KEY_WINDOW - 1  # the last keys depend on messages that are not indexed yet
    need, weight = NOTHING, 0
    if head >= end:
        key, need = (UNKNOWN, MORE_ROWS) if has_more else (EXHAUSTED, NOTHING)
    else:
        key = rows[KEY, head]
        weight = max(states.run_lengths[partition] - 1, 1) if key == leaf[MIN_KEY] else 1
        while weight <= max_run and head + weight < end and rows[KEY, head + weight] <= key:
            weight += 1
        leaf[OFFSET_SUM] = rows[OFFSET, head]
    states.run_lengths[partition] = weight
    if weight > max_run:
        if states.run_keys[partition] == key:
            weight = max(weight, states.run_ends[partition] - rows[OFFSET, head])
        elif not states.is_excluded[partition]:
            need = RUN_END
    elif has_more and head + weight >= end:
        need = MORE_ROWS
    states.needs[partition] = need
    leaf[MIN_KEY], leaf[HEAD_COUNT], leaf[WEIGHT], leaf[NEED_COUNT] = (
        key,
        1,
        weight,
        need != NOTHING,
    )


@kernel
def _update_node(tree: Integers, node: int) -> None:
    left, right = 2 * node, 2 * node + 1
    key = tree[node, MIN_KEY] = min(tree[left, MIN_KEY], tree[right, MIN_KEY])
    has_left, has_right = tree[left, MIN_KEY] == key, tree[right, MIN_KEY] == key
    for column in range(HEAD_COUNT, NEED_COUNT + 1):
        tree[node, column] = has_left * tree[left, column] + has_right * tree[right, column]


@kernel
def _can_select(root: Integers) -> bool:
    """A run's length matters only if several heads have the lowest key."""
    has_head = UNKNOWN < root[MIN_KEY] < EXHAUSTED
    return bool(has_head and (root[HEAD_COUNT] == 1 or root[NEED_COUNT] == 0))


@kernel
def _select_leaf(tree: Integers) -> int:
    fraction = (tree[1, OFFSET_SUM] * GOLDEN_RATIO & 0xFFFFFFFF) / 2**32
    node, target = 1, int(fraction * tree[1, WEIGHT])
    while 2 * node < len(tree):
        node *= 2
        left_weight = tree[node, WEIGHT] if tree[node, MIN_KEY] == tree[1, MIN_KEY] else 0
        if target >= left_weight:
            node, target = node + 1, target - left_weight
    return node
