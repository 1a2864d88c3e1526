"""The lease is kept while the learner makes progress, however slowly, and only then."""

import time

from logitd.api.draft import Draft
from logitd.model.settings import ModelSettings
from logitd.store import lease as lease_module
from logitd.store.lease import LEASE_TTL_SECONDS, Lease
from tests.support.proxy import PASS
from tests.support.waiting import eventually


def test_a_holder_that_stops_making_progress_loses_the_lease(deployment, monkeypatch):
    monkeypatch.setattr(lease_module, "PROGRESS_TIMEOUT_SECONDS", 1)
    holder, standby = (Lease(deployment.redis, deployment.model) for _ in range(2))
    deployment.callback(holder.release)
    deployment.callback(standby.release)
    assert holder.hold()
    end_time = time.monotonic() + 2 * LEASE_TTL_SECONDS
    while time.monotonic() < end_time:
        holder.record_progress()
        assert not standby.hold()
        time.sleep(0.1)
    eventually(standby.hold)
    assert not holder.hold()


def test_a_slow_load_and_a_slow_snapshot_keep_the_lease_and_health(rig):
    rig.produce("samples", [{"features": {"x": 1}, "label": 1}])
    draft = Draft(rig.commits, ModelSettings())
    rows = [{f"x{column}": f"v{row}" for column in range(100)} for row in range(2000)]
    draft.model.learn(rows * 3, [0, 1] * 3000)
    snapshot = draft.commit(None)
    assert snapshot.parts >= 8
    part_delay_seconds = 2 * LEASE_TTL_SECONDS / snapshot.parts

    def delay_each_part(data):
        if b"\r\nHGET\r\n" in data or b"\r\nHSET\r\n" in data:
            time.sleep(part_delay_seconds)
        return PASS

    rig.proxy.judge = delay_each_part
    daemon = rig.start("--role", "learn", stall_seconds=4)
    token = eventually(lambda: rig.redis.get(rig.key("lease")))

    def check_lease_and_get_head():
        assert rig.redis.get(rig.key("lease")) == token
        assert daemon.get("/healthz")[0] == 200
        return rig.commits.head()

    eventually(lambda: check_lease_and_get_head().progress.samples_learned == 1)
    rig.redis.delete(rig.key(f"rows:{snapshot.id}"))
    eventually(lambda: "written back" in check_lease_and_get_head().note)
