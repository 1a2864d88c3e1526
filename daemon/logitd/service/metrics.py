"""Every Prometheus series. Counters start at 0 with the process; gauges describe the model."""

import math
from collections.abc import Sequence

from prometheus_client import Counter, Gauge, Histogram

from logitd.join.outcomes import EVENT_OUTCOMES, LABEL_OUTCOMES
from logitd.model.features.faults import Fault
from logitd.service.events import Answered, Backlog, Committed, Learning
from logitd.service.series import SECONDS, Latencies, QualityGauges, Series
from logitd.state.header import Header
from logitd.state.joining import Joining
from logitd.wire.requests import ERROR_CODES
from logitd_client.messages import Prediction, Predictions

OUTCOMES = ("true_positives", "false_positives", "true_negatives", "false_negatives")
BYTES = tuple(4**power for power in range(5, 15))

# The fields of `Quality`, and the gauges that show them.
WINDOW = {
    "samples": ("window_samples", "Samples in the recent window"),
    "error_rate": ("error_rate", "Share of wrong labels in the window"),
    "baseline_error_rate": (
        "baseline_error_rate",
        "Error rate of always giving the commoner label",
    ),
    "log_loss": ("log_loss", "Mean log loss in the window"),
    "baseline_log_loss": ("baseline_log_loss", "Log loss of always giving the share of positives"),
    "auc": ("auc", "Area under the ROC curve in the window"),
    "precision": ("precision", "Share of predicted positives that were positive"),
    "recall": ("recall", "Share of positives that were predicted"),
    "calibration": ("calibration_ratio", "Mean prediction over the share of positives"),
    "alpha": ("alpha", "Mean step size applied in the window"),
    "label_autocorrelation": (
        "label_autocorrelation",
        "Correlation of each label in the window with the previous one",
    ),
}
SERVED = {
    field: (f"served_{name}", f"As logitd_{name}, for the replies that were served")
    for field, (name, _) in WINDOW.items()
    if field not in ("alpha", "label_autocorrelation")
}
BACKLOG = (  # the fields of `Backlog`
    ("join_labels_lag", "Offsets of the labels topic not yet read"),
    ("join_events_waiting", "Offsets of the events' topic not yet decided"),
    ("join_oldest_event_timestamp_seconds", "Time of the oldest event that waits"),
    ("join_buffer_ratio", "Share of label_buffer in use"),
)
RECENT_FIELDS = 100_000


class CommonMetrics:
    def __init__(self, series: Series, loops: Sequence[str]) -> None:
        self.version = series.one(Gauge, "model_version", "The version served, or else committed")
        self.setbacks = series.counters("setbacks", "Times a loop started again", "loop", loops)


class LearnerMetrics:
    def __init__(self, series: Series) -> None:
        one, reasons = series.one, [fault.reason for fault in Fault]
        self._learned = one(Counter, "samples_learned", "Samples learned and committed")
        self._rejected = series.counters("samples_rejected", "Messages rejected", "reason", reasons)
        self._duplicates = one(Counter, "samples_duplicate", "Samples skipped as exact repeats")
        self._mistakes = one(Counter, "mistakes", "Samples whose label was predicted wrongly")
        self._outcomes = series.counters("outcomes", "The confusion counts", "outcome", OUTCOMES)
        self._loss = one(Counter, "loss", "Sum of log loss times sample weight")
        self._weight = one(Counter, "sample_weight", "Sum of sample weights")
        self._gaps = one(Counter, "offset_gaps", "Times that Kafka no longer had the next offset")
        self._lost = one(Counter, "offsets_lost", "Offsets removed before they were read")
        self._repairs = one(Counter, "repairs", "Commits that made up for what Redis had lost")
        self._seconds = one(Histogram, "commit_seconds", "Time a commit took", buckets=SECONDS)
        self._bytes = one(Histogram, "commit_bytes", "Size of a commit's rows", buckets=BYTES)
        self._committed = one(Gauge, "last_commit_timestamp_seconds", "Time of the last commit")
        self._lifetime = one(Gauge, "model_samples", "Samples learned since the model was new")
        self._occupancy = one(Gauge, "table_occupancy_ratio", "Rows in use over the most allowed")
        self._table_rows = one(Gauge, "table_rows", "Rows that the table has grown to")
        self._lost_terms = one(Counter, "lost_terms", "Occurrences of recurring terms with no row")
        self._active = one(Gauge, "learner_active", "1 for the active learner, 0 for a standby")
        self._lag = one(Gauge, "consumer_lag", "Offsets of the samples topic not yet learned")
        self._drifts = one(Counter, "drifts", "Times that the loss was found to have risen")
        self._drift_score = one(Gauge, "drift_score", "How near the next drift is, from 0 to 1")
        self._quality = QualityGauges(series, WINDOW)
        self._join = JoinMetrics(series)

    def show_standing(self, learning: Learning) -> None:
        self._active.set(learning.lag is not None)
        self._lag.set(learning.lag or 0)
        self._join.show_backlog(learning.join)
        if learning.lag is None:
            self._quality.show(None)
            self._join.quality.show(None)

    def show_head(self, head: Header) -> None:
        self._committed.set(head.version / 1000)
        self._lifetime.set(head.progress.samples_learned)
        self._occupancy.set(head.occupancy)
        self._table_rows.set(head.table_rows)
        self._quality.show(head.quality)
        self._join.quality.show(head.served)

    def count(self, commit: Committed) -> None:
        for reason, count in commit.rejections.items():
            self._rejected[reason].inc(count)
        for outcome, counter in self._outcomes.items():
            counter.inc(getattr(commit.totals, outcome))
        self._mistakes.inc(commit.totals.mistakes)
        self._loss.inc(commit.totals.loss)
        self._weight.inc(commit.totals.weight)
        self._gaps.inc(len(commit.gaps))
        self._lost.inc(commit.lost_offset_count)
        self._repairs.inc(bool(commit.head.note))
        self._seconds.observe(commit.seconds)
        self._bytes.observe(commit.head.size)
        self._drifts.inc(commit.totals.drifts)
        self._drift_score.set(commit.totals.drift_score)
        self._join.count(commit.join_before, commit.head.progress.join or Joining())
        self._lost_terms.inc(commit.lost_term_count)
        self._duplicates.inc(commit.duplicate_count)
        self._learned.inc(commit.learned)


class JoinMetrics:
    def __init__(self, series: Series) -> None:
        one = series.one
        self._events = series.counters("join_events", "Events decided", "outcome", EVENT_OUTCOMES)
        self._labels = series.counters("join_labels", "Labels decided", "outcome", LABEL_OUTCOMES)
        self._scored = one(Counter, "served_scored", "Replies compared with their labels")
        self._mistakes = one(Counter, "served_mistakes", "Replies whose label was wrong")
        self._backlog = [one(Gauge, *gauge) for gauge in BACKLOG]
        self.quality = QualityGauges(series, SERVED)

    def show_backlog(self, backlog: Backlog | None) -> None:
        for gauge, value in zip(self._backlog, backlog or Backlog(0, 0, math.nan, 0), strict=True):
            gauge.set(value)

    def count(self, before: Joining, after: Joining) -> None:
        _add(self._events, before.events, after.events)
        _add(self._labels, before.labels, after.labels)
        self._scored.inc(after.replies_scored - before.replies_scored)
        self._mistakes.inc(after.replies_mistaken - before.replies_mistaken)


def _add(counters: dict[str, Counter], before: dict[str, int], after: dict[str, int]) -> None:
    for name, count in after.items():
        counters[name].inc(count - before.get(name, 0))


class ServerMetrics:
    def __init__(self, series: Series) -> None:
        one = series.one
        self._predictions = one(Counter, "predictions", "Predictions served, one for each instance")
        self._errors = series.counters("request_errors", "Error replies", "code", ERROR_CODES)
        self._seconds = Latencies(
            series, "request_seconds", "From a request's timestamp to its reply"
        )
        self._fields = one(Counter, "request_fields", "Fields in requests that the model uses")
        self._unknown = one(Counter, "unknown_fields", "Those never learned by that name and type")
        self._recent_unknown = self._recent_fields = 0.0
        one(Gauge, "unknown_field_ratio", "Their share in recent requests").set_function(
            lambda: self._recent_unknown / self._recent_fields if self._recent_fields else math.nan
        )

    def count(self, answered: Answered) -> None:
        predictions = 0
        for reply in answered.replies:
            if isinstance(reply, Prediction):
                predictions += 1
            elif isinstance(reply, Predictions):
                predictions += len(reply.labels)
            else:
                self._errors[reply.error.code].inc()
        self._predictions.inc(predictions)
        self._seconds.observe(answered.seconds)
        unknown, fields = answered.fields
        self._unknown.inc(unknown)
        self._fields.inc(fields)
        kept = math.exp(-fields / RECENT_FIELDS)
        self._recent_unknown = kept * self._recent_unknown + unknown
        self._recent_fields = kept * self._recent_fields + fields
