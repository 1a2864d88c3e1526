"""Predictions for the command line. Each reply has the number of its line or row as its id.

Files and saved models are imported late: asking a server about one row needs no Numba.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from logitd.settings import Settings
from logitd.wire.files.options import FileOptions
from logitd.wire.requests import read_request
from logitd_client.messages import Prediction, Predictions, Refusal, Reply, Request, read_reply

if TYPE_CHECKING:
    from logitd_client.exchange import Exchange

TOGETHER_ROWS, TOGETHER_BYTES = 2000, 900_000

Requests = list[Request | Refusal]


def requests_in(path: Path, options: FileOptions) -> Iterator[Requests]:
    from logitd.wire.files.rows import read_rows

    for chunk in read_rows(path, options):
        requests = [
            replace(read_request(chunk.texts.message(index), now=0), id=number)
            for index, number in enumerate(chunk.numbers.tolist())
        ]
        step = min(1 + len(requests) * TOGETHER_BYTES // (2 * len(chunk.texts.data)), TOGETHER_ROWS)
        for start in range(0, len(requests), step):
            yield requests[start : start + step]


def ask_saved(path: Path, settings: Settings, batches: Iterable[Requests]) -> Iterator[list[Reply]]:
    from logitd.api.model import Model
    from logitd.service.answers import answer
    from logitd.state.file import read_file

    saved = read_file(path)
    model, version = Model.of_file(saved), saved.header.version
    return (answer(requests, model, version, settings).replies for requests in batches)


def ask_servers(
    settings: Settings, batches: Iterable[Requests], timeout: float
) -> Iterator[list[Reply]]:
    from logitd_client.exchange import Exchange

    with closing(Exchange(settings)) as exchange:
        for requests in batches:
            yield _ask_together(exchange, requests, timeout) or _ask_each(
                exchange, requests, timeout
            )


def _ask_together(exchange: "Exchange", requests: Requests, timeout: float) -> list[Reply] | None:
    """All rows in one request, which is far quicker. None if they do not fit, or one is bad."""
    rows = [
        row.features
        for row in requests
        if isinstance(row, Request) and row.features and not row.explain
    ]
    if len(rows) < max(len(requests), 2) or sum(map(len, rows)) > TOGETHER_BYTES:
        return None
    all_of = read_reply(exchange.submit(Request(instances=rows, join=False), timeout).wait())
    if not isinstance(all_of, Predictions):
        return None
    return [
        Prediction(request.id, probability, label, all_of.model, all_of.version)
        for request, probability, label in zip(
            requests, all_of.probabilities, all_of.labels, strict=True
        )
    ]


def _ask_each(exchange: "Exchange", requests: Requests, timeout: float) -> list[Reply]:
    waiting = [
        exchange.submit(replace(request, join=False), timeout)
        if isinstance(request, Request)
        else None
        for request in requests
    ]
    return [
        _bare(read_reply(ticket.wait())) if ticket else cast(Refusal, request)
        for request, ticket in zip(requests, waiting, strict=True)
    ]


def _bare(reply: Reply) -> Reply:
    """These requests stay out of any join, which is not worth printing."""
    return reply if isinstance(reply, Refusal) else replace(reply, join=True)
