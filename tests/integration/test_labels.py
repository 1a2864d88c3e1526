"""Requests that are learned once their labels come, and the quality of what was served."""

import gzip
import json
import random
import threading
from contextlib import closing

import numpy as np
import pytest
from sklearn.metrics import log_loss

from logitd_client import ReplyError
from logitd_client.cluster import ensure_topics
from tests.support.waiting import eventually


def test_the_client_labels_its_requests(deployment):
    daemon, client = deployment.start(label_window="4s").ready(), deployment.client()
    first = client.predict({"a": "first"})
    client.predict({"a": "numbered"}, id=0)
    client.predict({"a": "private"}, id="private", join=False)
    assert client.predict_many([{"a": "x"}, {"a": "y"}, {"a": "z"}], ids=["x", None, "z"]).ids == [
        "x",
        None,
        "z",
    ]
    for name in (first.id, 0, "private", "z"):
        client.label(name, 1)
    client.learn({"a": "sample"}, 1)
    with pytest.raises(ReplyError, match="one id for each"):
        client.predict_many([{}], ids=[1, 2])
    deployment.command("predict", '{"a": "command"}', check=True)

    eventually(lambda: daemon.metric("join_labels_total", outcome="orphaned") == 1)
    eventually(lambda: daemon.metric("join_events_total", outcome="expired") == 1)
    assert deployment.json_of("status")["join"] == {
        "events": {"labelled": 3, "expired": 1},
        "labels": {"on_time": 3, "orphaned": 1},
        "replies_scored": 3,
        "replies_mistaken": 3,
    }
    names = "first", "numbered", "z", "sample", "private", "x", "y"
    whys = client.predict_many([{"a": name} for name in names], explain=True).explanations
    assert [len(why.contributions) for why in whys] == [1, 1, 1, 1, 0, 0, 0]


def test_flights_with_late_labels_and_sigkills(deployment, data):
    with gzip.open(data / "streams/flights.jsonl.gz") as file:
        samples = [json.loads(line) for line in file]
    ensure_topics(deployment.connection, ["requests", "labels"])
    settings, lag, parts = {"label_window": "1h", "window": 1_000_000}, 2000, 6
    draw, step = random.Random(0), len(samples) // parts

    def send(numbers):
        producer = deployment.producer()
        for n in numbers:
            if n < len(samples):
                request = {"id": f"r{n}", "features": samples[n]["features"]}
                producer.produce(deployment.topic("requests"), json.dumps(request), str(n))
            if n >= lag:
                label = {"id": f"r{n - lag}", "label": samples[n - lag]["label"]}
                producer.produce(deployment.topic("labels"), json.dumps(label))
        assert producer.flush(120) == 0

    daemon = deployment.start(**settings)
    for part in range(parts - 1):
        sender = threading.Thread(target=send, args=[range(part * step, (part + 1) * step)])
        sender.start()
        goal = part * step + draw.randrange(1, step // 2)
        eventually(lambda: deployment.progress().samples_learned >= goal, interval=0.005)  # noqa: B023
        daemon.kill()
        sender.join()
        daemon = deployment.start(**settings)
    send(range((parts - 1) * step, len(samples) + lag))

    deployment.learned(len(samples))
    eventually(lambda: deployment.progress().join.replies_scored >= len(samples))
    join, firsts = deployment.progress().join, {}
    with closing(deployment.consumer(deployment.topic("predictions"))) as consumer:
        while len(firsts) < len(samples):
            for reply in (json.loads(message.value()) for message in consumer.consume(10_000, 0.1)):
                firsts.setdefault(int(reply["id"][1:]), reply)
    labels = np.array([samples[n]["label"] for n in firsts])
    wrong = labels != [reply["label"] for reply in firsts.values()]
    assert join.events == {"labelled": len(samples)}
    assert sum(join.labels.values()) == join.replies_scored == len(samples)
    assert join.replies_mistaken == wrong.sum()

    eventually(
        lambda: daemon.metric("served_scored_total") == daemon.metric("served_window_samples") > 0
    )
    last = slice(-int(daemon.metric("served_window_samples")), None)
    probabilities = [reply["probability"] for reply in firsts.values()]
    assert daemon.metric("served_error_rate") == pytest.approx(wrong[last].mean())
    assert daemon.metric("served_log_loss") == pytest.approx(
        log_loss(labels[last], probabilities[last])
    )
