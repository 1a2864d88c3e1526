"""These tests stop the broker, so they have their own."""

import json
import os
import random
import signal
from collections import Counter
from contextlib import ExitStack, closing

import pytest
from kafka.admin import ConfigResource

from logitd.broker.reader import Reader
from logitd.local.process import HOST, free_port
from logitd.state.progress import Cursor, Gap, Progress, Skip
from tests.support.faults import kafka_restarts
from tests.support.rig import Rig, broker
from tests.support.samples import make_samples, model_of, state_of
from tests.support.waiting import eventually

SAMPLES = make_samples(3000)


@pytest.fixture(scope="module")
def own_broker(tmp_path_factory):
    with broker(tmp_path_factory.mktemp("kafka")).start() as server:
        yield server


@pytest.fixture
def kafka(own_broker):
    return own_broker.address


def gap_of(rig, daemon):
    """The one gap, which must show in the log, the metrics and `status`."""
    eventually(lambda: daemon.metric("offset_gaps_total") == 1)
    assert "Kafka no longer has the stored offset" in daemon.log
    [gap] = rig.json_of("status")["gaps"]
    return gap["cause"], gap["expected"], gap["resumed"]


def learn_and_stop(rig, samples):
    daemon = rig.start("--role", "learn")
    rig.produce("samples", samples)
    rig.learned(len(samples))
    daemon.stop()


def count_messages(reader, min_count):
    """Read at least `min_count` messages, and count them by partition."""
    counts = Counter()

    def has_enough():
        for messages in reader.poll(0.1):
            counts.update(messages.partitions.tolist())
            reader.advance(messages)
        return counts.total() >= min_count

    eventually(has_enough, interval=0)
    return counts


def test_kafka_restarts(rig, own_broker):
    rig.broker = own_broker
    kafka_restarts(rig.begin(), random.Random(0))
    rig.recovered()
    rig.load.verify()


def test_kafka_is_down_at_the_start(rig, own_broker):
    rig.begin().leader().stop()
    own_broker.kill()
    daemon = rig.start()
    rig.complains_of("cannot reach Kafka")
    assert daemon.get("/healthz")[0] == 200
    own_broker.start()
    rig.recovered()
    rig.load.verify()


def test_kafka_hangs_while_the_daemon_stops(rig, own_broker):
    [daemon] = rig.begin().daemons
    os.kill(own_broker.process.pid, signal.SIGSTOP)
    try:
        assert daemon.stop() == 0
    finally:
        os.kill(own_broker.process.pid, signal.SIGCONT)
    rig.start()
    rig.load.verify()


def test_a_leader_is_lost_in_a_cluster_of_three(tmp_path):
    controller = f"{HOST}:{free_port()}"
    common = {"cluster.id": "q1Sh-9_ISia_zwGINzRvyQ", "controller.quorum.voters": f"0@{controller}"}
    common |= {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}
    common |= {"default.replication.factor": 3, "offsets.topic.replication.factor": 3}
    common |= {"min.insync.replicas": 2, "replica.lag.time.max.ms": 5000}
    with ExitStack() as stack:
        brokers = [broker(tmp_path / f"kafka-{number}", common) for number in range(3)]
        for number, server in enumerate(brokers):
            server.more |= {"node.id": number, "listeners": f"PLAINTEXT://{server.address}"}
            if number:
                server.more["process.roles"] = "broker"
            else:
                server.more["listeners"] += f",CONTROLLER://{controller}"
            stack.enter_context(server.start())
        rig = stack.enter_context(Rig(",".join(server.address for server in brokers), tmp_path))
        stack.callback(lambda: print(*(daemon.log for daemon in rig.daemons)))
        kinds = "samples", "predictions", "rejected"
        led_by_2 = {rig.topic(kind): {"assignments": {0: [2, 1, 0]}} for kind in kinds}
        rig.admin.create_topics(led_by_2, wait_for_metadata=True)
        unreplicated = {"unreplicated": {"assignments": {0: [1], 1: [2]}}}
        rig.admin.create_topics(unreplicated, wait_for_metadata=True)
        for partition in (1, 0):
            rig.produce("unreplicated", SAMPLES, partition=partition)
        rig.begin()

        with closing(Reader(rig.connection, "unreplicated", Progress())) as reader:
            brokers[2].kill()
            rig.recovered()
            eventually(lambda: reader.watch.topic().leaderless)
            assert count_messages(reader, len(SAMPLES)) == {0: len(SAMPLES)}
        with closing(Reader(rig.connection, "unreplicated", Progress())) as reader:
            assert count_messages(reader, len(SAMPLES)) == {0: len(SAMPLES)}
        rig.load.verify()
        for server in brokers[:2]:
            server.kill()


def test_partitions_are_added(rig):
    rig.begin()
    for kind, count in (("samples", 3), ("requests", 8)):
        rig.admin.create_partitions({rig.topic(kind): count})
    eventually(
        lambda: len(rig.producer().list_topics().topics[rig.topic("requests")].partitions) == 8
    )
    rig.produce("samples", SAMPLES, partition=2)
    rig.produce("requests", [{"id": rig.load.requests + 10**6, "features": {}}], partition=7)
    rig.load.verify(more_samples=3000)
    eventually(lambda: rig.daemons[0].metric("predictions_total") > rig.load.requests)


def test_transactions_are_aborted(rig):
    rig.begin()
    producer = rig.producer(**{"transactional.id": rig.model})
    producer.init_transactions()
    for _ in range(3):
        producer.begin_transaction()
        for sample in SAMPLES:
            producer.produce(rig.topic("samples"), json.dumps(sample))
        producer.flush()
        producer.abort_transaction()
        rig.recovered()
    rig.load.verify()


def test_the_topic_is_compacted(rig):
    eager = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "cleanup.policy": "compact"}
    rig.create_topic(rig.topic("samples"), **eager)
    producer = rig.producer()
    for number, sample in enumerate(SAMPLES):
        producer.produce(rig.topic("samples"), json.dumps(sample), str(number % 1000))
    producer.flush()
    last = []

    def is_compacted():
        last.append(SAMPLES[0])  # closes the segment before
        rig.produce("samples", last[-1:], key=f"last {len(last)}")
        return rig.consume(rig.topic("samples"), 1)[0].offset() == 2000

    eventually(is_compacted, interval=0.3)
    daemon = rig.start("--role", "learn")
    assert rig.learned(1000 + len(last)).progress.lost_offset_count == 2000
    assert gap_of(rig, daemon) == ("compacted", 0, 2000)
    assert daemon.metric("offsets_lost_total") == 2000
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES[2000:] + last))


def test_compaction_loss_excludes_transactions_and_skips(rig):
    topic = rig.topic("samples")
    rig.create_topic(topic, **{"segment.ms": "100", "min.cleanable.dirty.ratio": "0"})
    producer = rig.producer(**{"transactional.id": rig.model})
    producer.init_transactions()
    for transaction in range(4):  # each has 1000 messages and a marker
        producer.begin_transaction()
        for index, sample in enumerate(SAMPLES[:1000]):
            producer.produce(topic, json.dumps(sample), f"{transaction} {index // 2}")
        producer.flush()
        (producer.abort_transaction if transaction == 1 else producer.commit_transaction)()
    resource = ConfigResource("topic", topic, {"cleanup.policy": "compact"})
    rig.admin.alter_configs([resource], incremental=True)
    extra_keys = []

    def is_compacted():
        extra_keys.append(f"extra {len(extra_keys)}")  # closes the segment before
        rig.produce("samples", SAMPLES[:1], key=extra_keys[-1])
        return rig.consume(topic, 1500)[-1].offset() == 4002

    eventually(is_compacted, interval=0.3)
    [described] = rig.admin.describe_topics([topic])
    cursor = Cursor(str(described["topic_id"]), skips=[Skip(0, 2002, 2102)])
    progress = Progress(cursors={topic: cursor})
    with closing(Reader(rig.connection, topic, progress)) as reader:
        while reader.lag():
            for messages in reader.poll(0.1):
                reader.advance(messages)
    assert progress.lost_offset_count == 1450
    assert progress.gaps == [Gap(topic, 0, 0, 4002, "compacted", 1450)]


def test_the_stored_offset_has_expired(rig):
    learn_and_stop(rig, SAMPLES[:1000])
    rig.produce("samples", SAMPLES[1000:])
    rig.expire_samples(2500)
    daemon = rig.start("--role", "learn")
    rig.learned(1500)
    assert gap_of(rig, daemon) == ("expired", 1000, 2500)
    assert daemon.metric("offsets_lost_total") == 1500
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES[:1000] + SAMPLES[2500:]))


def test_the_log_is_truncated_and_grows_past_the_stored_offset(rig, own_broker):
    rig.produce("samples", SAMPLES[:500])
    [segment] = own_broker.folder.glob(f"data/{rig.topic('samples')}-0/*.log")
    size = segment.stat().st_size
    daemon = rig.start("--role", "learn")
    rig.produce("samples", SAMPLES[500:1000])
    rig.learned(1000)
    daemon.stop()
    own_broker.kill()
    os.truncate(segment, size)
    own_broker.start()
    rig.produce("samples", SAMPLES[1000:])

    daemon = rig.start("--role", "learn")
    rig.learned(3000)
    assert gap_of(rig, daemon) == ("truncated", 1000, 500)
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES))


def test_the_topics_are_created_again(rig):
    daemon, topics = rig.start().ready(), [rig.topic("samples"), rig.topic("requests")]
    rig.produce("samples", SAMPLES[:1000])
    rig.produce("requests", [{"id": "old", "features": {}}] * 5, partition=0)
    rig.learned(1000)
    rig.consume(rig.topic("predictions"), 5)
    daemon.signal_all(signal.SIGSTOP)
    rig.admin.delete_topics(topics)
    eventually(lambda: not {*topics} & {*rig.admin.list_topics()})
    for topic in topics:
        rig.create_topic(topic)
    rig.produce("samples", SAMPLES[1000:])
    rig.produce("requests", [{"id": number, "features": {}} for number in range(10)])
    daemon.signal_all(signal.SIGCONT)

    rig.learned(3000)
    assert gap_of(rig, daemon) == ("topic re-created", 1000, 0)
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES))
    assert rig.replies_to(range(10))
