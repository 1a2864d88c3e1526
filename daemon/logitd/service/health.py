"""Whether the loops are turning, and whether they can do their work."""

from collections.abc import Iterable

from logitd.service.events import Pulse

STARTING, START_SECONDS = "starting", 180  # the first start compiles the kernels


class Health:
    def __init__(self, loops: Iterable[str], now: float, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._latest = {loop: (Pulse(loop, STARTING), now) for loop in loops}

    def record(self, pulse: Pulse, now: float) -> None:
        self._latest[pulse.loop] = pulse, now

    def stalls(self, now: float) -> list[str]:
        return [
            f"{pulse.loop}: silent for {now - time:.0f} s"
            for pulse, time in self._latest.values()
            if now - time > max(self._stall_seconds, START_SECONDS * (pulse.problem == STARTING))
        ]

    def problems(self, now: float) -> list[str]:
        pulses = [pulse for pulse, _ in self._latest.values()]
        return self.stalls(now) + [f"{loop}: {problem}" for loop, problem in pulses if problem]
