"""What the blocking client and the asyncio one share: their connections, and their messages."""

import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from typing import Any, TypeVar

from msgspec import Raw

from logitd_client.cluster import ensure_topics
from logitd_client.connection import Connection, TopicKind
from logitd_client.encoding import encode
from logitd_client.errors import ReplyError
from logitd_client.exchange import Exchange
from logitd_client.messages import (
    Label,
    Prediction,
    Predictions,
    Refusal,
    Request,
    RequestId,
    Sample,
    read_reply,
)
from logitd_client.outbox import Outbox
from logitd_client.ticket import Ticket

T = TypeVar("T", Prediction, Predictions)

TIMEOUT_SECONDS = 10.0


class Session:
    """Connects on first use. Threads may share one."""

    def __init__(self, connection: Connection, timeout: float = TIMEOUT_SECONDS) -> None:
        self._connection = connection
        self._topic = cache(connection.topic)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._outbox: Outbox | None = None
        self._exchange: Exchange | None = None
        self._used: set[TopicKind] = set()  # by a send, after which the producer knows the topic

    def may_block(self, kind: TopicKind) -> bool:
        """Whether the next `send` or `submit` to that topic may have to wait for Kafka."""
        is_full = kind != "requests" and self._outbox is not None and self._outbox.is_full
        return is_full or kind not in self._used

    def send(self, kind: TopicKind, message: Sample | Label) -> None:
        outbox, value = self._outbox, encode(message)
        if not (outbox and kind in self._used):
            with self._lock:
                ensure_topics(self._connection, [kind])
                outbox = self._outbox = self._outbox or Outbox(self._connection, linger_ms=5)
        outbox.send((self._topic(kind), None), value)
        self._used.add(kind)

    def submit(
        self,
        request: Request,
        timeout: float | None = None,
        notify: Callable[[], object] | None = None,
    ) -> Ticket:
        if not (exchange := self._exchange):
            with self._lock:
                exchange = self._exchange = self._exchange or Exchange(self._connection)
        ticket = exchange.submit(request, self._timeout if timeout is None else timeout, notify)
        self._used.add("requests")
        return ticket

    def flush(self) -> None:
        if self._outbox:
            self._outbox.flush()

    def close(self) -> None:
        with self._lock, ExitStack() as stack:
            outbox, exchange = self._outbox, self._exchange
            self._outbox, self._exchange, self._used = None, None, set()
            if exchange:
                stack.callback(exchange.close)
            if outbox:
                stack.callback(outbox.close)
                outbox.flush()


def request_for_one(features: Any, id: RequestId, join: bool, explain: bool) -> Request:
    return Request(id, Raw(encode(features)), join=join, explain=explain)


def request_for_many(
    rows: Iterable[Any], ids: Iterable[RequestId] | None, explain: bool
) -> Request:
    instances = [Raw(encode(row)) for row in rows]
    return Request(instances=instances, ids=None if ids is None else [*ids], explain=explain)


def result_of(message: bytes, kind: type[T]) -> T:
    reply = read_reply(message)
    if isinstance(reply, Refusal):
        raise ReplyError(reply.error.code, reply.error.message)
    assert isinstance(reply, kind)
    return reply
