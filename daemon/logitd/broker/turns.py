"""Lets a consumer and a producer take turns in the thread that calls them.

Each would have a thread of its own. Passing a request among the three, and the GIL with it, takes
longer than answering it. The price: heartbeats and retries happen only during a call.
"""

import math
from typing import Any

from kafka.net.compat import KafkaNetClient
from kafka.net.selector import NetworkSelector

MAX_READY_ITERATIONS = 50


class Turns(NetworkSelector):  # type: ignore[misc]
    """kafka-python's event loop. Pass `client` to both as their `kafka_client`."""

    def __init__(self) -> None:
        super().__init__()
        self._sender: Any = None

    def client(self, **config: Any) -> KafkaNetClient:
        return _Guest(net=self, **config)

    def send_for(self, producer: Any) -> None:
        producer._sender.join()
        self._sender = producer._sender

    def stop_sending(self) -> None:
        """Disconnects the producer, whose unsent messages must not get another turn."""
        sender, self._sender = self._sender, None
        sender._client._manager.close()

    def run_ready_tasks(self) -> None:
        """Run the event loop until it would block. A heartbeat takes several iterations."""
        for _ in range(MAX_READY_ITERATIONS):
            self._poll_once(0)
            if not self._ready:
                return

    def start(self) -> None:
        """Starts no thread."""

    def wakeup(self) -> None:
        """No thread sleeps."""

    def _poll_once(self, timeout: float | None = None) -> None:
        if self._sender and self._sender._accumulator.has_undrained():
            patience = self._sender._send_producer_data() / 1000
            if self._sender._accumulator.has_undrained():
                timeout = min(patience, math.inf if timeout is None else timeout)
        super()._poll_once(timeout)


class _Guest(KafkaNetClient):  # type: ignore[misc]
    def poll(self, *_: object, **__: object) -> None:
        """Only a producer's own thread calls this, which ends it."""
        raise SystemExit
