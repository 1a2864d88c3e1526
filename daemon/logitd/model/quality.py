"""Tallies of scored samples, and the figures that follow from them.

A tally has a row of sums for each label, so tallies add up. Each row ends with a histogram
of scores, which gives the AUC.
"""

import math

import numpy as np

from logitd.model import drift
from logitd.model.arrays import Floats, Records
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Samples
from logitd.model.figures import Quality, Totals
from logitd.model.logistic import LEAST_PROBABILITY, log_loss, sigmoid
from logitd.model.rules.rule import Steps

COUNT, COUNT_ABOVE, WEIGHT, WEIGHT_ABOVE, PROBABILITY, LOSS, ALPHA, RUNS, HISTOGRAM = range(9)
BINS = 512
WIDEST_SCORE = -math.log(LEAST_PROBABILITY)

BLOCKS = 20  # to a window of the usual size
MOST_BLOCKS = 100 * BLOCKS
ENOUGH_OF_EACH_LABEL = 100


class Window:
    """The latest `size` samples, in whole blocks, and more while one label is scarce among them."""

    def __init__(self, size: int, threshold: float) -> None:
        self._block_size = math.ceil(size / BLOCKS)
        self._threshold = threshold
        self._blocks = np.zeros((MOST_BLOCKS + 1, 2, HISTOGRAM + BINS))  # a ring
        self._unreported = np.zeros((2, HISTOGRAM + BINS))
        self._count = 0
        self._previous_label = -1
        self._drift = np.zeros(1, drift.STATE)

    def add(self, samples: Samples, steps: Steps) -> None:
        self._count, self._previous_label = _add(
            samples,
            steps,
            self._threshold,
            self._unreported,
            self._blocks,
            self._block_size,
            self._count,
            self._previous_label,
            self._drift,
        )

    def take_totals(self) -> Totals:
        """Sums over the samples that were added since the last call."""
        negative, positive = self._unreported[:, :HISTOGRAM].tolist()
        drifts = int(self._drift["alarms"][0])
        self._unreported[:] = self._drift["alarms"] = 0
        return Totals(
            true_positives=int(positive[COUNT_ABOVE]),
            false_positives=int(negative[COUNT_ABOVE]),
            true_negatives=int(negative[COUNT] - negative[COUNT_ABOVE]),
            false_negatives=int(positive[COUNT] - positive[COUNT_ABOVE]),
            weight=negative[WEIGHT] + positive[WEIGHT],
            loss=negative[LOSS] + positive[LOSS],
            drifts=drifts,
            drift_score=float(self._drift["sums"]["evidence"].max()) / drift.ALARM,
        )

    def quality(self) -> Quality | None:
        tally = self._tally()
        return _quality_of(tally) if self._count else None

    def histogram(self) -> tuple[Floats, Floats, Floats]:
        """The score in the middle of each bin, and the weight of its negatives and positives."""
        negatives, positives = self._tally()[:, HISTOGRAM:]
        return ((np.arange(BINS) + 0.5) * 2 / BINS - 1) * WIDEST_SCORE, negatives, positives

    def _tally(self) -> Floats:
        newest = (self._count - 1) // self._block_size
        return _recent(self._blocks, newest, BLOCKS * self._block_size)


@entry
def _add(
    samples: Samples,
    steps: Steps,
    threshold: float,
    total: Floats,
    blocks: Floats,
    block_size: int,
    count: int,
    previous_label: int,
    drifts: Records,
) -> tuple[int, int]:
    """Add each sample to `total` and to its block. Return the new count and the last label."""
    for index in range(len(samples.labels)):
        label, weight = int(samples.labels[index]), samples.weights[index]
        if weight == 0:
            continue
        number, place = divmod(count, block_size)
        block = number % len(blocks)
        if place == 0:
            blocks[block] = 0
        count += 1
        probability = sigmoid(steps.scores[index])
        above = 1.0 if probability > threshold else 0.0
        loss = log_loss(probability, label)
        drift.observe(drifts[0], label, weight, loss)
        sums = (
            1.0,
            above,
            weight,
            weight * above,
            weight * probability,
            weight * loss,
            steps.alphas[index],
            1.0 if label != previous_label else 0.0,
        )
        previous_label = label
        for column in range(HISTOGRAM):
            total[label, column] += sums[column]
            blocks[block, label, column] += sums[column]
        blocks[block, label, HISTOGRAM + _bin_of(steps.scores[index])] += weight
    return count, previous_label


@kernel
def _bin_of(score: float) -> int:
    return int(min(max((score / WIDEST_SCORE + 1) * BINS / 2, 0), BINS - 1))


@entry
def _recent(blocks: Floats, newest: int, size: int) -> Floats:
    tally = np.zeros(blocks.shape[1:])
    for number in range(newest, max(newest - len(blocks), -1), -1):
        tally += blocks[number % len(blocks)]
        negatives, positives = tally[0, COUNT], tally[1, COUNT]
        if negatives + positives >= size and min(negatives, positives) >= ENOUGH_OF_EACH_LABEL:
            break
    return tally


def _quality_of(tally: Floats) -> Quality:
    negative, positive = tally[:, :HISTOGRAM].tolist()
    both = tally.sum(axis=0).tolist()
    shares = negative[WEIGHT] / both[WEIGHT], positive[WEIGHT] / both[WEIGHT]
    missed = positive[WEIGHT] - positive[WEIGHT_ABOVE]
    negatives, positives = tally[:, HISTOGRAM:]
    ordered_pairs = float(positives @ (np.cumsum(negatives) - negatives / 2))
    return Quality(
        samples=int(both[COUNT]),
        error_rate=(negative[WEIGHT_ABOVE] + missed) / both[WEIGHT],
        baseline_error_rate=min(shares),
        log_loss=both[LOSS] / both[WEIGHT],
        baseline_log_loss=sum(share * math.log(1 / share) for share in shares if share),
        auc=_ratio(ordered_pairs, negative[WEIGHT] * positive[WEIGHT]),
        precision=_ratio(positive[WEIGHT_ABOVE], both[WEIGHT_ABOVE]),
        recall=_ratio(positive[WEIGHT_ABOVE], positive[WEIGHT]),
        calibration=_ratio(both[PROBABILITY], positive[WEIGHT]),
        alpha=both[ALPHA] / both[COUNT],
        label_autocorrelation=_compute_autocorrelation(
            negative[COUNT], positive[COUNT], both[RUNS]
        ),
    )


def _compute_autocorrelation(
    negative_count: float, positive_count: float, run_count: float
) -> float | None:
    """Compare the number of label changes with that of a random order (Wald and Wolfowitz)."""
    expected_change_count = 2 * negative_count * positive_count / (negative_count + positive_count)
    return 1 - (run_count - 1) / expected_change_count if expected_change_count else None


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
