"""Splits Kafka's record batches into messages, without a Python object for each.

A record is: length, attributes, timestamp delta, offset delta, key, value, headers. Its numbers
are zigzag varints, and its byte strings have such a number in front, which is -1 for null.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple, Self

import numpy as np
import zstandard
from kafka.record.util import decode_varint
from msgspec import Struct

from logitd.model.arrays import Bytes, Integers
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Texts
from logitd.model.features.faults import MAX_HEADERS, Fault
from logitd.model.features.keys import ROOT, mix
from logitd.model.machine import CACHE_LINE, prefetch

UNREADABLE = -1
SMALLEST_RECORD = 7
LONGEST_NUMBER, LONGEST_TIME = 9, 10  # bytes; with ten a length could overflow, and pass for null
MESSAGE_SIZE = 80  # bytes of the columns, which a message adds to the size of a batch
OBJECT_SIZE = 1000  # bytes of the Python objects of a batch
EVERY = slice(None)
LOOKAHEAD = 4096  # bytes; without it, each record would wait for memory

# The columns that describe a batch, and those that describe a message. A base timestamp below -1
# is `APPEND_TIME_BASE` minus the time of every record. From START on, columns are data positions.
BATCH_START, BATCH_END, BASE_OFFSET, BASE_TIMESTAMP, COUNT = range(5)
OFFSET, TIMESTAMP, START, END, KEY_START, KEY_END, VALUE_START, VALUE_END, HEADERS_AT = range(9)
COLUMN_COUNT = HEADERS_AT + 1
NULL = -1  # in KEY_START and HEADERS_AT; any lower value in HEADERS_AT is a negated `Fault`

APPEND_TIME_BASE = -2
APPEND_TIME_RESOLUTION_MS = 100

NO_RANGES = np.zeros((0, 2), np.int64)


class Message(Struct, gc=False):
    """An empty value stands for a tombstone too.

    With `Fault.UNREADABLE_BATCH`, the value is the whole record batch. With
    `Fault.TOO_MANY_HEADERS`, the headers are omitted.
    """

    offset: int
    key: bytes | None
    value: bytes
    headers: list[tuple[str, bytes]]
    fault: Fault | None = None


class Position(NamedTuple):
    """The next offset to read in a partition, and the leader epoch of the offset before it."""

    offset: int
    epoch: int


class Messages:
    """The messages of one partition with offsets in [`offset`, `next_offset`).

    A record batch that cannot be unpacked appears as one message.
    """

    def __init__(
        self,
        partition: int,
        data: memoryview,
        batches: Integers,
        offset: int,
        next_offset: int,
        epoch: int = -1,
    ) -> None:
        """Takes the records from `offset` on, of batches whose records lie unpacked in `data`."""
        self.partition = partition
        self.offset = offset
        self.next_offset = next_offset
        self.epoch = epoch
        self.lost_ranges = NO_RANGES  # rows of [start, end): offsets that compaction removed
        self._has_append_times = len(batches) and batches[0, BASE_TIMESTAMP] <= APPEND_TIME_BASE
        self._array = np.frombuffer(data, np.uint8)
        columns, count = _split(self._array, batches, offset)
        self._columns = columns[:, :count]

    @classmethod
    def none(cls) -> Self:
        return cls(0, memoryview(b""), np.zeros((0, COUNT + 1), np.int64), 0, 0)

    @property
    def count(self) -> int:
        return int(self._columns.shape[1])

    @property
    def size(self) -> int:
        """The approximate memory use in bytes."""
        return len(self._array) + MESSAGE_SIZE * self.count + OBJECT_SIZE

    @property
    def texts(self) -> Texts:
        """The values. That of a message with one of `faults` is empty."""
        starts, ends = self._columns[VALUE_START], self._columns[VALUE_END]
        return Texts(self._array, starts, np.where(self._columns[HEADERS_AT] < NULL, starts, ends))

    @property
    def faults(self) -> Bytes:
        """For each message, the `Fault` of its record, or 0."""
        codes = self._columns[HEADERS_AT]
        return np.where(codes < NULL, -codes, 0).astype(np.uint8)

    @property
    def timestamps(self) -> Integers:
        timestamps: Integers = self._columns[TIMESTAMP]
        return timestamps

    @property
    def offsets(self) -> Integers:
        offsets: Integers = self._columns[OFFSET]
        return offsets

    @property
    def partitions(self) -> Integers:
        return np.full(self.count, self.partition)

    @property
    def message_sizes(self) -> Integers:
        sizes: Integers = self._columns[END] - self._columns[START] + MESSAGE_SIZE
        return sizes

    def get_merge_timestamps(self) -> Integers:
        """`timestamps`, with a LogAppendTime rounded up to `APPEND_TIME_RESOLUTION_MS`.

        Record batches that a producer filled at the same time are appended one after another.
        """
        resolution = APPEND_TIME_RESOLUTION_MS if self._has_append_times else 1
        return self.timestamps // resolution * resolution + resolution - 1

    def get_position(self, index: int) -> Position:
        """Where reading continues after the first `index` messages."""
        offset = int(self._columns[OFFSET, index]) if index < self.count else self.next_offset
        return Position(offset, self.epoch)

    def get_positions(self, count: int) -> dict[int, Position]:
        """By partition, where reading continues after the first `count` messages."""
        return {self.partition: self.get_position(count)}

    def hash_header(self, name: str) -> Integers:
        """For each message, a nonzero hash of the value of its last header `name`, or else 0."""
        name_bytes = np.frombuffer(name.encode(), np.uint8)
        return _hash_header(self._array, self._columns[HEADERS_AT], name_bytes)

    def split(self, max_size: int) -> Iterator[Self]:
        """Yield copies of at most `max_size` bytes or one message; itself if within twice that."""
        if self.size <= 2 * max_size or not self.count:
            yield self
            return
        ends, start = self._columns[END] + MESSAGE_SIZE * np.arange(self.count), 0
        while start < self.count:
            limit = self._columns[START, start] + MESSAGE_SIZE * start + max_size
            end = max(int(np.searchsorted(ends, limit)), start + 1)
            yield self.copy_range(start, end)
            start = end

    def copy_range(self, start: int, end: int) -> Self:
        """Copy the messages with indices in [`start`, `end`), so that they share no memory."""
        result = copy(self)
        result._gather([(self, start, end)], np.zeros(end - start, np.int64))
        result.offset = self.get_position(start).offset if start else self.offset
        result.next_offset = self.get_position(end).offset
        first, last = np.searchsorted(self.lost_ranges[:, 0], [result.offset, result.next_offset])
        result.lost_ranges = self.lost_ranges[first:last].copy()
        return result

    def leave_out(self, start: int, end: int) -> None:
        """Drops the messages with offsets from `start` up to `end`."""
        offsets = self._columns[OFFSET]
        self._columns = np.ascontiguousarray(self._columns[:, (offsets < start) | (offsets >= end)])

    def in_full(self, indices: Integers | slice = EVERY) -> list[Message]:
        data, rows = self._array.data, self._columns[:, indices].T.tolist()
        return [
            Message(
                offset,
                None if key_start == NULL else data[key_start:key_end].tobytes(),
                data[value_start:value_end].tobytes(),
                [] if headers_at < 0 else _headers(data, headers_at),
                Fault(-headers_at) if headers_at < NULL else None,
            )
            for offset, _, _, _, key_start, key_end, value_start, value_end, headers_at in rows
        ]

    def _gather(self, spans: Sequence["Span"], order: Integers) -> None:
        """Set the contents to a copy of `spans`. `order` has each message's index in `spans`."""
        data_parts, column_parts = [self._array[:0]], [self._columns[:, :0]]
        sources: list[int] = []
        row_count = byte_count = 0
        for source, start, end in spans:
            first = source._columns.item(START, start) if start < end else 0
            last = source._columns.item(END, end - 1) if start < end else 0
            data_parts.append(source._array[first:last])
            column_parts.append(source._columns[:, start:end])
            sources += row_count, byte_count - first
            row_count, byte_count = row_count + end - start, byte_count + last - first
        self._array = np.concatenate(data_parts)
        self._array.flags.writeable = False
        columns = np.ascontiguousarray(np.concatenate(column_parts, axis=1))
        self._columns = _interleave(columns, np.array(sources, np.int64).reshape(-1, 2), order)


Span = tuple[Messages, int, int]  # the messages with indices in [start, end)


class MergedMessages(Messages):
    """Messages of several partitions in one buffer. It has no single partition or offset range."""

    def __init__(self, spans: Sequence[Span], order: Integers) -> None:
        """`spans` is sorted by partition and offset. `order` has the partition of each message."""
        self._array, self._columns = np.zeros(0, np.uint8), np.zeros((COLUMN_COUNT, 0), np.int64)
        self._partitions = order
        self._positions = {source.partition: source.get_position(end) for source, _, end in spans}
        lengths = np.array([end - start for _, start, end in spans], np.int64)
        span_indices = np.empty(len(order), np.int64)
        keys = order.astype(np.min_scalar_type(order.max(initial=0)))  # enables radix sort
        span_indices[np.argsort(keys, kind="stable")] = np.repeat(np.arange(len(spans)), lengths)
        self._gather(spans, span_indices)

    @property
    def partitions(self) -> Integers:
        return self._partitions

    def get_positions(self, count: int) -> dict[int, Position]:
        partitions, indices = np.unique(self._partitions[count:], return_index=True)
        offsets = self.offsets[count + indices]
        return self._positions | {
            partition: Position(offset, self._positions[partition].epoch)
            for partition, offset in zip(partitions.tolist(), offsets.tolist(), strict=True)
        }


class CompressedMessages:
    """`Messages` of one partition, compressed while they wait in memory."""

    def __init__(self, messages: Messages) -> None:
        self.offset, self.next_offset = messages.offset, messages.next_offset
        deltas = np.diff(messages._columns, prepend=0)
        self._columns = _compress(deltas.tobytes())
        self._data = _compress(messages._array.data)
        self._template = messages.copy_range(0, 0)
        self._template.lost_ranges = messages.lost_ranges
        self.size = len(self._columns) + len(self._data) + messages.lost_ranges.nbytes + OBJECT_SIZE

    def decompress(self) -> Messages:
        messages = copy(self._template)
        deltas = np.frombuffer(zstandard.decompress(self._columns), np.int64)
        messages._columns = deltas.reshape(COLUMN_COUNT, -1).cumsum(axis=1)
        messages._array = np.frombuffer(zstandard.decompress(self._data), np.uint8)
        messages.next_offset = self.next_offset
        return messages


def _compress(data: bytes | memoryview) -> bytes:
    """Copies the result, which zstandard leaves in an allocation as large as `data`."""
    return bytes(memoryview(zstandard.compress(data, 1)))


def _headers(data: memoryview, at: int) -> list[tuple[str, bytes]]:
    count, at = decode_varint(data, at)
    parts = []
    for _ in range(2 * count):
        length, start = decode_varint(data, at)
        at = start + max(length, 0)
        parts.append(data[start:at].tobytes())
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [(name.decode(errors="replace"), value) for name, value in pairs]


@entry
def _split(data: Bytes, batches: Integers, first_offset: int) -> tuple[Integers, int]:
    room = len(batches) + min(np.maximum(batches[:, COUNT], 0).sum(), len(data) // SMALLEST_RECORD)
    columns = np.empty((COLUMN_COUNT, room), np.int64)
    count = 0
    for batch in batches:
        start, end, base_offset, timestamp, _ = batch
        filled = _split_batch(data[:end], batch, first_offset, columns, count)
        if filled == UNREADABLE:
            code = -Fault.UNREADABLE_BATCH.value
            _put(
                columns, count, (base_offset, timestamp, start, end, NULL, start, start, end, code)
            )
            filled = count + 1
        count = filled
    return columns, count


@entry
def _interleave(columns: Integers, sources: Integers, order: Integers) -> Integers:
    """Reorder `columns`. A row of `sources` has a span's next index, and its shift in the data."""
    result = np.empty_like(columns)
    for index, span in enumerate(order):
        source_index, shift = sources[span, 0], sources[span, 1]
        sources[span, 0] += 1
        for column in range(COLUMN_COUNT):
            value = columns[column, source_index]
            result[column, index] = value + shift if column >= START and value >= 0 else value
    return result


@entry
def _hash_header(data: Bytes, header_positions: Integers, name: Bytes) -> Integers:
    hashes = np.zeros(len(header_positions), np.int64)
    for index, position in enumerate(header_positions):
        header_count, end = _varint(data, position) if position >= 0 else (0, 0)
        for _ in range(header_count):
            name_start, name_end = _byte_string(data, end)
            start, end = _byte_string(data, name_end)
            if _is_equal(data[name_start:name_end], name):
                state = mix(ROOT, end - start)
                for byte in data[start:end]:
                    state = mix(state, int(np.int64(byte)))
                hashes[index] = state | 1
    return hashes


@kernel
def _is_equal(left: Bytes, right: Bytes) -> bool:
    index = 0
    while index < min(len(left), len(right)) and left[index] == right[index]:
        index += 1
    return index == len(left) == len(right)


@kernel
def _split_batch(
    data: Bytes, batch: Integers, first_offset: int, columns: Integers, count: int
) -> int:
    """Adds a batch's records to the columns; returns their new length, or `UNREADABLE`."""
    at = batch[BATCH_START]
    for _ in range(batch[COUNT]):
        start = at
        length, at = _varint(data, at)
        end = at + length
        for place in range(at, min(end, len(data)), CACHE_LINE):
            prefetch(data, place + LOOKAHEAD)
        time_delta, at = _varint(data, at + 1, LONGEST_TIME)
        offset_delta, at = _varint(data, at)
        key_start, key_end = _byte_string(data, at)
        key_start = NULL if _varint(data, at)[0] < 0 else key_start
        value_start, value_end = _byte_string(data, key_end)
        at = _skip_headers(data, value_end)
        if at != end or end > len(data):
            return UNREADABLE
        offset, base = batch[BASE_OFFSET] + offset_delta, batch[BASE_TIMESTAMP]
        timestamp = APPEND_TIME_BASE - base if base <= APPEND_TIME_BASE else base + time_delta
        headers_at = value_end if end > value_end + 1 else NULL
        if end - value_end > MAX_HEADERS and _varint(data, value_end)[0] > MAX_HEADERS:
            headers_at = -Fault.TOO_MANY_HEADERS.value
        if offset >= first_offset:
            fields = key_start, key_end, value_start, value_end, headers_at
            _put(columns, count, (offset, timestamp, start, end) + fields)  # noqa: RUF005
            count += 1
    return count if batch[COUNT] >= 0 and at == len(data) else UNREADABLE


@kernel
def _put(columns: Integers, index: int, row: tuple[int, ...]) -> None:
    for column in range(len(row)):
        columns[column, index] = row[column]


@kernel
def _skip_headers(data: Bytes, at: int) -> int:
    count, at = _varint(data, at)
    while count > 0 and at <= len(data):
        at = _byte_string(data, _byte_string(data, at)[1])[1]
        count -= 1
    return at


@kernel
def _byte_string(data: Bytes, at: int) -> tuple[int, int]:
    length, at = _varint(data, at)
    return at, at + min(max(length, 0), len(data) + 1)


@kernel
def _varint(data: Bytes, at: int, longest: int = LONGEST_NUMBER) -> tuple[int, int]:
    """A number and where it ends, which is past the end of the data if it is cut short."""
    zigzag, shift = 0, 0
    while at < len(data) and shift < 7 * longest:
        byte = int(np.int64(data[at]))
        zigzag |= (byte & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if byte < 0x80:
            return (zigzag >> 1) ^ -(zigzag & 1), at
    return 0, len(data) + 1
