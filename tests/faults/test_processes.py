import random
import signal

import pytest

from tests.support.faults import PROCESS_FAULTS
from tests.support.waiting import eventually


@pytest.mark.parametrize("fault", PROCESS_FAULTS)
def test_under_load(rig, fault):
    fault(rig.begin(rate=30_000), random.Random(0))
    rig.recovered()
    rig.load.verify()


def test_the_learner_process_dies(deployment):
    daemon = deployment.start().ready()
    daemon.learner().kill()
    assert daemon.process.wait(120) == 1
    assert "the learner's process ended" in daemon.log


def test_the_server_process_dies(deployment):
    daemon = deployment.start().ready()
    _, *children = daemon.family()
    daemon.process.kill()
    assert children
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in children))


def test_a_loop_hangs(rig):
    rig.settings["stall_seconds"] = 3
    [daemon] = rig.begin().daemons
    daemon.learner().send_signal(signal.SIGSTOP)
    eventually(lambda: "learner: silent" in daemon.get("/healthz")[1])
    assert daemon.get("/healthz")[0] == daemon.get("/readyz")[0] == 503
    daemon.learner().send_signal(signal.SIGCONT)
    rig.recovered()
    rig.load.verify()
