import random
import time
from contextlib import ExitStack

import pytest
from redis import Redis

from logitd.local.process import HOST, Process, free_port
from logitd.local.programs import REDIS
from logitd.local.servers import redis_server
from logitd.store.commits import Commits
from tests.support.faults import REDIS_FAULTS
from tests.support.rig import Server
from tests.support.samples import make_samples, model_of, state_of
from tests.support.waiting import eventually

SAMPLES = make_samples(3000)


@pytest.mark.parametrize("fault", REDIS_FAULTS)
def test_under_load(rig, fault):
    fault(rig.begin(), random.Random(0))
    rig.recovered()
    rig.load.verify()
    [daemon] = rig.daemons
    eventually(lambda: daemon.metric("model_version") == rig.commits.head().version)
    assert daemon.metric("samples_learned_total") == rig.load.samples


def test_the_learners_memory_is_bounded_while_redis_is_down(rig):
    [daemon] = rig.begin().daemons
    rig.store.kill()
    rig.complains_of("Redis")
    before = daemon.learner().memory_info().rss
    rig.produce("samples", [b'{"features": {}, "label": 1}'.ljust(100_000)] * 2000)
    time.sleep(2)
    assert daemon.learner().memory_info().rss < before + 50 * 2**20
    rig.store.start()
    rig.load.verify(more_samples=2000)


def test_redis_is_emptied_under_an_idle_learner_and_its_standby(rig):
    """The samples are gone from Kafka too, so only the learner's memory has the model."""
    daemons = [rig.start().ready() for _ in range(2)]
    rig.produce("samples", SAMPLES)
    rig.learned(3000)
    rig.expire_samples(3000)
    rig.redis.flushall()
    assert "written back" in rig.learned(3000).note
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES))
    assert eventually(lambda: sum(daemon.ready().metric("repairs_total") for daemon in daemons))


def test_an_idle_learner_finds_damage(rig):
    rig.start("--role", "learn")
    rig.produce("samples", SAMPLES)
    head = rig.learned(3000)
    part = bytearray(rig.redis.hget(rig.key(f"rows:{head.id}"), "0"))
    part[100] ^= 1
    rig.redis.hset(rig.key(f"rows:{head.id}"), "0", bytes(part))
    eventually(lambda: "checksum" in rig.commits.head().note)
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES))


@pytest.mark.parametrize("lost", ["newest rows", "log"])
def test_a_starting_learner_falls_back(rig, lost):
    daemon = rig.start()
    for count in (1000, 2000):
        rig.produce("samples", SAMPLES[count - 1000 : count])
        head = rig.learned(count)
    daemon.stop()
    rig.redis.delete(rig.key("log" if lost == "log" else f"rows:{head.id}"))
    rig.produce("samples", SAMPLES[2000:])
    daemon = rig.start()
    head = rig.learned(3000)
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES))
    eventually(lambda: daemon.metric("model_version") == head.version)
    assert "fell back to version" in daemon.log


@pytest.mark.parametrize("lost", ["*", "rows:*"])
def test_a_starting_learner_refuses_a_lost_model(rig, lost):
    rig.produce("samples", SAMPLES)
    daemon = rig.start("--role", "learn")
    rig.learned(3000)
    eventually(lambda: rig.mirrored() == 3000)
    daemon.stop()
    rig.redis.delete(*rig.redis.keys(rig.key(lost)))

    server, refusing = rig.start("--role", "serve"), rig.start("--role", "learn")
    assert refusing.process.wait(120) == 1
    assert "--start-afresh" in refusing.log
    eventually(lambda: "version" in server.get("/readyz")[1])
    assert "--start-afresh" in rig.command("doctor").stdout

    rig.start("--role", "learn", "--start-afresh")
    assert rig.client().predict({}).label in (0, 1)
    eventually(lambda: server.metric("model_version") == rig.learned(3000).version)
    assert state_of(rig.stored_model()) == state_of(model_of(SAMPLES))


def test_a_sentinel_failover(rig, tmp_path):
    port, config = free_port(), tmp_path / "sentinel.conf"
    config.write_text(
        f"port {port}\nbind {HOST}\ndir {tmp_path}\nrequirepass watchword\n"
        f"sentinel monitor main {HOST} {rig.store.port} 1\n"
        "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n"
    )
    rig.redis.config_set("repl-diskless-sync-delay", 0)
    with ExitStack() as stack:
        replica = stack.enter_context(Server(redis_server, tmp_path / "replica").start())
        second = stack.enter_context(Redis(HOST, replica.port, protocol=2))
        second.replicaof(HOST, rig.store.port)
        eventually(lambda: second.info()["master_link_status"] == "up")
        command = [REDIS.path(), config, "--sentinel"]
        sentinel = stack.enter_context(Process("Sentinel", command, tmp_path / "sentinel.log"))
        sentinel.wait_for("+slave")
        rig.settings["redis"] = f"redis+sentinel://{HOST}:{free_port()},{HOST}:{port}/main"
        rig.settings["sentinel_password"] = "watchword"
        rig.begin()

        rig.store.kill()
        rig.commits = Commits(second, rig.model)
        sentinel.wait_for("+switch-master")
        rig.recovered()
        rig.load.verify()
        assert rig.json_of("status")["samples_learned"] == rig.load.samples
