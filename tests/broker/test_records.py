"""The record kernel, against kafka-python's own builder and reader."""

import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from logitd.broker.records import Message, Messages
from logitd.model.features.faults import MAX_HEADERS, Fault
from tests.support.mutations import mutate
from tests.support.reference_records import read_records

HEADER_SIZE = DefaultRecordBatch.HEADER_STRUCT.size

byte_strings = st.none() | st.binary(max_size=200)
headers = st.lists(st.tuples(st.text(max_size=5), st.binary(max_size=5)), max_size=3)
records = st.lists(
    st.tuples(st.integers(1, 200), st.integers(0, 2**50), byte_strings, byte_strings, headers),
    min_size=1,
    max_size=8,
)


def build(records):
    """Offsets have gaps, as they do after compaction."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**20)
    offset = -1
    for gap, timestamp, key, value, headers in records:
        offset += gap
        builder.append(offset, timestamp, key, value, headers)
    return bytes(builder.build())


def split(bodies, counts, offset=0):
    ends = np.cumsum([len(body) for body in bodies])
    batches = np.column_stack([[0, *ends[:-1]], ends, 0 * ends, 0 * ends, counts])
    return Messages(0, memoryview(b"".join(bodies)), batches, offset, 0)


@given(records, st.integers(0, 400))
def test_records_split_as_the_library_reads_them(records, first_offset):
    batch = build(records)
    expected = [r for r in DefaultRecordBatch(batch) if r.offset >= first_offset]
    messages = split([batch[HEADER_SIZE:]], [len(records)], first_offset)
    assert messages.in_full() == [
        Message(r.offset, r.key, r.value or b"", r.headers) for r in expected
    ]
    assert (messages.timestamps + records[0][1]).tolist() == [r.timestamp for r in expected]


@given(records, st.integers(-2, 2**31), st.integers(0, 2**32))
def test_damaged_batches_split_as_the_reference_does(records, wrong_count, seed):
    body, draw = build(records)[HEADER_SIZE:], random.Random(seed)
    neighbour = build([(1, 0, None, b"next", [])])[HEADER_SIZE:]
    for count in [*[len(records)] * 19, wrong_count]:
        damaged = mutate(body, draw)
        *theirs, last = split([damaged, neighbour], [count, 1]).in_full()
        assert last.value == b"next"
        if (expected := read_records(damaged, count)) is None:
            assert theirs == [Message(0, None, damaged, [], Fault.UNREADABLE_BATCH)]
        else:
            assert theirs == [Message(*record) for record in expected if record[0] >= 0]


def test_a_length_that_overflows_makes_its_batch_unreadable():
    record = b"\0\0\0\x01\x01\x02" + b"\x80" * 9 + b"\x02" + b"\0"  # a header's name of 2^63 bytes
    body = bytes([2 * len(record)]) + record
    assert split([body], [1]).in_full() == [Message(0, None, body, [], Fault.UNREADABLE_BATCH)]


def test_only_a_message_with_too_many_headers_has_a_fault():
    counts = [MAX_HEADERS, MAX_HEADERS + 1, 0]
    body = build([(1, 0, None, b"value", [("", b"")] * count) for count in counts])[HEADER_SIZE:]
    messages = split([body], [3])
    assert [len(message.headers) for message in messages.in_full()] == [MAX_HEADERS, 0, 0]
    assert messages.faults.tolist() == [0, Fault.TOO_MANY_HEADERS, 0]
    assert messages.texts.messages() == [b"value", b"", b"value"]


def test_timestamps_may_lie_any_distance_apart():
    body = build([(1, 0, None, b"first", []), (1, 2**63 - 1, None, b"last", [])])[HEADER_SIZE:]
    assert split([body], [2]).texts.messages() == [b"first", b"last"]
