"""Answering a preloaded topic of requests."""

import time
from functools import partial
from itertools import islice

from kafka import TopicPartition
from kafka.admin import OffsetSpec
from msgspec.json import encode

from tests.benchmarks.bench import Speed, cpu_seconds, peak_megabytes, table
from tests.benchmarks.learning import preload, python_peer
from tests.benchmarks.shapes import as_json, click
from tests.support.waiting import eventually


def teach(deployment):
    """Commits a model of 100,000 click samples, as many as the peer learns."""
    preload(deployment, deployment.topic("samples"), (as_json(*s) for s in click(100_000)))
    learner = deployment.start("--role", "learn")
    deployment.learned(100_000)
    learner.stop()


def requests(count, size):
    rows = (features for features, _ in click(count * size))
    for number in range(count):
        body = {"features": next(rows)} if size == 1 else {"instances": list(islice(rows, size))}
        yield encode({"id": f"r{number}"} | body)


def logitd(bench, topic, count):
    """From the first replies that Kafka holds to the last."""
    with bench.deployment() as deployment:
        teach(deployment)
        deployment.create_topic(deployment.topic("predictions"))
        place = TopicPartition(deployment.topic("predictions"), 0)
        daemon = deployment.start("--role", "serve", requests_topic=topic)

        def moment():
            replies = deployment.admin.list_partition_offsets({place: OffsetSpec.LATEST})[place]
            return replies.offset, time.perf_counter(), cpu_seconds(daemon.family())

        first = eventually(lambda: (now := moment())[0] and now)
        last = eventually(lambda: (now := moment())[0] >= count and now)
        done, seconds, cpu = (b - a for a, b in zip(first, last, strict=True))
        return Speed(done / seconds, cpu / done * 1e6, peak_megabytes(daemon.process))


def run(bench):
    row = table("Serving", "rows a request", "", "predictions/s", "CPU µs", "MB", "our lead")
    for size, count in ((1, bench.scaled(400_000)), (100, bench.scaled(20_000))):
        with bench.deployment() as deployment:
            topic, replies = deployment.topic("requests"), deployment.topic("predictions")
            preload(deployment, topic, requests(count, size))
            deployment.create_topic(replies)
            theirs = deployment.kafka, topic, replies, count if size == 1 else count // 5
            speeds = bench.in_turn(
                {
                    "logitd": partial(logitd, bench, topic, count),
                    "confluent-kafka + VW": partial(python_peer, "vw_server", *theirs),
                }
            )
        for who, (rate, cpu, megabytes) in speeds.items():
            lead = "" if who == "logitd" else f"{speeds['logitd'].rate / rate:.2f}"
            row(size, who, f"{rate * size:,.0f}", f"{cpu / size:.2f}", f"{megabytes:.0f}", lead)
