import json
from concurrent.futures import ThreadPoolExecutor

from kafka import TopicPartition
from kafka.admin import OffsetSpec

from tests.support.samples import columns, make_samples, model_of
from tests.support.waiting import eventually


def replies_of(deployment, count):
    messages = deployment.consume(deployment.topic("predictions"), count)
    return [json.loads(message.value()) for message in messages]


def test_requests_sent_before_any_server_is_up_are_answered(deployment):
    requests = [
        {"id": "r1", "features": {"age": 31}},
        {"id": 2, "instances": [{}, [1.5, 2]]},
        {"id": "r3", "instances": []},
        b'{"id": "r4", "features": {"a": 1, "a": 2}}',
        b"\x00",
        {"id": "r6", "features": {}},
    ]
    deployment.produce("requests", requests, partition=0)
    daemon = deployment.start()
    one, many, none, repeated, garbage, last = replies_of(deployment, 6)

    source = {"model": deployment.model, "version": 0}
    assert one == {"id": "r1", "probability": 0.5, "label": 0, **source}
    assert many == {"id": 2, "probabilities": [0.5, 0.5], "labels": [0, 0], **source}
    assert none == {"id": "r3", "probabilities": [], "labels": [], **source}
    assert repeated == {
        "id": "r4",
        "error": {"code": "repeated_key", "message": "a key occurs twice"},
    }
    assert (garbage["id"], garbage["error"]["code"], last["id"]) == (None, "malformed", "r6")
    assert eventually(lambda: daemon.metric("request_seconds_count") == 6)
    assert (daemon.metric("predictions_total"), daemon.metric("request_errors_total")) == (4, 2)

    assert daemon.stop() == 0
    deployment.produce("requests", [{"id": "r7", "features": {}}], partition=0)
    deployment.start("--role", "serve")
    assert replies_of(deployment, 7)[-1]["id"] == "r7"


def test_springs_headers_route_replies_among_allowed_topics_only(deployment):
    predictions = deployment.topic("predictions")
    deployment.start().ready()
    deployment.create_topic(f"{predictions}.app", partitions=3)

    def ask(topic, partition=0):
        headers = [("kafka_replyTopic", "overridden"), ("kafka_replyTopic", topic)]
        headers += [
            ("kafka_correlationId", b"\x00\xff"),
            ("kafka_replyPartition", partition.to_bytes(4)),
        ]
        deployment.produce("requests", [{"id": topic, "features": {}}], key="k", headers=headers)

    ask(f"{predictions}.app", 2)
    [reply] = deployment.consume(f"{predictions}.app", 1)
    assert (reply.key(), reply.partition()) == (b"k", 2)
    assert reply.headers() == [("kafka_correlationId", b"\x00\xff")]

    ask(deployment.topic("samples"))
    ask(f"{predictions}.missing")
    ask(f"{predictions}.app", 3)
    errors = [reply["error"] for reply in replies_of(deployment, 3)]
    assert {error["code"] for error in errors} == {"bad_route"}
    assert [error["message"].split()[-1] for error in errors] == ["allowed", "exist", "exist"]


def test_a_header_that_is_not_utf8_and_a_new_reply_partition_stop_nothing(deployment):
    predictions = deployment.topic("predictions")
    deployment.start().ready()
    deployment.produce("requests", [{"id": 1, "features": {}}], headers=[(b"\xff", b"")])
    assert replies_of(deployment, 1)[0]["probability"] == 0.5

    deployment.admin.create_partitions({predictions: 2})
    eventually(lambda: len(deployment.admin.describe_topics([predictions])[0]["partitions"]) == 2)
    headers = {"kafka_replyPartition": (1).to_bytes(4)}
    deployment.produce("requests", [{"id": 2, "features": {}}], headers=headers)
    new = TopicPartition(predictions, 1)
    eventually(
        lambda: deployment.admin.list_partition_offsets({new: OffsetSpec.LATEST})[new].offset
    )


def test_min_samples_holds_back_readiness_and_predictions(deployment):
    daemon = deployment.start(min_samples=100, threshold=0.01)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(deployment.client().predict, {"x": -0.5})
        deployment.produce("samples", make_samples(99))
        deployment.learned(99)
        eventually(lambda: daemon.get("/readyz") == (503, "server: waiting for 100 samples\n"))
        assert (daemon.get("/healthz")[0], reply.done()) == (200, False)

        deployment.produce("samples", make_samples(1))
        assert reply.result().version == deployment.learned(100).version
        assert reply.result().label == 1
    daemon.ready()


def test_servers_share_the_requests_and_answer_from_committed_versions(deployment):
    samples = make_samples(3000)
    rows, _ = columns(samples[:3])
    servers = [deployment.start("--role", "serve").ready() for _ in range(2)]
    deployment.start("--role", "learn").ready()
    client, replies = deployment.client(), []
    for start in range(0, len(samples), 100):
        deployment.produce("samples", samples[start : start + 100])
        replies += [client.predict_many(rows) for _ in range(5)]
    deployment.learned(len(samples))
    eventually(lambda: client.predict({}) and all(s.metric("predictions_total") for s in servers))

    learned = {h.version: h.progress.samples_learned for h in deployment.commits.kept()}
    assert len({reply.version for reply in replies}) > 1
    for version, probabilities in {(r.version, tuple(r.probabilities)) for r in replies}:
        model = model_of(samples[: learned[version] if version else 0])
        assert probabilities == tuple(model.predict_proba(rows))
