"""Gradient ascent as in Harrington, *Machine Learning in Action* (2012), chapter 5.

    w += alpha * (label - sigmoid(w . x)) * x

Features are raw, and a weight starts at 1 when it is first learned. At step i of pass j, the
rule `decaying` has alpha = 4 / (1 + j + i) + 0.0001, and `constant` has alpha = 0.01. The rule
`batch` takes one step, with alpha = 0.001, for all the samples of a call together.
"""

from typing import Any, NamedTuple, cast

import numpy as np

from logitd.model import known
from logitd.model.arrays import Floats, Records
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Samples
from logitd.model.features.keys import slot_of
from logitd.model.figures import TableUsage
from logitd.model.logistic import sigmoid
from logitd.model.rules.rule import Steps
from logitd.model.settings import ModelSettings
from logitd.model.table import CHANGED, Table

ALPHAS = {"decaying": 4.0, "constant": 0.01, "batch": 0.001}
ALPHA_FLOOR = 0.0001

# A row's epoch is 0 until it is first learned. Its stale weight dates from the epoch's start.
ROW = np.dtype([("weight", "f8"), ("stale_weight", "f8"), ("epoch", "i8")])
CLOCK = np.dtype([("samples", "i8"), ("passes", "i8"), ("steps", "i8")])
LARGEST = 1e100  # for a value, so that no score can overflow


class State(NamedTuple):
    weights: Table
    clock: Table
    fields: Table
    together: bool
    bias: float  # the intercept's feature
    horizon: int
    decaying_alpha: float
    constant_alpha: float


class Book:
    def __init__(self, settings: ModelSettings) -> None:
        # The intercept has the last row to itself.
        weights, clock = Table.zeros(settings.max_row_count + 1, ROW), Table.zeros(1, CLOCK)
        self.tables = {"weights": weights, "clock": clock, "fields": known.new_table()}
        alpha = float(settings.alpha or ALPHAS[settings.rule])
        floor = float(ALPHA_FLOOR if settings.alpha_floor is None else settings.alpha_floor)
        alphas = (alpha, floor) if settings.rule == "decaying" else (0.0, alpha)
        together, horizon = settings.rule == "batch", max(settings.horizon, 1)
        self.state = State(
            weights,
            clock,
            self.tables["fields"],
            together,
            float(settings.intercept),
            horizon,
            *alphas,
        )

    def refresh_state(self) -> None:
        self.state = self.state._replace(**cast(dict[str, Any], self.tables))

    def get_table_usage(self) -> TableUsage:
        marks = self.state.weights.marks
        return TableUsage(len(marks) - 1, int(np.count_nonzero(marks)) / len(marks), 0)

    def learn(self, samples: Samples) -> Steps:
        return learn(self.state, samples)

    def score(self, samples: Samples) -> Floats:
        return score(self.state, samples)

    def explain(self, parts: Samples) -> Floats:
        scores = self.score(parts)
        scores[1:] -= scores[0]
        return scores

    def next_pass(self) -> None:
        clock = self.state.clock
        clock.rows["passes"] += 1
        clock.rows["steps"] = 0
        clock.marks[0] = CHANGED


@entry
def learn(state: State, samples: Samples) -> Steps:
    count, rows, bias, time = (
        len(samples.labels),
        state.weights.rows,
        state.bias,
        state.clock.rows[0],
    )
    known.note(state.fields, samples)
    per_step = max(count, 1) if state.together else 1
    steps, errors = Steps(np.zeros(count), np.zeros(count)), np.zeros(count)
    for first in range(0, count, per_step):
        alpha = state.decaying_alpha / (1 + time.passes + time.steps) + state.constant_alpha
        for index in range(first, first + per_step):
            if samples.weights[index] > 0:
                _wake(samples, index, state.weights, 1 + time.samples // state.horizon)
                score, steps.scores[index] = _score(samples, index, rows, bias)
                errors[index] = samples.weights[index] * (samples.labels[index] - sigmoid(score))
                steps.alphas[index] = alpha
                time.samples += 1
                time.steps += 1
                state.clock.marks[0] = CHANGED
        for index in range(first, first + per_step):
            if samples.weights[index] > 0:
                _step(samples, index, rows, bias, alpha * errors[index])
    return steps


@entry
def score(state: State, samples: Samples) -> Floats:
    scores = np.empty(len(samples.labels))
    for index in range(len(scores)):
        scores[index] = _score(samples, index, state.weights.rows, state.bias)[0]
    return scores


@kernel
def _term(
    samples: Samples, index: int, rows: Records, bias: float, term: int
) -> tuple[np.uint64, float]:
    """The row and value of a feature, or of the intercept just past a sample's last feature."""
    if term == samples.bounds[index + 1]:
        return np.uint64(len(rows) - 1), bias
    value = min(max(samples.values[term], -LARGEST), LARGEST)
    return slot_of(samples.keys[term], len(rows) - 1), value


@kernel
def _wake(samples: Samples, index: int, weights: Table, epoch: int) -> None:
    """Readies a sample's rows for a change: keeps their stale weights, and starts new ones."""
    for term in range(samples.bounds[index], samples.bounds[index + 1] + 1):
        slot, _ = _term(samples, index, weights.rows, 0.0, term)
        row = weights.rows[slot]
        if row.epoch != epoch:
            row.stale_weight = row.weight
        if row.epoch == 0:
            row.weight = 1
        row.epoch = epoch
        weights.marks[slot] = CHANGED


@kernel
def _score(samples: Samples, index: int, rows: Records, bias: float) -> tuple[float, float]:
    score = stale_score = 0.0
    for term in range(samples.bounds[index], samples.bounds[index + 1] + 1):
        slot, value = _term(samples, index, rows, bias, term)
        score += rows[slot].weight * value
        stale_score += rows[slot].stale_weight * value
    return score, stale_score


@kernel
def _step(samples: Samples, index: int, rows: Records, bias: float, step: float) -> None:
    for term in range(samples.bounds[index], samples.bounds[index + 1] + 1):
        slot, value = _term(samples, index, rows, bias, term)
        rows[slot].weight += step * value
