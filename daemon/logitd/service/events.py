"""What the loops tell the monitor. The learner's events may come from another process."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple, Self

from logitd.model.figures import Totals
from logitd.state.header import Header
from logitd.state.joining import Joining
from logitd.state.progress import Gap, Progress
from logitd_client.messages import Reply


class Pulse(NamedTuple):
    """A loop is turning. A problem keeps the daemon from being ready."""

    loop: str
    problem: str | None


class Backlog(NamedTuple):
    """Of a join."""

    labels_unread: int
    events_waiting: int
    since: float  # the time of the oldest
    buffer_fill: float


class Learning(NamedTuple):
    """The learner is active and this far behind, or a standby if `lag` is None."""

    lag: int | None
    join: Backlog | None = None


class Loaded(NamedTuple):
    """A loop has taken this commit from Redis."""

    loop: str
    head: Header


class Committed(NamedTuple):
    """Counts only what this commit added."""

    head: Header
    learned: int
    rejections: dict[str, int]
    gaps: list[Gap]
    totals: Totals
    seconds: float
    join_before: Joining
    duplicate_count: int
    lost_offset_count: int
    lost_term_count: int

    @classmethod
    def between(cls, parent: Header | None, head: Header, totals: Totals, seconds: float) -> Self:
        before, after = parent.progress if parent else Progress(), head.progress
        return cls(
            head,
            after.samples_learned - before.samples_learned,
            Counter(after.rejections) - Counter(before.rejections),
            [gap for gap in after.gaps if gap not in before.gaps],
            totals,
            seconds,
            before.join or Joining(),
            after.samples_duplicate - before.samples_duplicate,
            after.lost_offset_count - before.lost_offset_count,
            head.lost_term_count - (parent.lost_term_count if parent else 0),
        )


class Answered(NamedTuple):
    replies: list[Reply]
    seconds: list[float]  # since each request's timestamp
    fields: tuple[int, int]  # how many were unknown to the model, and how many there were


class Failed(NamedTuple):
    loop: str


Event = Pulse | Learning | Loaded | Committed | Answered | Failed
Report = Callable[[Event], None]
