"""Stands for a request until its reply comes. A `Future` would cost more than sending it does."""

import threading
from collections.abc import Callable


class Ticket:
    """Once it is settled, it calls `notify` from another thread."""

    def __init__(
        self,
        topic: str,
        timeout: float,
        forget: Callable[[], object],
        notify: Callable[[], object] | None,
    ) -> None:
        self.timeout = timeout
        self.forget = forget  # after which no reply settles it
        self._topic = topic
        self._notify = notify
        self._outcome: bytes | Exception | None = None
        self._unsettled = threading.Lock()
        self._unsettled.acquire()

    def settle(self, outcome: bytes | Exception) -> None:
        self._outcome = outcome
        self._unsettled.release()
        if self._notify:
            self._notify()

    def wait(self) -> bytes:
        """Blocks until there is a `reply`, or for `timeout` seconds."""
        try:
            self._unsettled.acquire(timeout=max(self.timeout, 0))
        finally:
            self.forget()
        return self.reply()

    def reply(self) -> bytes:
        """Raises `DeliveryError`, or `TimeoutError` if none has come."""
        if self._outcome is None:
            raise TimeoutError(
                f"no reply within {self.timeout:g} s; is a server reading {self._topic}?"
            )
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome
