"""What an operator notices: freshness, restarts, idling and memory."""

import time
from itertools import pairwise
from statistics import median

import numpy as np

from logitd.store.connection import key
from tests.benchmarks.bench import cpu_seconds, peak_megabytes, table, timed
from tests.benchmarks.learning import preload
from tests.benchmarks.shapes import as_json, click
from tests.support.waiting import eventually


def freshness(deployment):
    """Milliseconds from sending a sample, one of five to ten a second, until a reply shows it."""
    client, draw, waits = deployment.client(), np.random.default_rng(0), []
    for number in range(101):
        row = {"probe": f"p{number}"}
        before, started = client.predict_many([row, {}]), time.perf_counter()
        assert before.probabilities[0] == before.probabilities[1]
        client.learn(row, number % 2)
        eventually(lambda: len({*client.predict_many([row, {}]).probabilities}) > 1, interval=0.002)  # noqa: B023
        waits.append(1000 * (time.perf_counter() - started))
        time.sleep(draw.uniform(0, 0.15))
    client.close()
    return waits[1:]


def long_run(bench, deployment, row):
    """The same click samples over and over, each with a fresh id, so that the table fills up."""
    count, pool = bench.scaled(20_000_000), [as_json(*sample) for sample in click(500_000)]
    messages = (
        b'{"features":{"id":"%x",%s' % (number, pool[number % len(pool)][len('{"features":{') :])
        for number in range(count)
    )
    preload(deployment, deployment.topic("samples"), messages, config={"compression.type": "lz4"})
    daemon, marks, most_stored, shown = deployment.start(), {}, 0, []
    while (learned := deployment.progress().samples_learned) < count or not marks.get(count):
        keys = deployment.redis.keys(key(deployment.model, "*"))
        stored = sum(deployment.redis.memory_usage(name, 0) or 0 for name in keys)
        most_stored = max(most_stored, stored)
        for mark in (count // 10, count // 2, count):
            if learned >= mark and mark not in marks:
                marks[mark] = [f"{peak_megabytes(p):.0f}" for p in daemon.family()]
        if learned and (version := daemon.metric("model_version")) not in dict(shown):
            shown.append((version, time.time()))
        time.sleep(0.05)
    for mark, (server, *_, learner) in marks.items():
        row(f"Peak MB of the server and the learner, at {mark:,} samples", f"{server}, {learner}")
    row("Most MB in Redis", f"{most_stored / 2**20:.0f}")
    # A sample that is fetched just after one commit is served once the next has arrived.
    waits = [seen - version / 1000 for (version, _), (_, seen) in pairwise(shown) if version]
    row("Longest wait at full speed, from fetch to replies", f"{max(waits):.2f} s")
    return daemon


def run(bench):
    row = table("Operation", "", "")
    with bench.deployment() as deployment:
        daemon, restarts = long_run(bench, deployment, row), []
        for _ in range(bench.repeats):
            daemon.stop()
            daemon = deployment.start()
            restarts.append(timed(daemon.ready))
        row("From a restart to ready, with that full table", f"{median(restarts):.2f} s")

        time.sleep(3)
        version, cpu = deployment.commits.head().version, cpu_seconds(daemon.family())
        time.sleep(20)
        share = (cpu_seconds(daemon.family()) - cpu) / 20
        row(
            "Idle",
            f"{share:.1%} of a core, {len([*deployment.commits.after(version, 0.01)])} commits",
        )

    with bench.deployment() as deployment:
        deployment.start().ready()
        waits = freshness(deployment)
        row(
            "From a sample to replies, in light traffic",
            f"median {median(waits):.0f} ms, most {max(waits):.0f} ms",
        )
