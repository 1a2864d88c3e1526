"""The follower: keeps the server's replica up with the commits."""

from threading import Event

from logitd.api.replica import Replica
from logitd.errors import DamagedStateError
from logitd.service.events import Loaded, Report
from logitd.service.loop import PULSE_SECONDS, SETBACKS, Loop
from logitd.settings import Settings


class Follower(Loop):
    """While it has a setback, the replica stays at its last version."""

    name = "follower"
    setbacks = (*SETBACKS, DamagedStateError)

    def __init__(self, settings: Settings, stop: Event, report: Report) -> None:
        super().__init__(settings, stop, report)
        self.replica: Replica | None = None

    def work(self) -> None:
        self.replica = replica = self.replica or Replica.of(self.commits)
        timeout = 0.001
        while not self.stop.is_set():
            replica.catch_up(self.commits, timeout)
            timeout = PULSE_SECONDS
            if replica.header:
                self.report(Loaded(self.name, replica.header))
            self.pulse()
