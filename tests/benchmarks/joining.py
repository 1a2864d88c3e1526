"""Joining a history of click events, 100,000 a second, with the clicks on 2% of them."""

import time

import numpy as np
from msgspec.json import encode

from tests.benchmarks.bench import Speed, cpu_seconds, peak_megabytes, table
from tests.benchmarks.learning import holding_the_lease
from tests.benchmarks.shapes import click
from tests.support.waiting import eventually

RATE, CLICK_SHARE, POOL = 100_000, 0.02, 200_000
START = time.time() - 86400
CLICKS = {"implied_negatives": True, "labels_are_positive": True}


def produce(deployment, topic, timed_messages, partitions):
    deployment.create_topic(topic, partitions)
    producer = deployment.producer(**{"compression.type": "lz4", "linger.ms": 50})
    for number, (seconds, message) in enumerate(timed_messages):
        stamp, partition = int(1000 * (START + seconds)), number // 1000 % partitions
        producer.produce(topic, message, partition=partition, timestamp=stamp)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


def fill(source, kind, count, window):
    """Returns the settings that join what it has put in the topics."""
    draw, rows = np.random.default_rng(0), [encode(features) for features, _ in click(POOL)]
    clicked = np.flatnonzero(draw.random(count) < CLICK_SHARE)
    times = clicked / RATE + draw.uniform(0, 0.9 * window, len(clicked))
    clicks = sorted(zip(times.tolist(), (b'{"id":"%x"}' % n for n in clicked), strict=True))
    produce(source, source.topic("labels"), clicks, 2)
    settings = CLICKS | {"label_window": f"{window}s", "labels_topic": source.topic("labels")}

    def each(form, content):
        return ((n / RATE, form % (n, content(n))) for n in range(count))

    if kind == "events":
        produce(
            source,
            topic := f"events-{source.model}",
            each(b'{"id":"%x",%s', lambda n: rows[n % POOL][1:]),
            6,
        )
        return settings | {"events_topic": topic, "features_field": "."}
    reply = b'{"id":"%x","probability":%f,"label":0,"model":"default","version":1798909554863}'
    produce(
        source,
        source.topic("requests"),
        each(b'{"id":"%x","features":%s}', lambda n: rows[n % POOL]),
        6,
    )
    produce(source, source.topic("predictions"), each(reply, lambda n: n % 97 / 1000), 1)
    return settings | {f"{name}_topic": source.topic(name) for name in ("requests", "predictions")}


def join(bench, settings, count):
    """From the first commit that has learned an event to the one that has learned `count`."""
    with bench.deployment() as deployment:
        with holding_the_lease(deployment):
            daemon = deployment.start("--role", "learn", **settings).ready()

        def moment(least):
            progress = deployment.progress()
            done = progress.samples_learned
            if progress.join and "events_topic" not in settings:
                done = min(done, progress.join.replies_scored)
            if done >= least:
                return done, time.perf_counter(), cpu_seconds([*daemon.family(), bench.redis])
            return None

        first, last = (eventually(lambda n=n: moment(n), 600, 0.02) for n in (1, count))
        done, seconds, cpu = (b - a for a, b in zip(first, last, strict=True))
        return Speed(done / seconds, cpu / done * 1e6, peak_megabytes(daemon.process))


def run(bench):
    row = table("Joining", "events", "waiting", "events/s", "CPU µs", "MB")
    cases = [
        ("events", 500_000, 4_000_000),
        ("events", 20_000_000, 4_000_000),
        ("requests", 500_000, 2_000_000),
    ]
    for kind, *sizes in (case for case in cases if bench.only in f"{case[0]} {case[1]}"):
        waiting, count = map(bench.scaled, sizes)
        with bench.deployment() as source:
            settings = fill(source, kind, waiting + count, max(waiting // RATE, 1))
            [speed] = bench.in_turn({kind: lambda: join(bench, settings, count)}).values()  # noqa: B023
        row(
            kind, f"{waiting:,}", f"{speed.rate:,.0f}", f"{speed.cpu:.2f}", f"{speed.megabytes:.0f}"
        )
