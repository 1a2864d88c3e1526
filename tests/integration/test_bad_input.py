"""Any bytes on any topic, in any number."""

import json
import random
import re
from collections import Counter
from pathlib import Path

from logitd.wire.requests import ERROR_CODES
from tests.support.samples import make_samples, model_of, state_of
from tests.support.waiting import eventually

SAMPLES = make_samples(300)
HUGE_BATCHES = {"compression.type": "zstd", "message.max.bytes": 10**8, "batch.size": 10**8}


def garbage(count):
    draw = random.Random(0)
    return [b"\x1b[2J\n" + draw.randbytes(draw.randrange(40)) for _ in range(count)]


def most_megabytes(daemon):
    statuses = (f"/proc/{process.pid}/status" for process in daemon.family())
    peaks = (re.search(r"VmHWM:\s*(\d+)", Path(status).read_text())[1] for status in statuses)
    return max(map(int, peaks)) / 1024


def test_a_flood_neither_floods_the_log_nor_stalls_learning(deployment):
    daemon, bad = deployment.start().ready(), garbage(1000)
    deployment.produce("samples", [message for sample in SAMPLES for message in (*bad, sample)])
    deployment.produce("requests", [*bad * 20, {"id": "last", "features": {}}], partition=0)
    deployment.produce("labels", bad)

    assert deployment.learned(300).progress.rejections == {"malformed": 300_000}
    assert state_of(deployment.stored_model()) == state_of(model_of(SAMPLES))
    *errors, last = (
        json.loads(m.value()) for m in deployment.consume(deployment.topic("predictions"), 20_001)
    )
    assert {reply["error"]["code"] for reply in errors} <= {*ERROR_CODES}
    assert (last["id"], "probability" in last) == ("last", True)
    assert len(daemon.log.splitlines()) < 30
    assert "\x1b" not in daemon.log


def test_what_is_past_the_limits_is_refused_within_bounded_memory(deployment):
    """Kafka holds all of this in a few megabytes, so one fetch brings it."""
    for kind in ("samples", "requests"):
        deployment.create_topic(deployment.topic(kind))
    numbers = b"[" + b"1," * 4_000_000 + b"1]"
    for kind, envelope in [
        ("samples", b'{"label":1,"features":%s}'),
        ("requests", b'{"instances":%s}'),
    ]:
        deployment.produce(kind, [b" " * 70 * 2**20], HUGE_BATCHES)
        for _ in range(12):
            deployment.produce(kind, [b" " * 60 * 2**20], HUGE_BATCHES)
        deployment.produce(kind, [envelope % numbers, envelope % (b"[" * 10**6)], HUGE_BATCHES)
    deployment.produce("samples", SAMPLES)
    daemon = deployment.start().ready()

    reasons = {"unreadable_batch": 1, "too_large": 12, "too_deep": 1}
    assert deployment.learned(300).progress.rejections == reasons | {"too_many_features": 1}
    replies = deployment.consume(deployment.topic("predictions"), 15)
    codes = Counter(json.loads(reply.value())["error"]["code"] for reply in replies)
    assert codes == reasons | {"too_many_instances": 1}
    assert most_megabytes(daemon) < 1000


def test_topics_that_take_only_small_messages(deployment):
    for kind in ("rejected", "predictions"):
        deployment.create_topic(deployment.topic(kind), **{"max.message.bytes": "2000"})
    deployment.start()
    deployment.produce("samples", [*[b"short"] * 100, b"long" * 10_000, *SAMPLES])
    requests = [{"id": number, "features": {}} for number in range(100)]
    deployment.produce("requests", [{"id": "many", "instances": [{}] * 1000}, *requests])
    deployment.produce("requests", [{"id": "keyed", "features": {}}], key="k" * 5000)

    assert deployment.learned(300).progress.rejections == {"malformed": 101}
    rejected = deployment.consume(deployment.topic("rejected"), 101)
    [cut] = [message for message in rejected if message.value() != b"short"]
    assert (b"long" * 10_000).startswith(cut.value())
    assert dict(cut.headers()).items() >= {"truncated": b"true", "offset": b"100"}.items()
    replies = deployment.replies_to(["many", "keyed", *range(100)])
    errors = {name: reply["error"]["code"] for name, reply in replies.items() if "error" in reply}
    assert errors == {"many": "undeliverable", "keyed": "undeliverable"}


def test_a_client_passes_over_what_others_write_among_the_replies(deployment):
    deployment.start()
    client = deployment.client()
    assert client.predict({}).probability == 0.5
    deployment.produce("predictions", garbage(3), headers=[(b"\xff", b"")])
    deployment.produce("predictions", [None, *garbage(3)], headers=[("kafka_correlationId", None)])
    assert client.predict({}).probability == 0.5


def test_a_reply_topic_that_is_deleted_stalls_nothing(deployment):
    topic = f"{deployment.topic('predictions')}.gone"
    deployment.create_topic(topic)
    deployment.start().ready()
    headers = {"kafka_replyTopic": topic}
    deployment.produce("requests", [{"id": 1, "features": {}}], headers=headers)
    deployment.consume(topic, 1)
    deployment.admin.delete_topics([topic])
    eventually(lambda: topic not in deployment.admin.list_topics())
    deployment.produce("requests", [{"id": 2, "features": {}}], headers=headers)
    assert "error" in deployment.replies_to([2])[2]
    assert deployment.daemons[0].metric("setbacks_total") == 0
