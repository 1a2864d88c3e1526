"""Passes over a file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitd.api.model import Model
from logitd.model.features.batches import Samples
from logitd.model.rules.book import Book
from logitd.model.settings import ModelSettings
from logitd.training.curves import Curves
from logitd.training.scoring import Result, Scorecard, evaluate, learn_late
from logitd.training.source import Source

PASSES = {"auto": 1, "constant": 1, "decaying": 150, "batch": 500}


@dataclass(frozen=True)
class Plan:
    settings: ModelSettings
    passes: int
    shuffle: bool | None  # None: only if the file is grouped by label
    lag: int | None
    threshold: float

    @property
    def lag_scored(self) -> int:
        """Without a lag of its own, a run scores samples as the daemon does."""
        return self.lag or max(self.settings.horizon, 1)


class Run(NamedTuple):
    model: Model
    # The first pass, each sample scored before it was learned; None if all met a blank model.
    unseen: Result | None
    curves: Curves | None
    is_shuffled: bool


def train(
    plan: Plan, source: Source, seed: int, advance: Callable[[int], None], with_curves: bool
) -> Run:
    """If `plan.shuffle` is None, start over in a random order once the file proves grouped."""
    model, unseen = Model.of(plan.settings), Scorecard(plan.threshold)
    rule, random = model.rule, np.random.default_rng(seed)
    curves = Curves() if with_curves else None
    together = plan.settings.rule == "batch"
    whole = Samples.join(list(source)) if together else None
    in_order: Iterable[Samples] = [whole] if whole else source
    for number in range(plan.passes):
        batches = source.iter_shuffled(random) if plan.shuffle and not whole else in_order
        if plan.lag and number == 0:
            lessons = learn_late(rule, batches, plan.lag)
        else:
            lessons = ((samples, rule.learn(samples)) for samples in batches)
        for samples, steps in lessons:
            advance(len(samples.labels))
            if number == 0 and not together:
                unseen.add(samples, steps)
            if curves:
                curves.add(samples, steps)
        if plan.shuffle is None and source.label_order.is_grouped:
            advance(-source.count)
            return train(replace(plan, shuffle=True), source, seed, advance, with_curves)
        if isinstance(rule, Book) and number + 1 < plan.passes:
            rule.next_pass()
        if curves and (fit := evaluate(rule, in_order, plan.threshold)):
            curves.log_likelihoods.append(fit.log_likelihood)
    result = unseen.result() if source.count > plan.lag_scored else None
    return Run(model, result, curves, bool(plan.shuffle) and not together)
