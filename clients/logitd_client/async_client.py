"""The asyncio client."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from logitd_client.connection import Connection, TopicKind
from logitd_client.messages import Label, Prediction, Predictions, Request, RequestId, Sample
from logitd_client.session import (
    TIMEOUT_SECONDS,
    Session,
    request_for_many,
    request_for_one,
    result_of,
)

T = TypeVar("T")


class AsyncClient:
    """`Client`, with coroutines for methods. Whatever may wait for Kafka does so in a thread."""

    def __init__(
        self,
        kafka: str = Connection.kafka,
        model: str = Connection.model,
        *,
        timeout: float = TIMEOUT_SECONDS,
        **settings: Any,
    ) -> None:
        self._session = Session(Connection(kafka=kafka, model=model, **settings), timeout)
        self._sending, self._connecting = asyncio.Lock(), asyncio.Lock()

    async def learn(self, features: Any, label: Any, weight: float | None = None) -> None:
        await self._send("samples", Sample(features, label, weight))

    async def label(self, id: str | int, label: Any) -> None:
        await self._send("labels", Label(id, label))

    async def predict(
        self,
        features: Any,
        *,
        id: RequestId = None,
        join: bool = True,
        explain: bool = False,
        timeout: float | None = None,
    ) -> Prediction:
        request = request_for_one(features, id, join, explain)
        return result_of(await self._ask(request, timeout), Prediction)

    async def predict_many(
        self,
        rows: Iterable[Any],
        *,
        ids: Iterable[RequestId] | None = None,
        explain: bool = False,
        timeout: float | None = None,
    ) -> Predictions:
        request = request_for_many(rows, ids, explain)
        return result_of(await self._ask(request, timeout), Predictions)

    async def flush(self) -> None:
        async with self._sending:
            await asyncio.to_thread(self._session.flush)

    async def close(self) -> None:
        async with self._sending:
            await asyncio.to_thread(self._session.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _send(self, kind: TopicKind, message: Sample | Label) -> None:
        async with self._sending:
            await self._call(kind, self._session.send, kind, message)

    async def _ask(self, request: Request, timeout: float | None) -> bytes:
        loop = asyncio.get_running_loop()
        done = loop.create_future()
        notify = partial(_finish_from_thread, done)
        async with self._connecting:
            ticket = await self._call("requests", self._session.submit, request, timeout, notify)
        timer = loop.call_later(ticket.timeout, _finish, done)
        try:
            await done
        finally:
            timer.cancel()
            ticket.forget()
        return ticket.reply()

    async def _call(self, kind: TopicKind, method: Callable[..., T], *arguments: Any) -> T:
        if self._session.may_block(kind):
            return await asyncio.to_thread(method, *arguments)
        return method(*arguments)


def _finish_from_thread(done: asyncio.Future[None]) -> None:
    with suppress(RuntimeError):  # the loop is closed
        done.get_loop().call_soon_threadsafe(_finish, done)


def _finish(done: asyncio.Future[None]) -> None:
    if not done.done():
        done.set_result(None)
