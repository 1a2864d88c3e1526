"""From the bytes of a fetch to runs of messages, unpacked a little at a time."""

import struct
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from crc32c import crc32c
from kafka.record.default_records import DefaultRecordBatch
from msgspec import Struct

from logitd.broker.codecs import decompress
from logitd.broker.records import (
    APPEND_TIME_BASE,
    BASE_OFFSET,
    BASE_TIMESTAMP,
    COUNT,
    NO_RANGES,
    UNREADABLE,
    Messages,
)
from logitd.model.arrays import Integers
from logitd.model.features.faults import Fault

RUN_BYTES = 2**19
MAX_RECORDS = 1_000_000  # to a batch

# Base offset, length, leader epoch, magic, checksum, attributes, last offset delta, first and
# last timestamp; record count. Formats from before Kafka 0.11 begin with the same two numbers.
HEADER = struct.Struct(">qiibIhiqq14xi")
PREFIX = struct.Struct(">qi")

Body = memoryview | bytes | bytearray


class Batch(Struct, gc=False):
    whole: memoryview
    end: int  # in the fetch
    base_offset: int
    next_offset: int
    epoch: int = -1
    attributes: int = 0
    timestamp: int = 0
    count: int = UNREADABLE
    is_ignored: bool = False  # a transaction marker, or the records of an aborted transaction
    is_abort_marker: bool = False


@dataclass
class Fetched:
    """The record batches of one partition in a fetch, which are still to be read from `offset`."""

    partition: int
    offset: int
    data: memoryview
    batches: deque[Batch]


def find_batches(data: memoryview, offset: int) -> Iterator[Batch]:
    """Those of a fetch from `offset`, which may end with part of one."""
    at = 0
    while at + PREFIX.size <= len(data):
        base, length = PREFIX.unpack_from(data, at)
        whole = data[at : (at := at + PREFIX.size + max(length, 0))]
        if at > len(data):
            return
        if len(whole) < HEADER.size or whole[16] != 2:
            yield Batch(whole, at, base, base + 1)
            continue
        _, _, epoch, _, crc, attributes, last, first_time, last_time, count = HEADER.unpack_from(
            whole
        )
        is_append_time = attributes & DefaultRecordBatch.TIMESTAMP_TYPE_MASK
        time = (
            APPEND_TIME_BASE - min(max(last_time, 0), 2**62)
            if is_append_time
            else max(first_time, -1)
        )
        if crc32c(whole[DefaultRecordBatch.ATTRIBUTES_OFFSET :]) == crc:
            count = count if count <= MAX_RECORDS else UNREADABLE
            yield Batch(whole, at, base, base + last + 1, epoch, attributes, time, count)
        elif last + 1 == count > 0:
            yield Batch(whole, at, base, base + count)
        else:  # where it ends is unknown, so it is fetched until an offset lies beyond it
            whole, count = (whole[:0], 0) if base < offset else (whole, UNREADABLE)
            yield Batch(whole, at, base, max(base, offset) + 1, count=count)


def unpack(fetched: Fetched) -> Iterator[Messages]:
    """At least one run, and the last ends where the fetch does."""
    while fetched.batches:
        yield from decode_batches(fetched, RUN_BYTES).split(2 * RUN_BYTES)


def decode_batches(
    fetched: Fetched, min_bytes: int, skips: Sequence[tuple[int, int]] = ()
) -> Messages:
    """Remove batches from `fetched` until their records have `min_bytes`, and decode them.

    Offsets in the ranges `skips` are omitted.
    """
    batches: list[Batch] = []
    bodies: list[Body] = []
    extents: list[int] = []
    size = 0
    while fetched.batches and size < min_bytes:
        batch = fetched.batches[0]
        if not batch.is_ignored:
            is_append_time = batch.timestamp <= APPEND_TIME_BASE
            if extents and is_append_time != (extents[BASE_TIMESTAMP] <= APPEND_TIME_BASE):
                break  # all of the result has one type of timestamp
            body, count = _records_of(batch)
            bodies.append(body)
            extents += batch.end - len(body), batch.end, batch.base_offset, batch.timestamp, count
            size += len(body)
        batches.append(fetched.batches.popleft())
    table = np.array(extents, np.int64).reshape(-1, COUNT + 1)
    data = _lay_out(fetched.data, bodies, table[:, :BASE_OFFSET])
    start, end = fetched.offset, max(batches[-1].next_offset, fetched.offset)
    messages = Messages(fetched.partition, data, table, start, end, batches[-1].epoch)
    fetched.offset = end
    if messages.count < end - start:
        messages.lost_ranges = _find_lost_ranges(messages, batches, skips)
    for skip_start, skip_end in skips:
        if start < skip_end and skip_start < end:
            messages.leave_out(skip_start, skip_end)
    return messages


def _find_lost_ranges(
    messages: Messages, batches: list[Batch], skips: Sequence[tuple[int, int]]
) -> Integers:
    """The offset ranges that no message, marker, aborted or unreadable batch, or skip covers.

    Compaction also removes aborted records, so the offsets just before an abort marker are exempt.
    """
    unreadable = set(messages.offsets[messages.faults == Fault.UNREADABLE_BATCH].tolist())
    exempt, last_end = [*skips], messages.offset
    for batch in batches:
        if batch.is_ignored or not batch.whole or batch.base_offset in unreadable:
            exempt.append(
                (last_end if batch.is_abort_marker else batch.base_offset, batch.next_offset)
            )
        if batch.count:
            last_end = batch.next_offset
    bounds = [(messages.offset,) * 2, (messages.next_offset,) * 2]
    covered = np.concatenate([exempt + bounds, messages.offsets[:, None] + [0, 1]])
    covered = covered.clip(messages.offset, messages.next_offset)
    starts, ends = np.sort(covered[:, 0])[1:], np.sort(covered[:, 1])[:-1]
    is_lost = ends < starts
    return np.column_stack([ends[is_lost], starts[is_lost]]) if is_lost.any() else NO_RANGES


def _lay_out(fetch: memoryview, bodies: list[Body], spans: Integers) -> memoryview:
    """One buffer with every body, to which it moves `spans`. They are copied only if unpacked."""
    if {*map(type, bodies)} == {memoryview}:
        start, end = spans[0, 0], spans[-1, 1]
        spans -= start
        return fetch[start:end]
    spans += np.diff(spans).cumsum(axis=0) - spans[:, 1:]
    return memoryview(bodies[0] if len(bodies) == 1 else b"".join(bodies)).toreadonly()


def _records_of(batch: Batch) -> tuple[Body, int]:
    """Its records and their number, or else the batch itself and `UNREADABLE`."""
    if batch.count >= 0:
        codec, body = batch.attributes & DefaultRecordBatch.CODEC_MASK, batch.whole[HEADER.size :]
        if (records := decompress(codec, body) if codec else body) is not None:
            return records, batch.count
    return batch.whole, UNREADABLE
