"""The merged order of partitions, on simulated logs, against a plain reference."""

import random
import struct
from collections import Counter, deque
from functools import cache

import numpy as np
import pytest
from kafka.record.default_records import DefaultRecordBatchBuilder

from logitd.broker import buffers, merge
from logitd.broker.batches import Fetched, find_batches
from logitd.broker.buffers import STALL_SECONDS, TopicBuffer
from logitd.broker.records import Position
from logitd.state.progress import COMPACTED, MAX_COMPACTED_GAPS, Gap, Progress

NOW = 1_800_000_000
BASE = 1000 * (NOW - 10**6)
FAR_FUTURE = 4 * 10**12
MAX_RUN = 100


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(merge, "MAX_COUNTED_RUN", MAX_RUN)
    monkeypatch.setattr(buffers, "BUFFER_BYTES", 100_000)


def encode_batch(base_offset, records):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 2**30)
    for index, (timestamp, value, headers) in enumerate(records):
        builder.append(index, timestamp, None, value, headers)
    return struct.pack(">q", base_offset) + bytes(builder.build())[8:]


def compute_keys(timestamps):
    valid = [t if 0 < t < FAR_FUTURE else None for t in timestamps]
    windows = (valid[index : index + merge.KEY_WINDOW] for index in range(len(valid)))
    return [min(filter(None, window), default=0) for window in windows]


def find_run_end(keys, key):
    """One valid answer of the broker search: the end of the last run."""
    return max(index for index, other in enumerate(keys) if other <= key) + 1


def merge_plainly(logs):
    keys, offsets, order = [*map(compute_keys, logs)], [0] * len(logs), []
    # Ties are laid out in the order of the leaves of a binary heap.
    partitions = sorted(range(len(logs)), key=lambda p: f"{len(logs) + p:b}")
    while heads := {p: keys[p][offsets[p]] for p in partitions if offsets[p] < len(logs[p])}:
        key, choices = min(heads.values()), []
        tied = [p for p in heads if heads[p] == key]
        for p in tied:
            ahead = keys[p][offsets[p] :][: MAX_RUN + 1]
            run = next((index for index, other in enumerate(ahead) if other > key), len(ahead))
            choices += [p] * (find_run_end(keys[p], key) - offsets[p] if run > MAX_RUN else run)
        fraction = sum(offsets[p] for p in tied) * merge.GOLDEN_RATIO % 2**32 / 2**32
        chosen = choices[int(fraction * len(choices))]
        order.append((chosen, offsets[chosen]))
        offsets[chosen] += 1
    return order


class SimulatedTopic:
    """Serves fetches of random sizes at random times, and restarts its reader at random."""

    def __init__(self, logs, seed=0, make_value=lambda partition, offset: b"", make_headers=None):
        self.logs, self.rng, self.make_value = logs, random.Random(seed), make_value
        self.make_headers = make_headers or (lambda partition, offset: [])
        self.ends = {partition: len(log) for partition, log in enumerate(logs)}
        self.cursor = dict.fromkeys(self.ends, Position(0, -1))
        self.get_keys = cache(lambda partition: compute_keys(logs[partition]))
        self.restart()

    def restart(self):
        self.buffer = TopicBuffer(is_merged=True)
        self.buffer.add_partitions(self.cursor, NOW)

    def fetch(self, partition, offset):
        end = min(offset + self.rng.choice([1, 7, 60, 900]), self.ends[partition])
        start = max(offset - self.rng.randrange(5), 0)
        records = [
            (
                self.logs[partition][o],
                self.make_value(partition, o),
                self.make_headers(partition, o),
            )
            for o in range(start, end)
        ]
        data = memoryview(encode_batch(start, records))
        self.buffer.add_fetched(Fetched(partition, offset, data, deque(find_batches(data, offset))))

    def poll(self, clock=0, silent=(), leaderless=()):
        for partition, (offset, _) in self.buffer.get_fetch_positions().items():
            if (
                offset < self.ends[partition]
                and partition not in silent
                and self.rng.random() < 0.7
            ):
                self.fetch(partition, offset)
        self.buffer.decode([], NOW)
        if run := self.buffer.find_unknown_run():
            self.buffer.index.set_run_end(*run, find_run_end(self.get_keys(run[0]), run[1]))
        return self.buffer.take_merged(self.ends, leaderless, clock)

    def read_order(self, restart_probability=0.05):
        order = []
        for _ in range(100_000):
            if len(order) == sum(self.ends.values()):
                return order
            if messages := self.poll():
                is_restarting = self.rng.random() < restart_probability
                count = self.rng.randint(0, messages.count) if is_restarting else messages.count
                rows = [*zip(messages.partitions.tolist(), messages.offsets.tolist(), strict=True)]
                assert messages.texts.messages() == [self.make_value(*row) for row in rows]
                order += rows[:count]
                self.cursor |= messages.get_positions(count)
                if is_restarting:
                    self.restart()
        raise AssertionError(f"the merge stopped after {len(order)} messages")


def make_logs(rng, partition_count, resolution, error_rate, count=3000):
    logs, weights = [[] for _ in range(partition_count)], None
    for index in range(count):
        if index % 1000 == 0:
            weights = [rng.random() ** 3 for _ in logs]
        timestamp = BASE + index // resolution
        if rng.random() < error_rate:
            timestamp = rng.choice([-1, 0, 5, timestamp - 9, timestamp + 10**7, FAR_FUTURE])
        rng.choices(logs, weights)[0].append(timestamp)
    return logs


def get_share_errors(order, partition, expected_share):
    shares = np.array([p == partition for p, _ in order]).reshape(-1, 200).mean(axis=1)
    return np.abs(shares - expected_share)


@pytest.mark.parametrize("error_rate", [0, 0.02])
@pytest.mark.parametrize("resolution", [1, 40, 700, 10**6])
@pytest.mark.parametrize("partition_count", [1, 2, 5, 24])
def test_order_is_independent_of_fetches_and_restarts(partition_count, resolution, error_rate):
    logs = make_logs(random.Random(resolution), partition_count, resolution, error_rate)
    topic = SimulatedTopic(
        logs, make_value=lambda partition, offset: b"%d:%d" % (partition, offset)
    )
    assert topic.read_order() == merge_plainly(logs)


def test_distinct_timestamps_come_out_sorted():
    logs = make_logs(random.Random(0), 200, resolution=1, error_rate=0)
    timestamps = [
        logs[partition][offset] for partition, offset in SimulatedTopic(logs).read_order(0)
    ]
    assert timestamps == list(range(BASE, BASE + 3000))


@pytest.mark.parametrize("timestamp", [BASE, -1, 0, FAR_FUTURE])
def test_one_timestamp_interleaves_in_proportion(timestamp):
    order = SimulatedTopic([[timestamp] * 3600, [timestamp] * 400]).read_order()
    assert get_share_errors(order, 1, 0.1).max() < 0.03


def test_each_coarse_timestamp_has_its_own_proportions():
    logs = [[BASE] * 1800 + [BASE + 1000] * 200, [BASE] * 200 + [BASE + 1000] * 1800]
    order = SimulatedTopic(logs).read_order()
    assert get_share_errors(order[:2000], 1, 0.1).max() < 0.03
    assert get_share_errors(order[2000:], 1, 0.9).max() < 0.03


@pytest.mark.parametrize(
    ("timestamp", "count"), [(BASE + 10**7, 31), (FAR_FUTURE, 100), (-1, 100), (0, 1), (7, 5)]
)
def test_wrong_timestamps_do_not_displace_the_rest_of_their_partition(timestamp, count):
    logs = [[BASE + 2 * index + partition for index in range(2000)] for partition in range(2)]
    logs[0][200 : 200 + count] = [timestamp] * count
    order = SimulatedTopic(logs).read_order()
    assert order[800:] == [
        (partition, offset) for offset in range(400, 2000) for partition in (0, 1)
    ]


def test_messages_larger_than_a_share_are_merged_in_bounded_memory():
    logs = make_logs(random.Random(0), 8, resolution=1, error_rate=0, count=200)
    topic = SimulatedTopic(logs, make_value=lambda p, o: random.Random(p + o).randbytes(50_000))
    poll, sizes = topic.poll, []

    def poll_and_measure():
        sizes.append(
            sum(b.decoded_bytes + b.compressed_bytes for b in topic.buffer.partitions.values())
        )
        return poll()

    topic.poll = poll_and_measure
    assert topic.read_order() == merge_plainly(logs)
    assert max(sizes) < 2 * buffers.BUFFER_BYTES


def count_polled(topic, **options):
    batches = filter(None, [topic.poll(**options) for _ in range(200)])
    return Counter(partition for messages in batches for partition in messages.partitions.tolist())


def test_an_empty_partition_blocks_nothing():
    assert count_polled(SimulatedTopic([[BASE] * 3, []])) == {0: 3}


def test_a_leaderless_partition_blocks_nothing():
    topic = SimulatedTopic([[BASE + 1] * 500, [BASE] * 500])
    assert count_polled(topic, silent={1}, leaderless={1}) == {0: 500}
    assert count_polled(topic) == {1: 500}


def test_a_partition_that_delivers_nothing_blocks_until_the_timeout():
    topic = SimulatedTopic([[BASE + 1] * 500, [BASE] * 500])
    assert count_polled(topic, silent={1}) == {}
    assert count_polled(topic, silent={1}, clock=STALL_SECONDS - 1) == {}
    assert count_polled(topic, silent={1}, clock=STALL_SECONDS + 1) == {0: 500}
    assert count_polled(topic, clock=STALL_SECONDS + 2) == {1: 500}


def test_header_hashes_follow_the_merged_order():
    headers = [
        [],
        [("logitd_pas", b"1"), ("logitd_passes", b"1")],
        [("logitd_pass", b"1")],
        [("logitd_pass", b"2"), ("other", b"x"), ("logitd_pass", b"1")],
        [("logitd_pass", b"2")],
        [("logitd_pass", b"")],
    ]
    logs = [[BASE + index for index in range(partition, 6, 2)] for partition in range(2)]
    topic = SimulatedTopic(logs, make_headers=lambda p, offset: headers[2 * offset + p])
    batches = filter(None, [topic.poll() for _ in range(50)])
    hashes = np.concatenate([messages.hash_header("logitd_pass") for messages in batches]).tolist()
    assert hashes[:2] == [0, 0]
    assert hashes[2] == hashes[3]
    assert len({0, *hashes}) == 4


def test_compaction_gaps_are_coalesced_and_displace_no_other_gap():
    progress, expired = Progress(), Gap("topic", 0, 0, 5, "expired")
    progress.add_gap(expired)
    for partition in range(200):
        for start in (10, 20, 30):
            progress.add_gap(Gap("topic", partition, start, start + 5, COMPACTED, 2))
    assert progress.lost_offset_count == 5 + 200 * 3 * 2
    assert len(progress.gaps) == 1 + MAX_COMPACTED_GAPS
    assert progress.gaps[0] == expired
    assert progress.gaps[-1] == Gap("topic", 199, 10, 35, COMPACTED, 6)
