"""Combines the lanes' scores: a logistic model of them, learned by constrained Kalman steps.

The coefficients are non-negative and sum to at most 1. Apart from a bias that all samples share,
the result therefore lies between 0 and the lanes' scores: it can neither invert nor amplify them.
Unconstrained coefficients grow large with opposite signs, and fail once the lanes diverge.
"""

import numpy as np

from logitd.model.arrays import Floats, Record
from logitd.model.compiled import kernel, subroutine
from logitd.model.logistic import sigmoid
from logitd.model.vector import WIDTH, Vector, load, store

# The parameters are a coefficient for each lane, and then the bias.
BIAS, PARAMETER_COUNT = WIDTH, WIDTH + 1
PRIOR_MEAN = np.array([1 / WIDTH] * WIDTH + [0.0])
# The prior lets it trade one lane for another quickly, and change their sum slowly.
TRADE_VARIANCE, SUM_VARIANCE = 0.4, 0.002
PROCESS_NOISE = 5e-7  # the fraction of the way back to the prior, for each sample

PROJECTION_INTERVAL = 32  # samples
PROJECTION_ITERATIONS = 6
# Each row c is the constraint c . parameters <= limit.
CONSTRAINTS = np.array([*-np.eye(WIDTH, PARAMETER_COUNT), [1.0] * WIDTH + [0.0]])
CONSTRAINT_LIMITS = np.array([0.0] * WIDTH + [1.0])

_VECTOR, _MATRIX = (PARAMETER_COUNT,), (PARAMETER_COUNT, PARAMETER_COUNT)
STATE = np.dtype(
    [
        ("served", "f8", _VECTOR),  # the mean as of its last projection
        ("stale", "f8", _VECTOR),  # what was served at the start of the epoch
        ("mean", "f8", _VECTOR),
        ("covariance", "f8", _MATRIX),
        ("prior_covariance", "f8", _MATRIX),
        ("step_count", "i8"),
        ("scratch", "f8", (2, PARAMETER_COUNT)),
    ]
)


def initialize(state: Record, bias_variance: float) -> None:
    prior = np.zeros(_MATRIX)
    prior[:WIDTH, :WIDTH] = TRADE_VARIANCE * (np.eye(WIDTH) - 1 / WIDTH) + SUM_VARIANCE
    prior[BIAS, BIAS] = bias_variance
    state["served"] = state["mean"] = PRIOR_MEAN
    state["covariance"] = state["prior_covariance"] = prior


@kernel
def combine_scores(parameters: Floats, scores: Vector) -> float:
    score: float = _sum(load(parameters) * scores) + parameters[BIAS]
    return score


@kernel
def start_epoch(state: Record) -> None:
    _copy(state.served, state.stale)


@kernel
def learn(state: Record, scores: Vector, label: float, weight: float) -> None:
    if scores[0] == 0:
        return  # the lanes have learned nothing yet, and the bias must not stand in for them
    mean, covariance = state.mean, state.covariance
    # The covariance times the inputs. The bias does not fit in the vector of the coefficients.
    direction, bias_direction = load(covariance[BIAS]), combine_scores(covariance[BIAS], scores)
    for lane in range(WIDTH):
        direction += load(covariance[lane]) * scores[lane]
    p, variance = sigmoid(combine_scores(mean, scores)), _sum(direction * scores) + bias_direction
    # As in the lanes, a weight above 1 stops counting as its step nears one unit of score.
    excess = max(weight - 1, 0.0) * abs(label - p)
    gain = weight / (1 + (excess + weight * p * (1 - p)) * variance)
    _add_to_row(mean, direction, bias_direction, gain * (label - p))
    for row in range(PARAMETER_COUNT):
        factor = (direction[row] if row < WIDTH else bias_direction) * gain * p * (1 - p)
        _add_to_row(covariance[row], direction, bias_direction, -factor)
    state.step_count += 1
    if state.step_count % PROJECTION_INTERVAL == 0:
        _add_process_noise(state)
        _project_mean(state)
        _copy(state.mean, state.served)


@kernel
def _add_process_noise(state: Record) -> None:
    """Move back towards the prior, so that the combiner never stops adapting."""
    rate = PROCESS_NOISE * PROJECTION_INTERVAL
    for row in range(PARAMETER_COUNT):
        state.mean[row] += rate * (PRIOR_MEAN[row] - state.mean[row])
        for column in range(PARAMETER_COUNT):
            difference = state.prior_covariance[row, column] - state.covariance[row, column]
            state.covariance[row, column] += rate * difference


@subroutine
def _project_mean(state: Record) -> None:
    """Move to the most probable point that meets the constraints (Hildreth's method)."""
    mean, direction, multipliers = state.mean, state.scratch[0], state.scratch[1]
    multipliers[:] = 0
    for _ in range(PROJECTION_ITERATIONS):
        for index in range(len(CONSTRAINTS)):
            violation = _dot(CONSTRAINTS[index], mean) - CONSTRAINT_LIMITS[index]
            if violation <= 0 and multipliers[index] == 0:
                continue
            for row in range(PARAMETER_COUNT):
                direction[row] = _dot(CONSTRAINTS[index], state.covariance[row])
            step = max(violation / _dot(CONSTRAINTS[index], direction), -multipliers[index])
            multipliers[index] += step
            for row in range(PARAMETER_COUNT):
                mean[row] -= step * direction[row]
    # The iteration is approximate; the constraints are not.
    for lane in range(WIDTH):
        mean[lane] = max(mean[lane], 0.0)
    store(mean, load(mean) / max(_dot(CONSTRAINTS[-1], mean), 1.0))


@kernel
def _add_to_row(row: Floats, lane_values: Vector, bias_value: float, factor: float) -> None:
    store(row, load(row) + lane_values * factor)
    row[BIAS] += bias_value * factor


@kernel
def _sum(vector: Vector) -> float:
    total: float = (vector[0] + vector[1]) + (vector[2] + vector[3])
    return total


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for index in range(PARAMETER_COUNT):
        total += left[index] * right[index]
    return total


@kernel
def _copy(source: Floats, target: Floats) -> None:
    for index in range(PARAMETER_COUNT):
        target[index] = source[index]
