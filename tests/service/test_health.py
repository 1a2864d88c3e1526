from logitd.service.events import Pulse
from logitd.service.health import Health


def test_a_problem_affects_readiness_and_silence_affects_both():
    health = Health(["learner", "server"], now=0, stall_seconds=60)
    assert (health.stalls(1), health.problems(1)) == ([], ["learner: starting", "server: starting"])

    health.record(Pulse("learner", None), now=2)
    health.record(Pulse("server", None), now=50)
    assert health.problems(51) == []
    assert health.stalls(100) == health.problems(100) == ["learner: silent for 98 s"]
