"""Learners of one model that are configured for different clusters or topics."""

from contextlib import closing

from logitd.api.storing import publish
from logitd.broker.reader import Reader
from logitd.service.source_guard import fetch_source
from logitd.settings import Settings
from logitd.state.progress import Cursor, Progress
from logitd.state.source import Source, is_assigned_id
from tests.support.samples import make_samples, model_of, state_of

SAMPLES = make_samples(900)


def assert_is_refused(daemon, *names):
    assert daemon.process.wait(120) == 2
    assert all(name in daemon.log for name in (*names, "--accept-new-source"))


def test_a_model_moves_to_another_topic_only_when_that_is_accepted(deployment):
    topics = deployment.topic("samples"), f"other-{deployment.model}"
    deployment.create_topic(topics[1])
    deployment.produce(topics[1], SAMPLES[500:])
    other_settings = {"role": "learn", "samples_topic": topics[1]}
    first = deployment.start(role="learn").ready()

    # Nothing is stored yet, so the standby can notice only at the first commit.
    standby = deployment.start(**other_settings).ready()
    deployment.produce("samples", SAMPLES[:500])
    assert_is_refused(standby, *topics)
    findings = deployment.json_of("doctor", **other_settings)
    assert [f["level"] for f in findings if "--accept-new-source" in str(f)] == ["error"]
    deployment.learned(500)

    second = deployment.start("--accept-new-source", **other_settings).ready()
    assert first.stop() == 0
    deployment.learned(900)
    assert state_of(deployment.stored_model()) == state_of(model_of(SAMPLES))
    assert second.stop() == 0
    assert_is_refused(deployment.start(role="learn"), *topics)
    deployment.learned(900)


def test_offsets_from_another_cluster_are_refused_and_then_discarded(deployment):
    topic = deployment.topic("samples")
    deployment.create_topic(topic)
    deployment.produce("samples", SAMPLES[500:])
    # The other cluster has no topic ids, so only its own id tells the topics apart.
    cursors = {topic: Cursor(f"name:{topic}", {0: 100}, cluster_id="elsewhere")}
    progress = Progress(500, cursors=cursors, source=Source("elsewhere", {"samples": topic}))
    publish(deployment.commits, model_of(SAMPLES[:500]), lambda _: progress, None, "")
    cluster_id = deployment.admin.describe_cluster()["cluster_id"]
    assert_is_refused(deployment.start(), "elsewhere", cluster_id)

    deployment.start(role="learn", accept_new_source=True)
    progress = deployment.learned(900).progress
    assert progress.source == fetch_source(Settings(kafka=deployment.kafka, model=deployment.model))
    assert (progress.cursors[topic].cluster_id, len(progress.gaps)) == (cluster_id, 1)
    assert state_of(deployment.stored_model()) == state_of(model_of(SAMPLES))


def test_offsets_stored_without_a_topic_id_are_kept(deployment):
    deployment.create_topic(topic := deployment.topic("samples"))
    for stored_id in ("None", f"name:{topic}"):
        progress = Progress(cursors={topic: Cursor(stored_id, {0: 7})})
        with closing(Reader(deployment.connection, topic, progress, is_stored=False)) as reader:
            assert (reader.cursor.offsets, progress.gaps) == ({0: 7}, [])
            assert is_assigned_id(reader.cursor.topic_id)
