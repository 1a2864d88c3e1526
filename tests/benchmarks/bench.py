"""What the benchmarks share: servers, turns, measurements and tables."""

import subprocess
import sys
import time
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from logitd.local.servers import Servers
from tests.support.deployment import Deployment


class Speed(NamedTuple):
    rate: float  # a second
    cpu: float  # microseconds for each
    megabytes: float  # the peak of the largest process


@dataclass(frozen=True)
class Bench:
    servers: Servers
    folder: Path
    repeats: int
    scale: float
    only: str

    @property
    def redis(self):
        return psutil.Process(self.servers.processes[1].pid)

    def scaled(self, count):
        return int(count * self.scale)

    @contextmanager
    def deployment(self):
        """A new model, whose topics and keys are deleted afterwards."""
        name = f"bench-{uuid.uuid4().hex[:8]}"
        with Deployment(self.servers.kafka, self.servers.redis, name, self.folder) as deployment:
            yield deployment
            deployment.stop_daemons()
            topics = [topic for topic in deployment.admin.list_topics() if name in topic]
            if topics:
                deployment.admin.delete_topics(topics)
            for key in deployment.redis.keys(f"*{name}*"):
                deployment.redis.unlink(key)

    def in_turn(self, contestants):
        """Runs each contestant once, `repeats` times over; returns the medians of their figures."""
        rounds = [[run() for run in contestants.values()] for _ in range(self.repeats)]
        return {
            name: type(runs[0])(*map(median, zip(*runs, strict=True)))
            for name, runs in zip(contestants, zip(*rounds, strict=True), strict=True)
        }


@contextmanager
def peer(name, *arguments):
    """A function of peers.py, in a process of its own."""
    command = [sys.executable, "-m", "tests.benchmarks.peers", name, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def peak_megabytes(process):
    with suppress(OSError):
        for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM"):
                return int(line.split()[1]) / 1024
    return float("nan")


def timed(function, *arguments, **options):
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


def table(title, *columns):
    """Starts a Markdown table; returns the function that prints a row."""

    def row(*cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
    return row
