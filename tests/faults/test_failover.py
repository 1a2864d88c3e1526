"""Redis fails over behind one address, and connections to the old primary stay open."""

import socket

from redis import Redis

from logitd import Model
from logitd.local.process import HOST
from logitd.local.servers import redis_server
from logitd.store.commits import Commits
from tests.support.rig import Server
from tests.support.waiting import eventually


def test_the_learner_and_followers_reconnect_to_the_new_primary(rig, tmp_path):
    rig.redis.config_set("repl-diskless-sync-delay", 0)
    replica = rig.enter_context(Server(redis_server, tmp_path / "replica").start())
    new_primary = rig.enter_context(Redis(HOST, replica.port, protocol=2))
    new_primary.replicaof(HOST, rig.store.port)
    eventually(lambda: new_primary.info()["master_link_status"] == "up")
    [daemon] = rig.begin().daemons
    followed_model = rig.enter_context(Model.follow(rig.settings["redis"], rig.model))

    # The old primary replicates nothing, so its readers get stale data and no error.
    silent_primary = rig.enter_context(socket.create_server((HOST, 0)))
    rig.redis.replicaof(*silent_primary.getsockname())
    new_primary.replicaof("NO", "ONE")
    rig.complains_of("Redis")
    failure_count = daemon.metric("setbacks_total", loop="learner")
    # Meanwhile the followers reconnect, and the address still leads to the old primary.
    eventually(lambda: daemon.metric("setbacks_total", loop="learner") >= failure_count + 3)
    rig.proxy.target_port = replica.port

    rig.commits = Commits(new_primary, rig.model)
    rig.recovered()
    rig.load.verify()
    eventually(lambda: daemon.metric("model_version") == rig.commits.head().version)
    eventually(lambda: followed_model.version == rig.commits.head().version)
    assert rig.redis.role()[0] == b"slave"
