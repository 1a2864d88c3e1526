"""From requests to replies, with one call into the model for all of them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from logitd.api.explaining import explain
from logitd.api.model import Model
from logitd.model.features.batches import Samples, Texts
from logitd.model.features.faults import Fault
from logitd.model.known import count_unknown
from logitd.model.logistic import probabilities_of
from logitd.settings import Settings
from logitd.wire.requests import refusal_for
from logitd_client.messages import Prediction, Predictions, Refusal, Reply, Request


class Answers(NamedTuple):
    replies: list[Reply]
    fields: tuple[int, int]  # how many the model has never learned, and how many there were


def answer(
    requests: Sequence[Request | Refusal], model: Model, version: int, settings: Settings
) -> Answers:
    rows = list(map(_rows_of, requests))
    samples = model.read_features(Texts.of([*chain.from_iterable(rows)]))
    probabilities = probabilities_of(model.rule.score(samples)).tolist()
    labels = [1 if probability > settings.threshold else 0 for probability in probabilities]
    name, faults = settings.model, samples.faults.tolist()
    all_sound = not any(faults)

    replies: list[Reply] = []
    end = 0
    for request, count in zip(requests, map(len, rows), strict=True):
        start, end = end, end + count
        if isinstance(request, Refusal):
            replies.append(request)
        elif not all_sound and any(faults[start:end]):
            replies.append(_first_fault(request, faults[start:end]))
        else:
            reply: Prediction | Predictions
            if request.instances is None:
                reply = Prediction(
                    request.id, probabilities[start], labels[start], name, version, request.join
                )
            else:
                figures = probabilities[start:end], labels[start:end]
                reply = Predictions(request.id, *figures, name, version, request.join, request.ids)
            if request.explain:
                reply = _explained(reply, request, model, samples.between(start, end))
            replies.append(reply)
    return Answers(replies, count_unknown(model.tables["fields"], samples))


def _rows_of(request: Request | Refusal) -> Sequence[Any]:
    if isinstance(request, Refusal):
        return ()
    return (request.features,) if request.instances is None else request.instances


def _explained(
    reply: Prediction | Predictions, request: Request, model: Model, samples: Samples
) -> Prediction | Predictions:
    names: dict[int, str] = {}
    explanations = [
        explain(model.rule, model.settings, bytes(row), samples.between(index, index + 1), names)
        for index, row in enumerate(_rows_of(request))
    ]
    if isinstance(reply, Prediction):
        return replace(reply, explanation=explanations[0])
    return replace(reply, explanations=explanations)


def _first_fault(request: Request, faults: list[int]) -> Refusal:
    index, fault = next((index, fault) for index, fault in enumerate(faults) if fault)
    where = "" if request.instances is None else f"instance {index}: "
    return refusal_for(request.id, Fault(fault), where)
