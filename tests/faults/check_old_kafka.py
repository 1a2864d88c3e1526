"""Kafka 2.7 has no topic ids, and an upgrade assigns them. Run this file by name: it is slow."""

import pytest

from logitd.local.process import HOST, free_port
from logitd.local.servers import redis_server
from logitd.state.source import is_assigned_id
from tests.support.deployment import Deployment
from tests.support.old_kafka import OldKafka
from tests.support.samples import make_samples, model_of
from tests.support.waiting import eventually

SAMPLES = make_samples(1500)


@pytest.fixture
def old_kafka(tmp_path):
    with OldKafka(tmp_path) as kafka:
        kafka.start_zookeeper()
        kafka.start_broker("2.7.2", "2.7")
        yield kafka


@pytest.fixture
def redis_url(tmp_path):
    with redis_server(tmp_path / "redis", port := free_port()):
        yield f"redis://{HOST}:{port}"


def assert_learns_and_serves(deployment, daemon, start, end):
    deployment.produce("samples", SAMPLES[start:end])
    version = deployment.learned(end).version
    eventually(lambda: daemon.ready().metric("model_version") >= version)
    row = SAMPLES[0]["features"]
    [expected] = model_of(SAMPLES[:end]).predict_proba([row])
    assert deployment.client().predict(row).probability == expected


def produce_events(deployment, start, end):
    events = [{"id": index, "features": {"x": index % 7}} for index in range(start, end)]
    deployment.produce("events", events)


def produce_labels(deployment, start, end):
    deployment.produce("labels", [{"id": index, "label": index % 2} for index in range(start, end)])


def test_offsets_survive_an_upgrade_that_assigns_topic_ids(old_kafka, redis_url, tmp_path):
    with (
        Deployment(old_kafka.address, redis_url, "plain", tmp_path) as plain,
        Deployment(old_kafka.address, redis_url, "joined", tmp_path) as joined,
    ):
        joined.create_topic("events")
        join_settings = {"role": "learn", "events_topic": "events", "label_window": "1h"}
        daemon, joiner = plain.start().ready(), joined.start(**join_settings).ready()
        assert_learns_and_serves(plain, daemon, 0, 500)
        produce_events(joined, 0, 200)
        produce_labels(joined, 0, 100)
        assert len(joined.learned(100).progress.join.timelines) == 2

        # The new version reports ids of all zeros until the protocol version is raised.
        old_kafka.start_broker("2.8.2", "2.7")
        assert_learns_and_serves(plain, daemon, 500, 1000)
        assert not is_assigned_id(plain.progress().cursors[plain.topic("samples")].topic_id)

        # One learner runs through the assignment of ids, and the other is stopped for it.
        assert joiner.stop() == 0
        old_kafka.start_broker("2.8.2", "2.8")
        joined.start(**join_settings)
        assert_learns_and_serves(plain, daemon, 1000, 1500)
        produce_labels(joined, 100, 200)
        join = joined.learned(200).progress.join
        assert (join.events, join.labels) == ({"labelled": 200}, {"on_time": 200})
        assert all(map(is_assigned_id, join.timelines))
        for deployment in (plain, joined):
            progress = deployment.progress()
            assert all(is_assigned_id(cursor.topic_id) for cursor in progress.cursors.values())
            assert (progress.gaps, bool(progress.source.cluster_id)) == ([], True)
