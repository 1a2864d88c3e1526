"""What all loops share: they show that they are turning, and start again after an outage."""

import time
from abc import ABC, abstractmethod
from functools import cached_property
from threading import Event

import structlog
from kafka.errors import KafkaError
from redis import Redis

from logitd.errors import LostModelError, UnsupportedStateError
from logitd.service.events import Failed, Pulse, Report
from logitd.service.health import STARTING
from logitd.settings import Settings
from logitd.store.commits import CommitRefusedError, Commits
from logitd.store.connection import REDIS_ERRORS, open_redis
from logitd_client import DeliveryError, MissingTopicError

log = structlog.get_logger()

# Later on, someone may be mending these, and replies must go on meanwhile.
FATAL_AT_START = (LostModelError, MissingTopicError, UnsupportedStateError)
SETBACKS = (
    *FATAL_AT_START,
    CommitRefusedError,
    ConnectionError,
    DeliveryError,
    KafkaError,
    *REDIS_ERRORS,
)
RETRY_SECONDS = 0.5
PULSE_SECONDS = 0.5
QUIET_SECONDS = 5  # between log lines, while one problem follows another


class Loop(ABC):
    name: str
    setbacks: tuple[type[Exception], ...] = SETBACKS

    def __init__(self, settings: Settings, stop: Event, report: Report) -> None:
        self.settings = settings
        self.stop = stop
        self.report = report
        self.problem: str | None = None
        self.has_been_ready = False
        self._pulsed = self._quiet_until = self._last_progress_time = 0.0

    @cached_property
    def redis(self) -> Redis:
        return open_redis(self.settings)

    @cached_property
    def commits(self) -> Commits:
        return Commits(self.redis, self.settings.model, on_progress=self.record_progress)

    @abstractmethod
    def work(self) -> None:
        """Connect, and turn until `stop` is set. It is called again if it returns sooner."""

    def run(self) -> None:
        """Blocks until `stop` is set. Raises what waiting cannot mend."""
        while not self.stop.is_set():
            try:
                self.work()
            except self.setbacks as error:
                if isinstance(error, FATAL_AT_START) and not self.has_been_ready:
                    raise
                self.report(Failed(self.name))
                self.pulse(f"Redis: {error}" if isinstance(error, REDIS_ERRORS) else str(error))
                self.stop.wait(RETRY_SECONDS)

    def record_progress(self) -> None:
        """Send a heartbeat from within a long load or commit, without changing readiness."""
        now = time.monotonic()
        if now > max(self._pulsed, self._last_progress_time) + PULSE_SECONDS:
            self._last_progress_time = now
            self.report(Pulse(self.name, self.problem if self._pulsed else STARTING))

    def pulse(self, problem: str | None = None) -> bool:
        """Cheap enough for every turn. True when it has reported, which is twice a second."""
        now = time.monotonic()
        if problem == self.problem and now < self._pulsed + PULSE_SECONDS:
            return False
        if problem and (not self.problem or (problem != self.problem and now > self._quiet_until)):
            log.warning("not ready", loop=self.name, problem=problem)
            self._quiet_until = now + QUIET_SECONDS
        elif self.problem and not problem:
            log.info("ready", loop=self.name)
        self.problem, self._pulsed = problem, now
        self.has_been_ready |= problem is None
        self.report(Pulse(self.name, problem))
        return True
