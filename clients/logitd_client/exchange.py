"""Sends requests, and hands each reply to the caller that waits for it."""

import itertools
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from kafka.errors import KafkaError

from logitd_client.cluster import close_producer, ensure_topics, open_consumer, open_producer
from logitd_client.connection import Connection
from logitd_client.encoding import encode
from logitd_client.errors import DeliveryError
from logitd_client.inbox import Inbox
from logitd_client.messages import CORRELATION_ID, Request
from logitd_client.ticket import Ticket


class Exchange:
    """Replies come to one partition, chosen at random, which other clients may read too.

    A correlation id starts with a random UUID, so no client can take another's reply.
    """

    def __init__(self, connection: Connection) -> None:
        ensure_topics(connection, ["requests", "predictions"])
        self._topic = connection.topic("requests")
        self._ids = map(f"{uuid.uuid4().hex}-{{}}".format, itertools.count())
        self._waiting: dict[bytes, Ticket] = {}
        self._closing = threading.Event()
        with ExitStack() as stack:
            self._producer = open_producer(connection)
            stack.callback(close_producer, self._producer)
            consumer = open_consumer(connection, auto_offset_reset="earliest")
            stack.callback(consumer.close)
            self._inbox = Inbox(consumer, connection.topic("predictions"))
            self._connections = stack.pop_all()
        self._reader = threading.Thread(target=self._read, name="logitd-replies", daemon=True)
        self._reader.start()

    def submit(
        self, request: Request, timeout: float, notify: Callable[[], object] | None = None
    ) -> Ticket:
        """Send a request that expires after `timeout` seconds. Does not wait for the reply."""
        name = next(self._ids)
        request.id = name if request.id is None else request.id
        request.deadline = time.time() + timeout
        correlation, value = name.encode(), encode(request)
        forget = partial(self._waiting.pop, correlation, None)
        ticket = self._waiting[correlation] = Ticket(self._topic, timeout, forget, notify)
        headers = [(CORRELATION_ID, correlation), *self._inbox.route]
        try:
            sent = self._producer.send(self._topic, value, headers=headers)
            sent.add_errback(self._fail, correlation)
        except KafkaError as error:
            self._fail(correlation, error)
        return ticket

    def close(self) -> None:
        self._closing.set()
        self._reader.join()
        self._connections.close()

    def _read(self) -> None:
        while not self._closing.is_set():
            for record in self._inbox.poll():
                self._settle(dict(record.headers).get(CORRELATION_ID, b""), record.value)

    def _fail(self, correlation: bytes, error: Exception) -> None:
        self._settle(correlation, DeliveryError(f"Kafka did not take the request: {error}"))

    def _settle(self, correlation: bytes, outcome: bytes | Exception) -> None:
        if ticket := self._waiting.pop(correlation, None):
            ticket.settle(outcome)
