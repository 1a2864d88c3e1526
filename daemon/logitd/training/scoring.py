"""Scoring a model on a file: as it learns, and when it has learned."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from logitd.model.arrays import Floats
from logitd.model.features.batches import Samples
from logitd.model.figures import Quality, Totals
from logitd.model.quality import Window
from logitd.model.rules.rule import Rule, Steps


class Result(NamedTuple):
    quality: Quality
    totals: Totals
    log_likelihood: float
    histogram: tuple[Floats, Floats, Floats]


class Scorecard:
    def __init__(self, threshold: float) -> None:
        self._window = Window(2**60, threshold)
        self._log_likelihood = 0.0

    def add(self, samples: Samples, steps: Steps) -> None:
        self._window.add(samples, steps)
        self._log_likelihood -= float(losses_of(samples, steps.scores) @ samples.weights)

    def result(self) -> Result | None:
        quality, totals = self._window.quality(), self._window.take_totals()
        if quality is None:
            return None
        return Result(quality, totals, self._log_likelihood, self._window.histogram())


def losses_of(samples: Samples, scores: Floats) -> Floats:
    """Log losses without the cap that keeps a mean of them robust."""
    losses: Floats = np.logaddexp(0, np.where(samples.labels, -scores, scores))
    return losses


def evaluate(rule: Rule, batches: Iterable[Samples], threshold: float) -> Result | None:
    card = Scorecard(threshold)
    for samples in batches:
        card.add(samples, Steps(rule.score(samples), np.zeros(len(samples.labels))))
    return card.result()


def learn_late(rule: Rule, batches: Iterable[Samples], lag: int) -> Iterable[tuple[Samples, Steps]]:
    """Each block of `lag` samples is scored first, and learned afterwards."""
    waiting: list[tuple[Samples, Floats]] = []
    room = lag

    def learn_block() -> list[tuple[Samples, Steps]]:
        return [(part, rule.learn(part)._replace(scores=scores)) for part, scores in waiting]

    for samples in batches:
        start = 0
        while start < len(samples.labels):
            part = samples.between(start, start + room)
            waiting.append((part, rule.score(part)))
            start, room = start + len(part.labels), room - len(part.labels)
            if room == 0:
                yield from learn_block()
                waiting, room = [], lag
    yield from learn_block()
