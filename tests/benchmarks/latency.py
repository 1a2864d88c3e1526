"""Round trips at a steady 1,000 requests a second, each timed from when it was due to be sent."""

import gc
import threading
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

import numpy as np

from logitd_client.cluster import ensure_topics
from tests.benchmarks.bench import peer, table
from tests.benchmarks.learning import holding_the_lease, preload
from tests.benchmarks.peers import consumer_of, producer_of
from tests.benchmarks.serving import requests, teach
from tests.benchmarks.shapes import as_json, click

RATE, WARM_UP = 1000, 3000


class Latency(NamedTuple):
    median: float
    p99: float


def round_trips(deployment, count, after_warm_up=lambda: None):
    """When each request was due, as a Unix time, and how many milliseconds its reply took."""
    messages, arrivals = list(requests(WARM_UP + count, 1)), np.full(WARM_UP + count, np.nan)
    producer = producer_of(deployment.kafka, linger_ms=0)
    due = time.time() + 1 + np.arange(len(messages)) / RATE

    def send():
        for number, (message, when) in enumerate(zip(messages, due.tolist(), strict=True)):
            if number == WARM_UP:
                after_warm_up()
            time.sleep(max(when - time.time(), 0))
            producer.produce(deployment.topic("requests"), message, str(number))
        producer.flush()

    gc.freeze()
    with closing(consumer_of(deployment.kafka, deployment.topic("predictions"))) as consumer:
        threading.Thread(target=send).start()
        for _ in messages:
            number = int(consumer.poll(60).key())
            arrivals[number] = time.time()
    return due[WARM_UP:], 1000 * (arrivals - due)[WARM_UP:]


def summary(milliseconds):
    return Latency(*np.percentile(milliseconds, [50, 99]))


def run(bench):
    count = bench.scaled(10_000)

    def echo(name="echo", count=count):
        with bench.deployment() as deployment:
            ensure_topics(deployment.connection, ["requests", "predictions"])
            with peer(name, deployment.kafka, *map(deployment.topic, ("requests", "predictions"))):
                return summary(round_trips(deployment, count)[1])

    def quiet():
        with bench.deployment() as deployment:
            teach(deployment)
            deployment.start().ready()
            return summary(round_trips(deployment, count)[1])

    def busy():
        """Only the requests that were due before the learner's last commit count."""
        with bench.deployment() as deployment, ExitStack() as lease:
            lease.enter_context(holding_the_lease(deployment))
            deployment.start(samples_topic=backlog).ready()
            due, milliseconds = round_trips(deployment, count, lease.close)
            return summary(milliseconds[due < deployment.commits.head().version / 1000])

    with bench.deployment() as source:
        backlog = source.topic("samples")
        preload(source, backlog, (as_json(*sample) for sample in click(bench.scaled(5_000_000))))
        echo(count=30_000)  # until then, the broker's compiler competes for the cores
        results = bench.in_turn(
            {
                "echo loop": echo,
                "echo loop on kafka-python": partial(echo, "plain_echo"),
                "logitd": quiet,
                "logitd, learning at full speed": busy,
            }
        )
    row = table("Round trip", "", "median ms", "p99 ms", "median over echo's", "p99 over echo's")
    for name, latency in results.items():
        ratios = np.divide(latency, results["echo loop"])
        row(name, *(f"{figure:.2f}" for figure in (*latency, *ratios)))
