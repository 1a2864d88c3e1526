"""Requests and replies, as a join sees them: a row for each instance that has an id."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from math import inf
from typing import Annotated, Any

import msgspec

from logitd.wire.requests import read_request
from logitd_client.messages import Refusal, RequestId

# A message's index, an id, and a request's features or else a reply's probability.
Row = tuple[int, RequestId, Any]
Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class _Reply(msgspec.Struct, gc=False):
    id: RequestId = None
    probability: Probability | None = None
    ids: tuple[RequestId, ...] = ()
    probabilities: tuple[Probability, ...] = ()
    join: bool = True


_replies = msgspec.json.Decoder(_Reply)


def rows_of_requests(messages: Sequence[bytes]) -> Iterator[Row]:
    for index, message in enumerate(messages):
        request = read_request(message, -inf)  # a request that has expired is an event all the same
        if isinstance(request, Refusal) or not request.join:
            continue
        if request.instances is None:
            yield index, request.id, request.features
        else:
            yield from zip(repeat(index), request.ids or (), request.instances, strict=False)


def rows_of_replies(messages: Sequence[bytes]) -> Iterator[Row]:
    """Errors have none, nor has whatever else is in the topic."""
    for index, message in enumerate(messages):
        try:
            reply = _replies.decode(message)
        except (ValueError, RecursionError):
            continue
        if reply.join and reply.probability is not None:
            yield index, reply.id, reply.probability
        elif reply.join:
            yield from zip(repeat(index), reply.ids, reply.probabilities, strict=False)
