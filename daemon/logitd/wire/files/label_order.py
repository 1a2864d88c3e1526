"""Detects rows that are sorted or grouped by label, from the lengths of the runs of one label.

Labels in time order are often autocorrelated too. Their runs are many, irregular in length, and
ragged at the boundaries, which neither test below accepts.
"""

import math
from functools import cached_property

import numpy as np

from logitd.model.arrays import Floats, Integers

# Recording stops at the first limit, or at the second if the runs are too short for a sorted file.
MAX_RUN_COUNT = 2**20
MIXED_RUN_COUNT, MIXED_MEAN_RUN_LENGTH = 2**15, 8

# By number of blocks: the most rows in a block of the other label, per row of the rarer label.
MAX_STRAY_RATIOS = {2: 0.2, 4: 0.05, 8: 0.02, 16: 0.01, 32: 0.002}
MAX_CHANCE_PROBABILITY = 0.005
# More blocks than this must be long on average, or a short time series would qualify.
MAX_SHORT_BLOCK_COUNT, MIN_MEAN_BLOCK_LENGTH = 10, 250

# For many blocks. Runs that end at random have a coefficient of variation of 1 or more.
MIN_REGULAR_RUN_COUNT = 16
MAX_REGULAR_STRAY_RATIO = 0.02
MAX_LENGTH_VARIATION = 0.55
MIN_AUTOCORRELATION = 0.75


class LabelOrder:
    """Records where the label changes, in at most 8 MiB. Add all labels before reading a result."""

    def __init__(self) -> None:
        self.is_recording = True
        self._run_starts: list[Integers] = []
        self._run_count = self._row_count = 0
        self._last_label = math.nan

    def add_labels(self, labels: Floats) -> None:
        if not (self.is_recording and len(labels)):
            return
        run_starts = np.flatnonzero(labels != np.append(self._last_label, labels[:-1]))
        if len(run_starts):
            self._run_starts.append(self._row_count + run_starts)
        self._run_count += len(run_starts)
        self._row_count += len(labels)
        self._last_label = labels[-1]
        is_mixed = self._row_count < MIXED_MEAN_RUN_LENGTH * self._run_count
        self.is_recording = self._run_count < (MIXED_RUN_COUNT if is_mixed else MAX_RUN_COUNT)

    @property
    def may_be_grouped(self) -> bool:
        """False once no further label can make `is_grouped` true."""
        return self.is_recording or self.is_grouped

    @cached_property
    def is_grouped(self) -> bool:
        if self._run_count < 2:
            return False
        run_starts: Integers = np.concatenate(self._run_starts)
        run_lengths = np.append(run_starts[1:], self._row_count) - run_starts
        return _has_few_blocks(run_lengths) or _has_regular_blocks(run_lengths)


def _has_few_blocks(run_lengths: Integers) -> bool:
    """Test whether a few blocks of one label each fit the rows, better than chance allows."""
    row_count, minority_count = int(run_lengths.sum()), _count_minority(run_lengths)
    max_block_count = min(
        max(MAX_SHORT_BLOCK_COUNT, row_count // MIN_MEAN_BLOCK_LENGTH), max(MAX_STRAY_RATIOS)
    )
    if (len(run_lengths) - max_block_count) / 2 > MAX_STRAY_RATIOS[2] * minority_count:
        return False  # every other run would be a stray
    for block_count, stray_count in _count_strays(run_lengths, max_block_count).items():
        max_ratio = next(ratio for n, ratio in MAX_STRAY_RATIOS.items() if block_count <= n)
        if stray_count > max_ratio * minority_count:
            continue
        # Orders that fit as well, among all orders. The label counts determine one boundary.
        log_probability = (
            math.log(2)
            + _compute_log_binomial(row_count, block_count - 2)
            + _compute_log_binomial(row_count, stray_count)
            - _compute_log_binomial(row_count, minority_count)
        )
        if log_probability < math.log(MAX_CHANCE_PROBABILITY):
            return True
    return False


def _count_strays(run_lengths: Integers, max_block_count: int) -> dict[int, int]:
    """Return, for each number of blocks, the fewest rows in a block of the other label."""
    is_odd_run = np.arange(len(run_lengths)) % 2
    # strays[label, i]: in one block of that label, over the first i runs.
    strays = np.cumsum([run_lengths * is_odd_run, run_lengths * (1 - is_odd_run)], axis=1)
    strays = np.pad(strays, ((0, 0), (1, 0)))
    fewest, stray_counts = strays, {}
    for block_count in range(2, min(max_block_count, len(run_lengths)) + 1):
        fewest = strays + np.minimum.accumulate(fewest[::-1] - strays, axis=1)
        stray_counts[block_count] = int(fewest[:, -1].min())
    return stray_counts


def _has_regular_blocks(run_lengths: Integers) -> bool:
    """Test for long runs of similar length, as when each batch or day is sorted on its own."""
    row_count, minority_count = int(run_lengths.sum()), _count_minority(run_lengths)
    is_stray = run_lengths == 1
    if is_stray.sum() > MAX_REGULAR_STRAY_RATIO * minority_count:
        return False
    parities = np.flatnonzero(~is_stray) % 2
    block_starts = np.flatnonzero(np.diff(parities, prepend=-1))
    block_lengths = np.add.reduceat(run_lengths[~is_stray], block_starts)
    shuffled_run_count = 2 * minority_count * (1 - minority_count / row_count)
    max_run_count = (1 - MIN_AUTOCORRELATION) * shuffled_run_count
    return MIN_REGULAR_RUN_COUNT <= len(block_lengths) <= max_run_count and any(
        lengths.std() < MAX_LENGTH_VARIATION * lengths.mean()
        for lengths in (block_lengths[::2], block_lengths[1::2])
    )


def _count_minority(run_lengths: Integers) -> int:
    return int(min(run_lengths[::2].sum(), run_lengths[1::2].sum()))


def _compute_log_binomial(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
