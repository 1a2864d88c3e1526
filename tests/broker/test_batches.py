"""From the bytes of a fetch to messages, whatever has become of those bytes."""

import struct
from collections import deque
from itertools import chain

import pytest
from crc32c import crc32c
from hypothesis import given
from hypothesis import strategies as st
from kafka.record import MemoryRecordsBuilder

from logitd.broker.batches import MAX_RECORDS, RUN_BYTES, Fetched, find_batches, unpack
from logitd.broker.records import Message
from logitd.model.features.faults import Fault


def batch_of(values, base=0, codec=0, magic=2):
    builder = MemoryRecordsBuilder(magic, codec, 2**30)
    for value in values:
        builder.append(0, None, value)
    builder.close()
    return struct.pack(">q", base) + bytes(builder.buffer())[8:]


def signed(batch):
    return batch[:17] + struct.pack(">I", crc32c(batch[21:])) + batch[21:]


def read(data, offset=0):
    batches = deque(find_batches(memoryview(data), offset))
    return list(unpack(Fetched(0, offset, memoryview(data), batches)))


def messages_of(runs):
    return [*chain.from_iterable(run.in_full() for run in runs)]


@given(st.integers(0, 4), st.booleans(), st.data())
def test_a_damaged_batch_is_one_message_and_spares_its_neighbours(codec, sign_again, data):
    batch = batch_of([b"middle" * 20] * 3, 1, codec)
    at = data.draw(st.integers(21, len(batch) - 1))
    damaged = batch[:at] + bytes([batch[at] ^ data.draw(st.integers(1, 255))]) + batch[at + 1 :]
    damaged = signed(damaged) if sign_again else damaged
    runs = read(batch_of([b"before"]) + damaged + batch_of([b"after"], 4))
    first, *middle, last = messages_of(runs)
    assert (first.value, last.value, runs[-1].next_offset) == (b"before", b"after", 5)
    if not sign_again:
        assert middle == [Message(1, None, damaged, [], Fault.UNREADABLE_BATCH)]


def test_a_batch_whose_end_is_damaged_is_counted_once_and_skips_no_other():
    batch = bytearray(batch_of([b"a", b"b", b"c"], 7))
    batch[23] = 0x7F
    reads = [read(bytes(batch), offset) for offset in (7, 8, 9)]
    assert [(len(messages_of(runs)), runs[-1].next_offset) for runs in reads] == [
        (1, 8),
        (0, 9),
        (0, 10),
    ]


@pytest.mark.parametrize(
    "batch",
    [
        batch_of([b"from before Kafka 0.11"], magic=1),
        signed(batch_of([b""])[:57] + struct.pack(">i", MAX_RECORDS + 1) + batch_of([b""])[61:]),
    ],
)
def test_old_formats_and_too_many_records_are_unreadable(batch):
    assert [(m.fault, m.value) for m in messages_of(read(batch))] == [
        (Fault.UNREADABLE_BATCH, batch)
    ]


def test_a_large_batch_comes_in_runs_that_can_each_be_resumed_from():
    values = [b"%d" % number for number in range(150_000)]
    batch = batch_of(values, codec=4)
    runs = read(batch)
    assert [message.value for message in messages_of(runs)] == values
    assert max(len(run.timestamps) for run in runs) < RUN_BYTES / 20
    assert messages_of(read(batch, runs[0].next_offset)) == messages_of(runs[1:])
