import gzip
import json
import subprocess

import pytest
from kafka import TopicPartition

from tests.support.samples import columns, make_samples, model_of, state_of
from tests.support.tools import require_tool
from tests.support.waiting import eventually


@pytest.mark.parametrize("rule", ["auto", "decaying"])
def test_the_daemon_learns_what_model_does_and_resumes_after_sigterm(deployment, rule):
    samples = make_samples(6000)
    deployment.produce("samples", samples[:2500])
    daemon = deployment.start(rule=rule).ready()
    deployment.learned(2500)
    family = daemon.family()
    assert daemon.stop() == 0
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in family))

    deployment.produce("samples", samples[2500:])
    deployment.start("--role", "learn", rule=rule)
    deployment.learned(6000)
    assert state_of(deployment.stored_model()) == state_of(model_of(samples, rule=rule))

    group, place = (
        f"logitd.{deployment.model}.learner",
        TopicPartition(deployment.topic("samples"), 0),
    )
    eventually(lambda: deployment.admin.list_group_offsets(group)[group][place].offset == 6000)


def test_adult_from_kcat_gives_the_replies_of_model(deployment, data):
    text = gzip.decompress((data / "streams/adult.jsonl.gz").read_bytes())
    samples = [json.loads(line) for line in text.splitlines()]
    deployment.start().ready()
    kcat = [require_tool("kcat"), "-P", "-b", deployment.kafka, "-t", deployment.topic("samples")]
    subprocess.run([*kcat, "-X", "enable.idempotence=true"], input=text, check=True)
    version = deployment.learned(len(samples)).version

    client, (rows, _) = deployment.client(), columns(samples)
    eventually(lambda: client.predict({}).version == version)
    replies = [
        client.predict_many(rows[start : start + 1000]) for start in range(0, len(rows), 1000)
    ]
    served = [probability for reply in replies for probability in reply.probabilities]
    assert served == model_of(samples).predict_proba(rows).tolist()


def test_all_partitions_are_learned_and_added_ones_too(deployment):
    topic = deployment.topic("samples")
    deployment.create_topic(topic, partitions=4)
    deployment.start("--role", "learn").ready()
    for partition in range(4):
        deployment.produce("samples", make_samples(500), partition=partition)
    deployment.learned(2000)

    deployment.admin.create_partitions({topic: 5})
    eventually(lambda: len(deployment.admin.describe_topics([topic])[0]["partitions"]) == 5)
    deployment.produce("samples", make_samples(500), partition=4)
    assert deployment.learned(2500).progress.cursors[topic].offsets == dict.fromkeys(range(5), 500)


def test_rejected_messages_are_published_unchanged_and_spare_their_neighbours(deployment):
    large = b'{"features": "' + b"x" * 1_500_000 + b'", "label": 1}'
    bad = {
        b"\xff\xfe": "malformed",
        None: "empty",
        b"[]": "not_an_object",
        b'{"features": {"x": 1}}': "unlabelled",
        b'{"features": {"x": NaN}, "label": 1}': "not_finite",
        large: "bad_features",
    }
    samples = make_samples(len(bad))
    deployment.create_topic(deployment.topic("samples"), **{"max.message.bytes": "3000000"})
    mixed = [message for pair in zip(bad, samples, strict=True) for message in pair]
    deployment.produce(
        "samples", mixed, {"message.max.bytes": 3e6}, key="k", headers={"from": "me"}
    )
    daemon = deployment.start("--role", "learn")
    progress = deployment.learned(len(samples)).progress

    assert progress.rejections == dict.fromkeys(bad.values(), 1)
    assert state_of(deployment.stored_model()) == state_of(model_of(samples))
    assert eventually(lambda: daemon.metric("samples_rejected_total", reason="unlabelled")) == 1
    *whole, cut = deployment.consume(deployment.topic("rejected"), len(bad))
    for number, (message, (value, reason)) in enumerate(zip(whole, bad.items(), strict=False)):
        headers = {name: content.decode() for name, content in message.headers()}
        assert (message.key(), message.value()) == (b"k", value)
        assert headers.pop("detail")
        assert headers == {
            "from": "me",
            "reason": reason,
            "topic": deployment.topic("samples"),
            "partition": "0",
            "offset": str(2 * number),
        }
    assert (cut.value(), dict(cut.headers())["truncated"]) == (large[:1_000_000], b"true")


def test_a_standby_takes_over(deployment):
    samples = make_samples(2000)
    first = deployment.start("--role", "learn").ready()
    standby = deployment.start("--role", "learn").ready()
    deployment.produce("samples", samples[:1000])
    deployment.learned(1000)
    assert (first.metric("learner_active"), standby.metric("learner_active")) == (1, 0)

    first.kill()
    deployment.produce("samples", samples[1000:])
    deployment.learned(2000)
    assert eventually(lambda: standby.metric("samples_learned_total") == 1000)
    assert state_of(deployment.stored_model()) == state_of(model_of(samples))


def test_other_settings_or_a_missing_topic_end_the_daemon_with_status_2(deployment):
    deployment.produce("samples", make_samples(10))
    daemon = deployment.start("--role", "learn")
    deployment.learned(10)
    daemon.stop()
    for settings, cause in [
        ({"rule": "constant"}, "rule is 'constant' but was 'auto'"),
        ({"samples_topic": "nowhere"}, "the samples topic 'nowhere' does not exist"),
        ({"requests_topic": "nowhere"}, "the requests topic 'nowhere' does not exist"),
    ]:
        daemon = deployment.start(**settings)
        assert daemon.process.wait(120) == 2
        assert cause in daemon.log
        assert "Traceback" not in daemon.log
