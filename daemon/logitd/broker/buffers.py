"""Holds the fetched messages of a topic in bounded memory, and returns them in order. No I/O.

Each partition has an equal share of the memory. What a record batch has beyond that share is
compressed, and what still does not fit is dropped and fetched again.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np

from logitd.broker.batches import RUN_BYTES, Fetched, decode_batches
from logitd.broker.merge import (
    KEY,
    KEY_WINDOW,
    MORE_ROWS,
    OFFSET,
    PAYLOAD,
    RUN_END,
    MergeIndex,
    mask_invalid_timestamps,
)
from logitd.broker.records import (
    NO_RANGES,
    CompressedMessages,
    MergedMessages,
    Messages,
    Position,
    Span,
)
from logitd.model.arrays import Integers
from logitd.state.progress import Skip

BUFFER_BYTES = 32 * 2**20  # of decoded messages over all partitions, and as many compressed
MIN_SHARE_BYTES, MAX_SHARE_BYTES = 2**13, 2**24
MAX_DECODE_BYTES = 16 * 2**20  # in one call, which bounds its duration
MERGE_BYTES_PER_PARTITION, MIN_MERGE_BYTES, MAX_MERGE_BYTES = 2**16, 2**20, 2**22
STALL_SECONDS = 5  # without data, after which a partition no longer blocks the others

TimestampReader = Callable[[Messages], Integers]


def load_merge_kernels() -> None:
    """Compile or load every kernel that reading a topic calls."""
    index = MergeIndex()
    index.resize(1)
    index.append(0, np.ones((KEY, 1), np.int64))
    MergedMessages([], index.merge(1)).hash_header("name")


class PartitionBuffer:
    """Consecutive messages: first `decoded`, then `compressed`, then `fetched`."""

    def __init__(self, position: Position) -> None:
        self.decoded: deque[Messages] = deque()
        self.compressed: deque[CompressedMessages] = deque()
        self.fetched: Fetched | None = None
        self.decoded_bytes = self.compressed_bytes = 0
        self.taken_count = 0  # of the messages in `decoded[0]`
        self.decoded_end = self.stored_end = self.index_end = position
        self.next_size = 0  # of the messages at `decoded_end`, if they did not fit
        self.is_demanded = False  # whether to decode them even so
        self.is_stalled = False
        self.is_draining = False  # nothing is added until the buffer is replaced
        self.lost_ranges = NO_RANGES  # those that have been decoded, and not yet reported

    def take_spans(self, count: int) -> Iterator[Span]:
        """Remove `count` messages, and any adjacent offset ranges that have none."""
        while self.decoded and (count or not self.decoded[0].count):
            messages, start = self.decoded[0], self.taken_count
            end = min(start + count, messages.count)
            count, self.taken_count = count - (end - start), end
            if end == messages.count:
                self.decoded_bytes -= self.decoded.popleft().size
                self.taken_count = 0
            yield messages, start, end

    def pop_lost_ranges(self, offset: int) -> Integers:
        """Remove and return the lost offset ranges that start below `offset`."""
        count = np.searchsorted(self.lost_ranges[:, 0], offset)
        ranges, self.lost_ranges = self.lost_ranges[:count], self.lost_ranges[count:]
        return ranges


class TopicBuffer:
    """A caller uses either `take_merged` or `take_next`, according to `is_merged`."""

    def __init__(self, is_merged: bool, read_timestamps: TimestampReader | None = None) -> None:
        """`read_timestamps` supplies the times to merge by, in milliseconds, if not Kafka's."""
        self.partitions: dict[int, PartitionBuffer] = {}
        self.index = MergeIndex()
        self._is_merged, self._is_indexed = is_merged, False
        self._read_timestamps = read_timestamps or Messages.get_merge_timestamps
        self._share = MAX_SHARE_BYTES
        self._blocking: set[int] = set()
        self._blocked_since = 0.0
        self.has_undecoded = False  # whether `decode` stopped at `MAX_DECODE_BYTES`

    def add_partitions(self, positions: Mapping[int, Position], now: float) -> None:
        self.partitions |= {p: PartitionBuffer(position) for p, position in positions.items()}
        share = BUFFER_BYTES // len(self.partitions)
        self._share = min(max(share, MIN_SHARE_BYTES), MAX_SHARE_BYTES)
        self.index.resize(max(self.partitions) + 1)
        if self._is_merged and len(self.partitions) > 1 and not self._is_indexed:
            self._is_indexed = True
            for partition, buffer in self.partitions.items():
                buffer.index_end = buffer.decoded_end
                for messages in buffer.decoded:
                    self.index.load(partition, self._make_rows(messages, now), messages.next_offset)

    def drain(self, partition: int) -> None:
        """Keep only the partition's decoded messages, and add none until `reset`."""
        buffer = self.partitions[partition]
        buffer.compressed.clear()
        buffer.fetched, buffer.is_draining = None, True
        self.index.drop_unloaded(partition)

    def reset(self, partition: int, position: Position) -> None:
        self.index.states.loaded_counts[partition] = 0
        self.index.drop_unloaded(partition)
        self.partitions[partition] = PartitionBuffer(position)

    def add_fetched(self, fetched: Fetched) -> None:
        buffer = self.partitions[fetched.partition]
        if not buffer.is_draining:
            buffer.fetched, buffer.is_stalled = fetched, False
        if fetched.partition in self._blocking:
            self._blocking = set()

    def get_fetch_positions(self) -> dict[int, Position]:
        """By partition, where data is needed that has not been fetched."""
        return {
            partition: position
            for partition, position in self._find_needed_positions(self.partitions).items()
            if not self._has_data_at(self.partitions[partition], position.offset)
        }

    def decode(self, skips: Sequence[Skip], now: float) -> bool:
        """Decode what is needed of the data in memory. Returns whether there was any."""
        size, self.has_undecoded = 0, False
        partitions = [p for p, b in self.partitions.items() if b.fetched or b.compressed]
        while partitions:
            positions, partitions = self._find_needed_positions(partitions), []
            for partition, (offset, _) in positions.items():
                if not self._has_data_at(self.partitions[partition], offset):
                    continue
                if size >= MAX_DECODE_BYTES:
                    self._blocking, self.has_undecoded = set(), True
                    return True
                size += self._decode_at(partition, offset, skips, now)
                partitions.append(partition)
        return size > 0

    def take_next(self, partition: int) -> Messages | None:
        """Remove the partition's next messages. If there are none, `decode` will supply them."""
        buffer = self.partitions[partition]
        buffer.is_demanded = not buffer.decoded
        if not buffer.decoded:
            return None
        buffer.decoded_bytes -= buffer.decoded[0].size
        return buffer.decoded.popleft()

    def take_merged(
        self, ends: Mapping[int, int], unavailable: Collection[int], clock: float
    ) -> Messages | None:
        """Remove the next messages in timestamp order. `clock` is a monotonic time in seconds.

        It waits for each partition whose offset in `ends` lies ahead, unless that is `unavailable`
        or has delivered nothing for `STALL_SECONDS`.
        """
        if not self._is_indexed:
            return next(filter(None, map(self.take_next, self.partitions)), None)
        states, buffers = self.index.states, self.partitions.items()
        partitions = np.fromiter(self.partitions, np.int64)
        states.has_more[partitions] = [b.index_end.offset < ends.get(p, 0) for p, b in buffers]
        states.is_excluded[partitions] = [
            b.is_stalled or b.is_draining or p in unavailable for p, b in buffers
        ]
        size = min(max(MERGE_BYTES_PER_PARTITION * len(buffers), MIN_MERGE_BYTES), MAX_MERGE_BYTES)
        order = self.index.merge(size)
        self._update_blocking(clock, has_progressed=len(order) > 0)
        counts = np.bincount(order, minlength=len(states.heads)).tolist()
        spans = [
            span
            for partition, buffer in sorted(buffers)
            if buffer.decoded
            for span in buffer.take_spans(counts[partition])
        ]
        return MergedMessages(spans, order) if spans else None

    def is_starved(self) -> bool:
        """Whether `take_merged` can return nothing until more is decoded."""
        return bool(self._blocking) or not any(b.decoded for b in self.partitions.values())

    def find_unknown_run(self) -> tuple[int, int] | None:
        """A partition and a key for which the merge waits for `index.set_run_end`."""
        with suppress(IndexError):
            partition = int(np.flatnonzero(self.index.states.needs == RUN_END)[0])
            return partition, self.index.get_head_key(partition)
        return None

    def _update_blocking(self, clock: float, has_progressed: bool) -> None:
        needs = self.index.states.needs
        for partition in np.flatnonzero(needs == PAYLOAD).tolist():
            self.partitions[partition].is_demanded = True
        blocking = set(np.flatnonzero((needs == MORE_ROWS) | (needs == PAYLOAD)).tolist())
        is_waiting = not has_progressed and any(b.decoded for b in self.partitions.values())
        if not is_waiting or not self._blocking or not self._blocking <= blocking:
            self._blocking, self._blocked_since = blocking, clock
        elif clock > self._blocked_since + STALL_SECONDS:
            for partition in self._blocking:
                self.partitions[partition].is_stalled = True
            self._blocking = set()

    def _find_needed_positions(self, partitions: Collection[int]) -> dict[int, Position]:
        """Where each partition is to be read next: for its payload, or else only for the index."""
        states, positions, low_bytes = self.index.states, {}, self._share // 2
        is_short = (states.ends - states.heads < 2 * (states.run_lengths + KEY_WINDOW)).tolist()
        for partition in partitions:
            buffer = self.partitions[partition]
            if buffer.is_draining:
                continue
            size = buffer.decoded_bytes
            is_low = size < low_bytes and size + buffer.next_size < self._share
            if is_low or buffer.is_demanded:
                positions[partition] = buffer.decoded_end
            elif self._is_indexed and is_short[partition]:
                positions[partition] = buffer.index_end
        return positions

    def _has_data_at(self, buffer: PartitionBuffer, offset: int) -> bool:
        is_fetched = buffer.fetched is not None and buffer.fetched.offset == offset
        return is_fetched or buffer.decoded_end.offset <= offset < buffer.stored_end.offset

    def _decode_at(self, partition: int, offset: int, skips: Sequence[Skip], now: float) -> int:
        """Returns the number of bytes decoded."""
        buffer = self.partitions[partition]
        if offset < buffer.stored_end.offset or not buffer.fetched:
            messages = next(c for c in buffer.compressed if offset < c.next_offset).decompress()
            if self._can_load(buffer, messages):
                buffer.compressed_bytes -= buffer.compressed.popleft().size
            self._add_messages(buffer, messages, now)
            return messages.size
        ranges = [(skip.start, skip.end) for skip in skips if skip.partition == partition]
        min_bytes = min(RUN_BYTES, self._share // 8)
        messages = decode_batches(buffer.fetched, min_bytes, ranges)
        if messages.size < min_bytes:  # a view would keep its whole fetch in memory
            messages = messages.copy_range(0, messages.count)
        for part in messages.split(2 * min_bytes):
            if not self._add_messages(buffer, part, now):
                break
        if not buffer.fetched.batches:
            buffer.fetched = None
        return messages.size

    def _can_load(self, buffer: PartitionBuffer, messages: Messages) -> bool:
        has_capacity = buffer.decoded_bytes + messages.size <= self._share or buffer.is_demanded
        return has_capacity and messages.offset == buffer.decoded_end.offset

    def _add_messages(self, buffer: PartitionBuffer, messages: Messages, now: float) -> bool:
        """Load, compress or only index `messages`. Returns False if later ones are of no use."""
        end = Position(messages.next_offset, messages.epoch)
        if self._can_load(buffer, messages):
            self._load(buffer, messages, now)
            buffer.decoded_end = end
            buffer.stored_end = max(buffer.stored_end, end)
            buffer.index_end = max(buffer.index_end, end)
            return True
        if messages.offset == buffer.decoded_end.offset:
            buffer.next_size = messages.size
        if messages.offset == buffer.stored_end.offset:
            compressed = CompressedMessages(messages)
            if buffer.compressed_bytes + compressed.size <= self._share:
                buffer.compressed.append(compressed)
                buffer.compressed_bytes += compressed.size
                buffer.stored_end = end
        max_rows = 2 * (self.index.max_run + 1 + KEY_WINDOW)
        is_indexing = self._is_indexed and self.index.count_rows(messages.partition) < max_rows
        if is_indexing and messages.offset <= buffer.index_end.offset < end.offset:
            rows = self._make_rows(messages, now)
            self.index.append(messages.partition, rows[:, rows[OFFSET] >= buffer.index_end.offset])
            buffer.index_end = end
        return is_indexing or buffer.stored_end == end

    def _load(self, buffer: PartitionBuffer, messages: Messages, now: float) -> None:
        if self._is_indexed:
            rows = self._make_rows(messages, now)
            self.index.load(messages.partition, rows, messages.next_offset)
        if len(messages.lost_ranges):
            buffer.lost_ranges = np.concatenate([buffer.lost_ranges, messages.lost_ranges])
        buffer.decoded.append(messages)
        buffer.decoded_bytes += messages.size
        buffer.next_size, buffer.is_demanded = 0, False

    def _make_rows(self, messages: Messages, now: float) -> Integers:
        timestamps = mask_invalid_timestamps(self._read_timestamps(messages), now)
        return np.array([messages.offsets, timestamps, messages.message_sizes])
