"""Learning from a preloaded topic: logitd to its last commit, the peers to their last sample."""

import fcntl
import itertools
import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import lru_cache, partial

import psutil

from logitd.store.connection import key
from tests.benchmarks.bench import Speed, cpu_seconds, peak_megabytes, peer, table
from tests.benchmarks.peers import VW_FLAGS
from tests.benchmarks.shapes import SHAPES, as_json, as_vw, click, floats
from tests.support.waiting import eventually

# librdkafka pauses for a second whenever its queue is full, so this queue never is.
KCAT = (
    "kcat -C -q -o beginning -X queued.min.messages=10000000 -X queued.max.messages.kbytes=2097151"
)


def preload(deployment, topic, messages, partitions=1, config=None, keyed=False):
    deployment.create_topic(topic, partitions)
    producer = deployment.producer(**config or {})
    for number, message in enumerate(messages):
        extras = {"key": f"user-{number}", "headers": {"trace": f"{number:032x}"}} if keyed else {}
        producer.produce(topic, message, **extras)
        if number % 20_000 == 0:
            producer.flush()
    producer.flush()
    os.sync()


def kcat(bench, topic, count):
    return f"{KCAT} -b {bench.servers.kafka} -t {topic} -c {count}".split()


def warm(bench, topic, count):
    """Just before each run, since the system may drop a file from memory within seconds."""
    subprocess.run([*kcat(bench, topic, count), "-f", ""], check=True)


@contextmanager
def holding_the_lease(deployment):
    """Keeps a learner standing by, so that its start-up is over before it begins."""
    deployment.redis.set(key(deployment.model, "lease"), "benchmark")
    yield
    deployment.redis.delete(key(deployment.model, "lease"))


def logitd(bench, topic, count, **settings):
    """From the first commit to the last, with a server following them, as `logitd run` has it."""
    with bench.deployment() as deployment:
        with holding_the_lease(deployment):
            daemon = deployment.start(samples_topic=topic, **settings).ready()
            warm(bench, topic, count)
        processes = [*daemon.family(), bench.redis]

        def moment(after):
            head = eventually(lambda: deployment.commits.after(after, 1), interval=0)[-1].header()
            done = head.progress.samples_learned + sum(head.progress.rejections.values())
            return head.version, done, time.perf_counter(), cpu_seconds(processes)

        last = first = moment(0)
        while last[1] < count:
            last = moment(last[0])
        _, done, seconds, cpu = (b - a for a, b in zip(first, last, strict=True))
        return Speed(done / seconds, cpu / done * 1e6, max(map(peak_megabytes, daemon.family())))


def vowpal_wabbit(bench, topic, count):
    """The time and CPU of a run on one sample are taken off, as start-up."""

    def run(samples):
        fifo = bench.folder / "vw"
        os.mkfifo(fifo)
        command = [sys.executable, "-m", "vowpalwabbit", "-d", fifo, *VW_FLAGS.split()]
        vw = psutil.Popen(command)
        with fifo.open("wb") as pipe:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
            time.sleep(0.5)
            started = time.perf_counter()
            source = psutil.Popen(kcat(bench, topic, samples), stdout=pipe)
        ends, megabytes = [os.wait4(source.pid, 0)], peak_megabytes(vw)
        ends.append(os.wait4(vw.pid, 0))
        seconds = time.perf_counter() - started
        fifo.unlink()
        assert [status for _, status, _ in ends] == [0, 0]
        cpu = sum(usage.ru_utime + usage.ru_stime for *_, usage in ends)
        return seconds, cpu, megabytes

    warm(bench, topic, count)
    (idle_seconds, idle_cpu, _), (seconds, cpu, megabytes) = run(1), run(count)
    return Speed(count / (seconds - idle_seconds), (cpu - idle_cpu) / count * 1e6, megabytes)


def python_reader(bench, name, topic, count):
    warm(bench, topic, count)
    return python_peer(name, bench.servers.kafka, topic, count)


def python_peer(name, *arguments):
    with peer(name, *arguments) as process:
        return Speed(*map(float, process.stdout.readline().split()))


@lru_cache(2)
def encoded(samples, count, encode):
    return [encode(*sample) for sample in samples(count)]


def race(bench, row, name, samples, count, encode=as_json, more_peers=(), **producing):
    with bench.deployment() as deployment:
        ours, theirs = deployment.topic("samples"), f"vw-{deployment.model}"
        preload(deployment, ours, encoded(samples, count, encode), **producing)
        preload(deployment, theirs, encoded(samples, count, as_vw), **producing)
        contestants = {
            "logitd": partial(logitd, bench, ours, count),
            "kcat + VW": partial(vowpal_wabbit, bench, theirs, count),
        }
        for other in more_peers:
            contestants[other] = partial(python_reader, bench, other, ours, count // 20)
        speeds = bench.in_turn(contestants)
    first = speeds["logitd"]
    for who, speed in speeds.items():
        ratios = f"{first.rate / speed.rate:.2f}", f"{speed.cpu / first.cpu:.2f}"
        figures = f"{speed.rate:,.0f}", f"{speed.cpu:.2f}", f"{speed.megabytes:.0f}"
        row(*((name, who, *figures, "", "") if speed is first else ("", who, *figures, *ratios)))


COLUMNS = "", "samples/s", "CPU µs", "MB", "our lead in rate", "in CPU"


def shapes(bench):
    row = table("Learning", "shape", *COLUMNS)
    for name, (samples, count) in SHAPES.items():
        if bench.only in name:
            others = ["river", "plain_poll"] if name == "click" else ["river"]
            race(bench, row, name, samples, bench.scaled(count), more_peers=others)


def as_python_json(features, label):
    return json.dumps({"features": features, "label": label})


def sometimes_bad(features, label, turns=itertools.count()):  # noqa: B008
    return as_json(features, label)[: -1 if next(turns) % 100 == 50 else None]


PRODUCERS = {
    **{
        codec: {"config": {"compression.type": codec}}
        for codec in ("gzip", "snappy", "lz4", "zstd")
    },
    "32 partitions, keys, headers": {"partitions": 32, "keyed": True},
    "16 KiB batches": {"config": {"batch.size": 16_384}},
    "json.dumps spacing": {"encode": as_python_json},
    "17 digits (dense)": {"encode": as_python_json, "samples": partial(floats, width=21, digits=0)},
    "one record a batch": {
        "config": {"batch.num.messages": 1},
        "count": 400_000,
        "more_peers": ["river"],
    },
    "none bad": {},
    "one in 100 bad": {"encode": sometimes_bad},
}


def producers(bench):
    row = table("Click samples, as producers send them", "case", *COLUMNS)
    for name, case in PRODUCERS.items():
        if bench.only in name:
            case = {"samples": click, "count": 1_500_000} | case
            race(bench, row, name, **case | {"count": bench.scaled(case["count"])})
