"""kafka-python's producer, made to hold a bounded backlog and to report every failure.

Alone it buffers without limit, and fails without a word unless each message's future is checked.
Those futures cost more than all else, so this reaches inside to keep track of whole batches.
"""

import threading
from collections import deque
from contextlib import suppress
from typing import Any

from kafka.errors import KafkaError
from kafka.producer.producer_batch import FinalState

from logitd_client.cluster import close_producer, open_producer
from logitd_client.connection import Connection
from logitd_client.errors import DeliveryError

LARGEST_VALUE = 1_000_000  # bytes; a little under what Kafka takes by default
BACKLOG_BYTES = 16 * 2**20
DELIVERY_SECONDS = 35

Headers = list[tuple[str, bytes]]
Destination = tuple[str, int | None]  # a topic, and a partition unless any will do


class Outbox:
    """Threads may share one."""

    def __init__(self, connection: Connection, **options: Any) -> None:
        self._producer = open_producer(
            connection, delivery_timeout_ms=DELIVERY_SECONDS * 1000, **options
        )
        self._batches = self._producer._accumulator
        self._release, self._batches.deallocate = self._batches.deallocate, self._finish
        self._queues: dict[tuple[Destination, bool], tuple[threading.Lock, deque[Any]]] = {}
        self._refused: deque[tuple[Any, KafkaError]] = deque()
        self._finished = threading.Condition()
        self._lock = threading.RLock()
        self._backlog_bytes = 0

    @property
    def is_full(self) -> bool:
        return self._backlog_bytes > BACKLOG_BYTES

    def send(
        self,
        to: Destination,
        value: bytes | None,
        key: bytes | None = None,
        headers: Headers | None = None,
    ) -> None:
        """Queue a message. Blocks while the backlog is full; raises `DeliveryError`."""
        with self._lock:
            if self.is_full:
                self.flush()
            if known := self._queues.get((to, key is None)):
                lock, queue = known
                with lock:
                    if queue and (added := queue[-1].records.append(None, key, value, headers)):
                        self._backlog_bytes += added.size
                        return
            self._send_in_full(to, value, key, headers)

    def flush(self) -> None:
        """Block until Kafka has acknowledged all that was sent; raises `DeliveryError`."""
        with self._lock:
            self._backlog_bytes = 0
            self._wait_for_batches()
            while self._refused:
                self._recover(*self._refused.popleft())
                self._wait_for_batches()

    def close(self) -> None:
        """Disconnect, abandoning whatever has not been flushed."""
        close_producer(self._producer)

    def _send_in_full(
        self, to: Destination, value: bytes | None, key: bytes | None, headers: Headers | None
    ) -> None:
        """The producer chooses a partition and opens a batch, which later messages can join."""
        topic, partition = to
        try:
            sent = self._producer.send(topic, value, key, headers, partition)
        except (KafkaError, ValueError) as error:
            raise DeliveryError(f"Kafka refused a message for {topic}: {error}") from error
        place = sent._produce_future.topic_partition
        if sent.failed() and not sent._produce_future.is_done:  # it never reached a batch
            raise DeliveryError(f"Kafka refused a message for {topic}: {sent.exception}")
        parts = value, key, *(content for _, content in headers or ())
        self._backlog_bytes += 1000 + sum(len(part or b"") for part in parts)
        if key is None or partition is not None or len(self._producer.partitions_for(topic)) == 1:
            queue = self._batches._tp_lock(place), self._batches._batches[place]
            self._queues[to, key is None] = queue
        else:
            self._queues.pop((to, False), None)

    def _finish(self, batch: Any) -> None:
        """The producer calls this for each batch that is delivered, refused or split in two."""
        if batch.final_state in (FinalState.FAILED, FinalState.ABORTED):
            *_, error_of_record = batch.produce_future.value
            self._refused.append((batch, error_of_record(0)))
        with self._finished:
            self._release(batch)
            self._finished.notify_all()

    def _wait_for_batches(self) -> None:
        with suppress(KafkaError):  # as when a batch is split; this only cuts lingering short
            self._producer.flush(timeout=1)
        with self._finished:
            if not self._finished.wait_for(self._is_empty, 2 * DELIVERY_SECONDS):
                raise DeliveryError("Kafka did not acknowledge a message in time")

    def _is_empty(self) -> bool:
        return not self._batches.has_incomplete

    def _recover(self, batch: Any, error: KafkaError) -> None:
        """What to do about a batch that Kafka has not taken."""
        count = batch.record_count + sum(other.record_count for other, _ in self._refused)
        self._refused.clear()
        topic = batch.topic_partition.topic
        raise DeliveryError(f"Kafka did not take {count:,} of the messages for {topic}: {error}")
