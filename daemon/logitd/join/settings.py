"""What to join, and for how long. These settings may change between starts."""

from dataclasses import dataclass

from logitd.durations import seconds_in
from logitd.errors import require
from logitd.model.fields import ID, LABEL, TIME, Path, by_path

PATIENCE = 1.1  # windows, by the labels' own clock, which may be a little ahead of some of them


@dataclass(frozen=True, kw_only=True)
class JoinSettings:
    label_window: str | None = None  # switches joining on
    implied_negatives: bool = False
    events_topic: str | None = None
    served_topics: tuple[str, ...] = ()
    labels_id_field: str = "id"
    labels_label_field: str = "label"
    labels_time_field: str | None = None
    labels_are_positive: bool = False
    label_buffer: int = 2_000_000

    def __post_init__(self) -> None:
        if self.label_window is None:
            wants_it = self.implied_negatives or self.events_topic or self.labels_are_positive
            require(not (wants_it or self.served_topics), "joining needs a label_window")
        else:
            require(self.window_seconds >= 1, "label_window must be like 30s, 15m, 2h, 1d or 4w")
        require(100 <= self.label_buffer <= 10**9, "label_buffer must be from 100 to a billion")
        require(
            self.implied_negatives or not self.labels_are_positive,
            "with labels_are_positive, only implied_negatives can teach what a negative is",
        )
        self.label_facts()

    @property
    def window_seconds(self) -> float:
        return seconds_in(self.label_window or "") or 0.0

    def label_facts(self) -> dict[Path, int]:
        label = None if self.labels_are_positive else self.labels_label_field
        return by_path({ID: self.labels_id_field, LABEL: label, TIME: self.labels_time_field})
