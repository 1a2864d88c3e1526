"""Servers that come and go, and a Redis Cluster that fails over."""

import subprocess
from contextlib import ExitStack

from redis import Redis

from logitd import Model
from logitd.local.process import HOST, free_port
from logitd.local.programs import REDIS
from logitd.local.servers import redis_server
from logitd.store.commits import Commits
from logitd.store.connection import open_redis
from logitd.store.settings import StoreSettings
from tests.support.replicas import Asking, members, start_servers
from tests.support.rig import Server
from tests.support.samples import columns, make_samples, model_of
from tests.support.waiting import eventually


def test_every_request_is_answered_while_replicas_die_join_and_restart(deployment):
    deployment.start("--role", "learn").ready()
    killed, restarted, _ = start_servers(deployment, 3)
    asking = Asking(deployment, 200_000, rate=10_000)
    eventually(lambda: len(asking.waits) > 20_000)
    killed.kill()
    added = deployment.start("--role", "serve")
    eventually(lambda: len(asking.waits) > 130_000)
    assert restarted.stop() == 0
    deployment.start("--role", "serve")
    asking.finish()
    assert len({version for version, _ in asking.probabilities}) > 10
    assert {len(same) for same in asking.probabilities.values()} == {1}
    eventually(lambda: members(deployment) == 3)
    eventually(lambda: added.metric("model_version") == deployment.learned(400).version)


def test_a_copy_in_another_process_follows_commits_and_outlives_redis(rig):
    samples = make_samples(3000)
    rows = columns(samples)[0][:20]
    with Model.follow(rig.settings["redis"], rig.model) as copy:
        assert (copy.version, copy.predict_proba([{}]).tolist()) == (0, [0.5])
        rig.start("--role", "learn", crosses="city*member")
        for count in (1000, 2000, 3000):
            rig.produce("samples", samples[count - 1000 : count])
            version = rig.learned(count).version
            eventually(lambda: copy.version == version and not copy.problem)  # noqa: B023
            expected = model_of(samples[:count], crosses=["city*member"])
            if count == 2000:
                rig.store.close()
                eventually(lambda: copy.problem)
                assert copy.explain(rows[0]) == expected.explain(rows[0])
                rig.store.start()
            assert copy.predict_proba(rows).tolist() == expected.predict_proba(rows).tolist()


def test_a_cluster_fails_over(rig, tmp_path):
    options = {
        "cluster-enabled": "yes",
        "cluster-node-timeout": 1500,
        "repl-diskless-sync-delay": 0,
    }
    nodes = [
        Server(redis_server, tmp_path / f"node-{n}", options | {"cluster-port": free_port()})
        for n in range(6)
    ]
    url = rig.settings["redis"] = f"redis+cluster://{','.join(node.address for node in nodes)}"
    early = rig.start()
    rig.complains_of("Redis")
    with ExitStack() as stack:
        addresses = [stack.enter_context(node.start()).address for node in nodes]
        create = "--cluster", "create", *addresses, "--cluster-replicas", "1", "--cluster-yes"
        subprocess.run([REDIS.path().with_name("redis-cli"), *create], check=True)
        early.ready()
        cluster = stack.enter_context(open_redis(StoreSettings(redis=url)))
        rig.commits = Commits(cluster, rig.model)
        rig.begin(daemons=0)

        port = cluster.get_node_from_key(rig.key("log")).port
        with Redis(HOST, port, protocol=2) as master:
            eventually(lambda: master.wait(1, 1000) and master.info()["slave0"]["offset"])
        next(node for node in nodes if node.port == port).kill()
        rig.complains_of("Redis")
        rig.recovered()
        rig.load.verify()
        assert rig.json_of("status")["samples_learned"] == rig.load.samples
        assert rig.command("doctor").returncode == 0
