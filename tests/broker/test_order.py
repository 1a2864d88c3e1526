"""A backlog on several partitions of a real broker is learned in the order it was produced."""

import json
import random
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from kafka import TopicPartition

from logitd.broker.reader import Reader
from logitd.broker.records import APPEND_TIME_RESOLUTION_MS
from logitd.model.features.faults import MAX_HEADERS
from logitd.service.kernels import load_for_learning
from logitd.settings import Settings
from logitd.state.progress import Progress
from tests.support.samples import columns, make_samples, model_of, state_of
from tests.support.waiting import eventually

START = 1000 * (int(time.time()) - 7 * 86400)
DAY = 86_400_000
SAMPLES, HELD_OUT = make_samples(40_000), make_samples(10_000, seed=1)


def create_topic(deployment, partition_count, **configs):
    configs |= {"retention.ms": -1, "message.timestamp.after.max.ms": 2**62}
    deployment.create_topic(deployment.topic("samples"), partition_count, **configs)


def produce(deployment, values, partitions, timestamps, **config):
    rows = zip(values, partitions, timestamps, strict=True)
    messages = ((value, {"partition": p, "timestamp": timestamp}) for value, p, timestamp in rows)
    deployment.produce("samples", messages, config)


def open_reader(deployment, progress):
    return closing(Reader(deployment.connection, deployment.topic("samples"), progress))


def read_values(reader, count):
    """Read exactly `count` more messages. A reader that stops inside a batch cannot continue."""
    values = []

    def has_enough():
        for messages in reader.poll(0.1):
            texts = messages.texts.messages()[: count - len(values)]
            values.extend(texts)
            reader.advance(messages, len(texts))
        return len(values) == count

    eventually(has_enough, interval=0)
    return values


def compute_loss(model):
    features, labels = columns(HELD_OUT)
    probabilities = model.predict_proba(features)
    return -np.log(np.where(labels, probabilities, 1 - probabilities)).mean()


def get_peak_megabytes(daemon):
    statuses = [Path(f"/proc/{process.pid}/status").read_text() for process in daemon.family()]
    return max(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


def partition_by_label(index, sample):
    return 3 + 4 * sample["label"]


def partition_by_tenant(index, sample):
    """The tenant is no feature, and its base rate differs from that of other tenants."""
    return index % 10 + 6 * sample["label"]


def partition_by_age(index, sample):
    return 0 if index >= len(SAMPLES) // 2 else 1 + index % 3


def partition_by_label_widely(index, sample):
    return index % 100 + 100 * sample["label"]


@pytest.mark.parametrize(
    ("partition_count", "get_partition"),
    [
        (8, partition_by_label),
        (16, partition_by_tenant),
        (4, partition_by_age),
        (200, partition_by_label_widely),
    ],
)
def test_a_backlog_gives_the_model_of_the_produced_order(
    deployment, partition_count, get_partition
):
    samples = SAMPLES
    if get_partition is partition_by_age:  # the older half has inverted labels
        samples = [s | {"label": 1 - s["label"]} for s in SAMPLES[:20_000]] + SAMPLES[20_000:]
    create_topic(deployment, partition_count)
    partitions = [get_partition(*item) for item in enumerate(samples)]
    produce(deployment, samples, partitions, range(START, START + len(samples)))
    deployment.start("--role", "learn")
    deployment.learned(len(samples))
    assert state_of(deployment.stored_model()) == state_of(model_of(samples))


@pytest.mark.parametrize("timestamps", ["constant", "daily", "producer"])
def test_equal_timestamps_give_the_loss_of_the_produced_order(deployment, timestamps):
    create_topic(deployment, 8)
    stamps = {
        "constant": [START] * len(SAMPLES),
        "daily": START + np.arange(len(SAMPLES)) // 15_000 * DAY,
    }
    stamps = map(int, stamps.get(timestamps, [0] * len(SAMPLES)))  # 0 is the producer's clock
    partitions = [partition_by_label(*item) for item in enumerate(SAMPLES)]
    produce(deployment, SAMPLES, partitions, stamps)
    with open_reader(deployment, Progress()) as reader:
        merged = [*map(json.loads, read_values(reader, len(SAMPLES)))]
    assert compute_loss(model_of(merged)) == pytest.approx(
        compute_loss(model_of(SAMPLES)), rel=0.01
    )


def test_batches_with_close_append_times_interleave_in_proportion(deployment):
    create_topic(deployment, 2, **{"message.timestamp.type": "LogAppendTime"})
    partitions = [int(index % 4 == 0) for index in range(100_000)]
    produce(deployment, ["value"] * len(partitions), partitions, [0] * len(partitions))
    rows = []
    with open_reader(deployment, Progress()) as reader:
        while reader.lag():
            for messages in reader.poll(0.1):
                rows += zip(
                    messages.timestamps // APPEND_TIME_RESOLUTION_MS,
                    messages.partitions,
                    strict=True,
                )
                reader.advance(messages)
    intervals, partitions = np.array(rows).T
    assert len(rows) == 100_000
    assert (np.diff(intervals) >= 0).all()
    for interval in set(intervals):
        tied = partitions[intervals == interval]
        assert np.abs(np.cumsum(tied - tied.mean())).max() < 30


@pytest.mark.parametrize("wrong_offset", [None, 0, 6000])
def test_long_runs_interleave_in_proportion_across_restarts(deployment, wrong_offset):
    create_topic(deployment, 2)
    for partition, counts in enumerate([(45_000, 5000), (5000, 45_000)]):
        timestamps = [START] * counts[0] + [START + DAY] * counts[1]
        if wrong_offset is not None and partition == 0:
            timestamps[wrong_offset] = START + 3 * DAY
        produce(deployment, [str(partition)] * 50_000, [partition] * 50_000, timestamps)
    with open_reader(deployment, Progress()) as reader:
        values = read_values(reader, 100_000)
    shares = (np.array(values) == b"1").reshape(-1, 1000).mean(axis=1)
    assert shares == pytest.approx([0.1] * 50 + [0.9] * 50, abs=0.02)

    progress, restarted = Progress(), []
    for count in (12_345, 36_000, 51_655):
        with open_reader(deployment, progress) as reader:
            restarted += read_values(reader, count)
    assert restarted == values


def test_sigkills_do_not_change_the_state(deployment):
    samples, rng = SAMPLES * 10, random.Random(0)
    create_topic(deployment, 8)
    timestamps = [START + index // 3000 + rng.randrange(3) for index in range(len(samples))]
    partitions = [rng.randrange(4) + 4 * sample["label"] for sample in samples]
    produce(deployment, samples, partitions, timestamps)
    with open_reader(deployment, Progress()) as reader:
        expected = model_of([*map(json.loads, read_values(reader, len(samples)))])

    counts = [0]
    for _ in range(3):
        daemon = deployment.start("--role", "learn")
        eventually(
            lambda: deployment.progress().samples_learned > min(counts[-1], len(samples) - 1),
            interval=0.005,
        )
        daemon.kill()
        counts.append(deployment.progress().samples_learned)
    assert counts[1] < len(samples)
    deployment.start("--role", "learn")
    deployment.learned(len(samples))
    assert state_of(deployment.stored_model()) == state_of(expected)


def test_an_open_transaction_blocks_no_other_partition(deployment):
    create_topic(deployment, 3)
    producer = deployment.producer(**{"transactional.id": deployment.model})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(deployment.topic("samples"), "open", partition=0, timestamp=START)
    producer.flush()
    produce(deployment, ["behind", "other"], [0, 1], [START + 1, START + 2])
    with open_reader(deployment, Progress()) as reader:
        assert read_values(reader, 1) == [b"other"]
        producer.commit_transaction()
        assert read_values(reader, 2) == [b"open", b"behind"]


def test_live_messages_do_not_wait_for_the_watch(deployment, monkeypatch):
    monkeypatch.setattr("logitd.broker.watch.SECONDS", 3600)
    create_topic(deployment, 4)
    with open_reader(deployment, Progress()) as reader:
        for partition in (0, 3, 3, 1):
            produce(deployment, [f"{partition}"], [partition], [0])
            assert read_values(reader, 1) == [b"%d" % partition]


def test_buffered_messages_are_read_before_an_expiry_is_recorded(deployment, monkeypatch):
    monkeypatch.setattr("logitd.broker.buffers.BUFFER_BYTES", 100_000)
    monkeypatch.setattr("logitd.broker.reader.MAX_FETCHED_BYTES", 20_000)
    create_topic(deployment, 2)
    values = [b"%d" % index for index in range(20_000)]
    produce(deployment, values, [0] * 20_000, range(START, START + 20_000), **{"batch.size": 2000})
    progress, found = Progress(), []
    with open_reader(deployment, progress) as reader:
        eventually(lambda: reader.fetch(0.1) or reader.buffer.partitions[0].decoded)
        deployment.admin.delete_records({TopicPartition(deployment.topic("samples"), 0): 15_000})
        while reader.lag():
            for messages in reader.poll(0.1):
                found += messages.texts.messages()
                reader.advance(messages)
    [gap] = progress.gaps
    assert (gap.cause, gap.resumed) == ("expired", 15_000)
    assert gap.expected > 0
    assert found == values[: gap.expected] + values[15_000:]


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux for peak memory")
@pytest.mark.parametrize("is_join", [False, True])
def test_memory_is_bounded_with_a_large_batch_on_each_partition(deployment, is_join):
    """32 batches that decompress to 60 MB each, with interleaved timestamps."""
    topic, padding = deployment.topic("samples"), b" " * 100_000
    settings = {}
    if is_join:
        topic = f"events-{deployment.model}"
        settings = {"events_topic": topic, "label_window": "1s", "implied_negatives": True}
    deployment.create_topic(topic, 32)
    config = {"compression.type": "zstd", "linger.ms": 60_000}
    config |= {"batch.size": 10**8, "message.max.bytes": 10**8}
    now = int(1000 * time.time()) - 60_000
    producer = deployment.producer(**config)
    for partition in range(32):
        for index in range(partition, 32 * 600, 32):
            value = b'{"id":%d,"features":{"x":1},"label":1}%s' % (index, padding)
            producer.produce(topic, value, partition=partition, timestamp=now + index)
        assert producer.flush(120) == 0
    load_for_learning(Settings(**settings))  # compiling would add to the daemon's peak
    daemon = deployment.start("--role", "learn", **settings)
    deployment.learned(32 * 600)
    assert get_peak_megabytes(daemon) < 500


def test_only_messages_with_too_many_headers_are_rejected(deployment):
    topic = f"events-{deployment.model}"
    deployment.create_topic(topic)
    deployment.start(events_topic=topic, label_window="1h").ready()
    for kind in ("samples", "labels", topic, "requests"):
        messages = [
            ({"id": index, "features": {"x": 1}, "label": 1}, {"headers": [("h", b"")] * count})
            for index, count in enumerate([MAX_HEADERS + 1, MAX_HEADERS])
        ]
        if kind == "requests":
            messages = [({"id": m["id"], "features": {}}, options) for m, options in messages]
        deployment.produce(kind, messages)
    replies = deployment.replies_to([0, 1])
    assert replies[0]["error"]["code"] == "too_many_headers"
    assert "probability" in replies[1]
    eventually(lambda: deployment.progress().rejections == {"too_many_headers": 3})
    deployment.learned(2)
    for message in deployment.consume(deployment.topic("rejected"), 3):
        assert json.loads(message.value())["id"] == 0
        assert dict(message.headers())["truncated"] == b"true"
