"""Events, replies or labels that have been read, and wait their turn."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from logitd.model.arrays import Floats, Integers


class Waiting(NamedTuple):
    """Rows in the order of learning. A row whose id is 0 only has to be passed over."""

    ids: Integers
    labels: Floats
    times: Floats  # NaN where a message's own time is impossible
    clocks: Floats  # how far its partition had come by then; in order within a partition
    dues: Floats  # when its window starts: its time, or the best guess, and not before its clock
    arrivals: Floats  # when Kafka got it, as far as that can be known
    message_indices: Integers  # in their batch; the instances of a request share one

    def part(self, rows: slice) -> Self:
        columns: Iterable[Any] = self
        return type(self)(*(column[rows] for column in columns))
