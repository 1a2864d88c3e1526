"""How well a model has done, as plain records."""

from typing import NamedTuple

from msgspec import Struct


class TableUsage(NamedTuple):
    row_count: int  # allocated now
    occupancy: float  # rows in use, divided by the most that `table_bits` allows
    lost_term_count: int  # occurrences of terms that had been seen before but had no row


class Totals(Struct, frozen=True):
    """Sums over some samples. The four outcomes count samples; the loss is weighted."""

    true_positives: int
    false_positives: int
    true_negatives: int
    false_negatives: int
    weight: float
    loss: float
    drifts: int  # times that the loss was found to have risen
    drift_score: float  # how near the next time is, from 0 to 1

    @property
    def mistakes(self) -> int:
        return self.false_positives + self.false_negatives

    @property
    def samples(self) -> int:
        return self.true_positives + self.true_negatives + self.mistakes


class Quality(Struct, frozen=True, forbid_unknown_fields=True):
    """Weighted figures over some samples; None where those samples do not define one.

    The baseline knows the share of positives among them, and nothing else.
    """

    samples: int
    error_rate: float
    baseline_error_rate: float
    log_loss: float
    baseline_log_loss: float
    auc: float | None
    precision: float | None
    recall: float | None
    calibration: float | None  # the mean prediction over the share of positives
    alpha: float
    label_autocorrelation: float | None = None  # at lag 1: near 0 if shuffled, near 1 in long runs
