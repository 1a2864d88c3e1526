"""Reading whole batches from a real broker, against kafka-python's plain `poll()`."""

from contextlib import closing

import pytest
from kafka import TopicPartition
from msgspec.structs import astuple

from logitd.broker.reader import Reader
from logitd.state.progress import Cursor, Progress
from logitd_client.cluster import open_consumer
from tests.support.waiting import eventually


def read_whole_batches(deployment, progress, count):
    found = []
    with closing(Reader(deployment.connection, deployment.topic("samples"), progress)) as reader:

        def caught_up():
            for messages in reader.poll(0.1):
                rows = zip(messages.partitions.tolist(), messages.in_full(), strict=True)
                found.extend((partition, *astuple(m)[:4]) for partition, m in rows)
                reader.advance(messages)
            return len(found) >= count and reader.lag() == 0

        eventually(caught_up, interval=0)
    return sorted(found)


def read_plainly(deployment, count):
    found = []
    with closing(open_consumer(deployment.connection, auto_offset_reset="earliest")) as consumer:
        consumer.subscribe([deployment.topic("samples")])
        while len(found) < count:
            r = next(consumer)
            found.append((r.partition, r.offset, r.key, r.value, r.headers))
    return sorted(found)


def values(count, start=0):
    return [f"message {number} {'x' * (number % 700)}" for number in range(start, start + count)]


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_every_codec_on_several_partitions(deployment, codec):
    deployment.create_topic(deployment.topic("samples"), partitions=3)
    for key in ("a", "b", None, "c"):
        config = {"compression.type": codec}
        deployment.produce("samples", values(8000), config, key=key, headers={"h": "v"})
    assert read_whole_batches(deployment, Progress(), 32_000) == read_plainly(deployment, 32_000)


def test_aborted_transactions_are_skipped(deployment):
    topic = deployment.topic("samples")
    deployment.create_topic(topic)
    producer = deployment.producer(**{"transactional.id": deployment.model})
    producer.init_transactions()
    for turn in range(6):
        producer.begin_transaction()
        for value in values(10, start=10 * turn):
            producer.produce(topic, value)
        producer.flush()
        deployment.produce("samples", [f"plain {turn}"])
        (producer.abort_transaction if turn % 2 else producer.commit_transaction)()
    progress = Progress()
    assert read_whole_batches(deployment, progress, 36) == read_plainly(deployment, 36)
    assert progress.gaps == []


def test_reading_resumes_inside_a_batch(deployment):
    topic = deployment.topic("samples")
    deployment.create_topic(topic)
    deployment.produce("samples", values(100), {"linger.ms": 500})
    progress = Progress()
    everything = read_whole_batches(deployment, progress, 100)
    progress.cursors[topic].offsets[0] = 37
    assert read_whole_batches(deployment, progress, 63) == everything[37:]


@pytest.mark.parametrize(
    ("stored", "cause", "resumed"),
    [(10, "expired", 40), (500, "truncated", 100), (10, "topic re-created", 0)],
)
def test_an_offset_that_kafka_no_longer_has_is_recorded(deployment, stored, cause, resumed):
    topic = deployment.topic("samples")
    deployment.create_topic(topic)
    deployment.produce("samples", values(100))
    if cause == "expired":
        deployment.admin.delete_records({TopicPartition(topic, 0): 40})
    [described] = deployment.admin.describe_topics([topic])
    topic_id = "another" if cause == "topic re-created" else str(described["topic_id"])
    progress = Progress(cursors={topic: Cursor(topic_id, {0: stored})})

    with closing(Reader(deployment.connection, deployment.topic("samples"), progress)) as reader:
        eventually(lambda: progress.gaps or reader.poll(0.1))
    [gap] = progress.gaps
    assert (gap.expected, gap.resumed, gap.cause) == (stored, resumed, cause)
    assert len(read_whole_batches(deployment, progress, 100 - resumed)) == 100 - resumed
