"""Which learner is the active one. It only saves wasted work: commits guard themselves."""

import threading
import time
from contextlib import suppress

from redis import Redis
from redis.exceptions import LockError

from logitd.store.connection import REDIS_ERRORS, key

LEASE_TTL_SECONDS = 3.0
RENEWAL_INTERVAL_SECONDS = 0.5
PROGRESS_TIMEOUT_SECONDS = 10.0


class Lease:
    """A thread renews it between calls to `hold`, for as long as the holder makes progress.

    A killed or paused process loses it after `LEASE_TTL_SECONDS`. A holder that hangs loses it
    `PROGRESS_TIMEOUT_SECONDS` later than that.
    """

    def __init__(self, redis: Redis, model: str, prefix: str = "") -> None:
        name = key(model, f"{prefix}lease")
        self._lock = redis.lock(name, timeout=LEASE_TTL_SECONDS, thread_local=False)
        self._next_renewal_time = self._last_progress_time = 0.0
        self._stop_renewal: threading.Event | None = None

    def hold(self) -> bool:
        """Take the lease or keep it, without blocking. False while another learner has it."""
        now = self._last_progress_time = time.monotonic()
        if now < self._next_renewal_time:
            return True
        try:
            self._lock.reacquire()
        except LockError:
            if not self._lock.acquire(blocking=False):
                return False
        self._next_renewal_time = now + RENEWAL_INTERVAL_SECONDS
        if not self._stop_renewal:
            self._stop_renewal = stop = threading.Event()
            threading.Thread(target=self._renew_until, args=[stop], daemon=True).start()
        return True

    def record_progress(self) -> None:
        """Restart the progress timeout during a long operation. `hold` does so too."""
        self._last_progress_time = time.monotonic()

    def release(self) -> None:
        if self._stop_renewal:
            self._stop_renewal.set()
        self._stop_renewal, self._next_renewal_time = None, 0.0
        with suppress(*REDIS_ERRORS):
            self._lock.release()

    def _renew_until(self, stop: threading.Event) -> None:
        """Never acquires the lease. The next `hold` finds out about a failed renewal."""
        while not stop.wait(RENEWAL_INTERVAL_SECONDS):
            progress_deadline = self._last_progress_time + PROGRESS_TIMEOUT_SECONDS
            if self._next_renewal_time < time.monotonic() < progress_deadline:
                with suppress(*REDIS_ERRORS):
                    self._lock.reacquire()
