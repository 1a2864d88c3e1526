"""What each process costs at a steady rate, and how long it takes to do without one."""

import time
from itertools import cycle, islice

from logitd.store.connection import key
from tests.benchmarks.bench import cpu_seconds, peak_megabytes, table, timed
from tests.benchmarks.learning import preload
from tests.benchmarks.shapes import as_json, click
from tests.support.daemon import Daemon
from tests.support.replicas import Asking, start_servers
from tests.support.waiting import eventually

SECONDS = 20


def costs(bench, deployment, load):
    """Cores and MB of a learner, a server and Redis, and Redis's traffic, while `load` runs."""
    daemons = [deployment.start("--role", role).ready() for role in ("learn", "serve")]
    processes = [*(daemon.family()[0] for daemon in daemons), bench.redis]

    def moment():
        traffic = deployment.redis.info()["total_net_input_bytes"] / 2**20
        cpus = (cpu_seconds([process]) for process in processes)
        return time.perf_counter(), deployment.progress().samples_learned, traffic, *cpus

    first = load(moment)
    seconds, *amounts = (b - a for a, b in zip(first, moment(), strict=True))
    rate, traffic, *cores = (amount / seconds for amount in amounts)
    stored = sum(
        deployment.redis.memory_usage(name, 0) or 0
        for name in deployment.redis.keys(key(deployment.model, "*"))
    )
    megabytes = *map(peak_megabytes, processes[:2]), stored / 2**20
    each = (f"{core:.2f} cores, {size:.0f} MB" for core, size in zip(cores, megabytes, strict=True))
    return f"{rate:,.0f}", *each, f"{traffic:.1f}"


def sizing(bench):
    row = table("Sizing", "samples/s", "learner", "server", "Redis", "MB/s into Redis")
    pool = [as_json(*sample) for sample in click(500_000)]
    with bench.deployment() as deployment:
        preload(deployment, deployment.topic("samples"), pool)

        def steady(moment):
            deployment.learned(len(pool))
            producer, messages, first = deployment.producer(), cycle(pool), moment()
            for tick in range(100 * SECONDS):
                for message in islice(messages, 100):
                    producer.produce(deployment.topic("samples"), message)
                time.sleep(max(first[0] + tick / 100 - time.perf_counter(), 0))
            producer.flush()
            return first

        row(*costs(bench, deployment, steady))
    with bench.deployment() as deployment:
        count = bench.scaled(8_000_000)
        preload(deployment, deployment.topic("samples"), islice(cycle(pool), count))

        def backlog(moment):
            eventually(lambda: deployment.progress().samples_learned)
            version = deployment.commits.tip().version
            eventually(lambda: deployment.commits.after(version, 1), interval=0)
            first = moment()
            deployment.learned(count)
            return first

        row(*costs(bench, deployment, backlog))


def longest_wait(bench, upset):
    with bench.deployment() as deployment:
        deployment.start("--role", "learn").ready()
        servers = start_servers(deployment, 3)
        asking = Asking(deployment, 200_000, rate=10_000)
        time.sleep(3)
        upset(deployment, servers)
        asking.finish()
        return max(asking.waits.values())


def kill_one_and_add_one(deployment, servers):
    servers[0].kill()
    deployment.start("--role", "serve")


def restart_each(deployment, servers):
    for server in servers:
        deployment.start("--role", "serve").ready()
        server.stop()


def takeover(bench, end):
    """From the end of the active learner until the other has committed a sample."""
    with bench.deployment() as deployment:
        active, client = deployment.start("--role", "learn").ready(), deployment.client()
        deployment.produce("samples", [as_json(*sample) for sample in click(100_000)])
        deployment.learned(100_000)
        deployment.start("--role", "learn").ready()
        client.learn({}, 1)
        deployment.learned(100_001)
        end(active)
        client.learn({}, 1)
        return timed(deployment.learned, 100_002)


def failover(bench):
    row = table("Failover", "", f"seconds, the worst of {bench.repeats}")
    cases = {
        "Longest wait for a reply: one of three servers is killed, and another started": (
            longest_wait,
            kill_one_and_add_one,
        ),
        "Longest wait for a reply: all three are restarted in turn": (longest_wait, restart_each),
        "A standby commits after the learner is killed": (takeover, Daemon.kill),
        "A standby commits after the learner has stopped": (takeover, Daemon.stop),
    }
    for name, (measure, upset) in cases.items():
        row(name, f"{max(measure(bench, upset) for _ in range(bench.repeats)):.2f}")


def run(bench):
    for part in (sizing, failover):
        if bench.only in part.__name__:
            part(bench)
