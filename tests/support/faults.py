"""Faults that a running model must come through by itself. The tests and the soak share them."""

import signal
import threading
import time

from logitd.errors import DamagedStateError
from tests.support.proxy import DROP_REPLY, DROP_REQUEST, PASS
from tests.support.waiting import eventually

COMMIT, SNAPSHOT = b"\xa4base", b"\xa4base\xc0"  # as they show in a header


def sigkill_at_a_random_moment(rig, draw):
    daemon = draw.choice(rig.running())
    time.sleep(draw.uniform(0, 0.3))
    daemon.kill()
    rig.start()


def sigkill_while_rows_are_uploaded(rig, draw):
    _kill_at(rig, b"HSET", DROP_REQUEST)


def sigkill_before_a_commit_lands(rig, draw):
    _kill_at(rig, COMMIT, DROP_REQUEST)


def sigkill_as_a_commit_lands(rig, draw):
    _kill_at(rig, COMMIT, DROP_REPLY)


def sigkill_before_a_snapshot_lands(rig, draw):
    _kill_at(rig, SNAPSHOT, DROP_REQUEST)


def sigkill_while_old_versions_are_deleted(rig, draw):
    _kill_at(rig, b"XDEL", DROP_REQUEST)


def sigterm(rig, draw):
    assert rig.leader().stop() == 0
    rig.start()


def a_learner_paused_past_its_lease(rig, draw):
    """It is stopped just as it sends a commit, which Redis gets after the standby's."""
    paused, woken = rig.leader(), threading.Event()
    standby = next((d for d in rig.running() if d is not paused), None) or rig.start().ready()
    learner = paused.learner()

    def pause():
        learner.send_signal(signal.SIGSTOP)
        struck.set()
        woken.wait(120)

    struck = _strike(rig, COMMIT, PASS, pause)
    assert struck.wait(120)
    count = standby.metric("samples_learned_total")
    eventually(lambda: standby.metric("samples_learned_total") > count)
    woken.set()
    learner.send_signal(signal.SIGCONT)
    eventually(lambda: not paused.metric("learner_active"))


def redis_is_down_and_restarts(rig, draw):
    rig.store.kill()
    rig.complains_of("Redis")
    _still_answering(rig)
    rig.store.start()


def redis_is_out_of_memory(rig, draw):
    rig.redis.config_set("maxmemory", 1)
    rig.complains_of("maxmemory")
    _still_answering(rig)
    rig.redis.config_set("maxmemory", 0)


def redis_is_back_at_an_older_state(rig, draw):
    copy = "for _, k in ipairs(redis.call('KEYS', '*')) do redis.call('COPY', k, k, 'DB', 1) end"
    rig.redis.eval(copy, 0)
    rig.recovered()
    rig.redis.swapdb(0, 1)
    rig.redis.eval("redis.call('SELECT', 1); redis.call('FLUSHDB')", 0)


def the_reply_to_a_commit_is_lost(rig, draw):
    assert _strike(rig, COMMIT, DROP_REPLY).wait(120)


def every_reply_to_a_commit_is_lost(rig, draw):
    rig.proxy.judge = lambda data: DROP_REPLY if COMMIT in data else PASS
    rig.complains_of("Redis")
    rig.proxy.judge = None


def redis_is_emptied(rig, draw):
    rig.redis.flushall()
    _still_answering(rig)


def the_log_is_evicted(rig, draw):
    rig.redis.delete(rig.key("log"))


def the_index_is_evicted(rig, draw):
    rig.redis.delete(rig.key("index"))
    _mended(rig)


def the_log_is_overwritten(rig, draw):
    rig.redis.set(rig.key("log"), "something else")


def rows_are_evicted(rig, draw):
    rig.redis.delete(rig.key(f"rows:{rig.commits.tip().id}"))
    _mended(rig)


def rows_are_damaged(rig, draw):
    rig.redis.hset(rig.key(f"rows:{rig.commits.tip().id}"), "0", b"logitd and then nonsense")
    _mended(rig)


def kafka_restarts(rig, draw):
    draw.choice([rig.broker.kill, rig.broker.close])()
    eventually(lambda: all(daemon.get("/readyz")[0] == 503 for daemon in rig.running()))
    assert all(daemon.get("/healthz")[0] == 200 for daemon in rig.running())
    rig.broker.start()


PROCESS_FAULTS = [
    sigkill_at_a_random_moment,
    sigkill_while_rows_are_uploaded,
    sigkill_before_a_commit_lands,
    sigkill_as_a_commit_lands,
    sigkill_before_a_snapshot_lands,
    sigkill_while_old_versions_are_deleted,
    sigterm,
    a_learner_paused_past_its_lease,
]
REDIS_FAULTS = [
    redis_is_down_and_restarts,
    redis_is_out_of_memory,
    redis_is_back_at_an_older_state,
    the_reply_to_a_commit_is_lost,
    every_reply_to_a_commit_is_lost,
    redis_is_emptied,
    the_log_is_evicted,
    the_index_is_evicted,
    the_log_is_overwritten,
    rows_are_evicted,
    rows_are_damaged,
]


def _strike(rig, sign, verdict, action=lambda: None):
    """Acts once, when a daemon next sends `sign` to Redis. Returns an event that then is set."""
    done = threading.Event()

    def judge(data):
        if sign not in data:
            return PASS
        rig.proxy.judge = None
        action()
        done.set()
        return verdict

    rig.proxy.judge = judge
    return done


def _kill_at(rig, sign, verdict):
    assert _strike(rig, sign, verdict, rig.leader().kill).wait(120)
    rig.start()


def _still_answering(rig):
    with rig.client() as client:
        assert client.predict({"x": 1}).version > 0
    assert all(daemon.get("/healthz")[0] == 200 for daemon in rig.running())


def _mended(rig):
    def is_whole():
        try:
            head = rig.commits.head()
            return rig.stored_model() and rig.commits.has_keys_of([head])
        except DamagedStateError:
            return False

    eventually(is_whole, interval=0.3)
