"""The logistic function and its loss, finite for any score. A score is a log-odds."""

import math

import numpy as np

from logitd.model.arrays import Floats
from logitd.model.compiled import entry, kernel

LEAST_PROBABILITY = 1e-7


@kernel
def sigmoid(score: float) -> float:
    odds = math.exp(-abs(score))
    return (1.0 if score >= 0 else odds) / (1 + odds)


@entry
def probabilities_of(scores: Floats) -> Floats:
    probabilities = np.empty(len(scores))
    for index, score in enumerate(scores):
        probabilities[index] = sigmoid(score)
    return probabilities


def scores_of(probabilities: Floats) -> Floats:
    clipped = np.clip(probabilities, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    scores: Floats = np.log(clipped / (1 - clipped))
    return scores


@kernel
def log_loss(probability: float, label: float) -> float:
    """At most 16.1, so that one confident mistake cannot swamp a mean."""
    return -math.log(max(probability if label else 1 - probability, LEAST_PROBABILITY))
