"""One topic of a join: the parsed messages that are next, with their times."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitd.broker.reader import Reader
from logitd.broker.records import Messages
from logitd.join.times import Clock, bounds_of, guessed, note_arrival, possible
from logitd.join.waiting import Waiting
from logitd.model.arrays import Floats, Integers
from logitd.model.features.batches import Samples
from logitd.service.intake import Intake
from logitd.service.join.parsing import Parsed
from logitd.state.joining import Arrival, Timeline

FETCH_SECONDS = 0.05


@dataclass
class Head:
    messages: Messages
    parsed: Parsed
    waiting: Waiting  # the rows that are left

    @property
    def since(self) -> float:
        return float(self.waiting.dues[0]) if len(self.waiting.dues) else -math.inf


class Stream:
    """Parses what the reader supplies into heads, and moves the cursor as their rows are taken."""

    def __init__(
        self,
        reader: Reader,
        parse: Callable[[Messages], Parsed],
        intake: Intake,
        timeline: Timeline,
        window: float,
    ) -> None:
        self.reader, self.timeline = reader, timeline
        self._parse, self._intake, self._window = parse, intake, window
        self._clocks: dict[int, Clock] = {}
        self._seen_at = timeline.arrivals[-1].latest if timeline.arrivals else 0.0

    def _record_arrival(self) -> None:
        topic = self.reader.watch.topic()
        if topic.seen_at > self._seen_at and topic.written.keys() == topic.ends.keys():
            arrival = Arrival(self._seen_at, time.time(), topic.ends)
            note_arrival(self.timeline.arrivals, arrival, self._window)
            self._seen_at = topic.seen_at

    def _take_rows(self, head: Head, count: int) -> Samples:
        """Move the cursor past the first `count` rows of `head`, which must be whole messages."""
        messages, waiting = head.messages, head.waiting
        start = len(head.parsed.ids) - len(waiting.ids)
        if (faults := head.parsed.faults) is not None:
            taken = np.zeros_like(faults)
            taken[start : start + count] = faults[start : start + count]
            self._intake.reject(self.reader.name, messages, taken)
        partitions = messages.partitions[waiting.message_indices[:count]]
        partitions, last_rows = np.unique(partitions[::-1], return_index=True)
        clocks = waiting.clocks[count - 1 - last_rows]
        self.timeline.clocks.update(zip(partitions.tolist(), clocks.tolist(), strict=True))
        is_partial = count < len(waiting.ids)
        self.reader.advance(messages, int(waiting.message_indices[count]) if is_partial else None)
        head.waiting = waiting.part(slice(count, None))
        return head.parsed.samples.between(start, start + count)

    def _make_head(self, messages: Messages, of_labels: bool) -> Head:
        parsed = self._parse(messages)
        partitions, offsets = messages.partitions[parsed.owners], messages.offsets[parsed.owners]
        stamps = messages.timestamps[parsed.owners] / 1000
        times = stamps if parsed.times is None else parsed.times
        columns, order = np.empty((4, len(times))), np.argsort(partitions, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(partitions[order])) + 1):
            if not len(rows):
                continue
            partition = int(partitions[rows[0]])
            if partition not in self._clocks:
                self._clocks[partition] = Clock(self.timeline.clocks.get(partition, 0.0), of_labels)
            columns[:, rows] = self._compute_times(
                partition, offsets[rows], stamps[rows], times[rows]
            )
        times, clocks, dues, arrivals = columns
        labels = parsed.samples.labels
        waiting = Waiting(parsed.ids, labels, times, clocks, dues, arrivals, parsed.owners)
        return Head(messages, parsed, waiting)

    def _compute_times(
        self, partition: int, offsets: Integers, stamps: Floats, times: Floats
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The `times`, `clocks`, `dues` and `arrivals` of `Waiting`, for rows of one partition."""
        newer = Arrival(self._seen_at, time.time(), {})
        earliest, latest = bounds_of([*self.timeline.arrivals, newer], partition, offsets)
        arrivals = np.maximum(guessed(possible(stamps, latest), latest), earliest)
        times = possible(times, latest)
        clocks = self._clocks[partition].advance(times)
        fallback = np.minimum(arrivals, self._get_next_time(partition) or math.inf)
        return times, clocks, np.maximum(guessed(times, fallback), clocks), arrivals

    def _get_next_time(self, partition: int) -> float:
        """The time of the partition's next message in the merge, or 0 if that is unknown."""
        is_assigned = partition in self.reader.buffer.partitions
        seconds = self.reader.buffer.index.get_head_key(partition) / 1000 if is_assigned else 0
        return seconds if seconds < time.time() else 0


class MergedStream(Stream):
    """Events or replies. It has one head, with the rows of all partitions in timestamp order."""

    head: Head | None = None

    def refill(self) -> None:
        """Blocks up to `FETCH_SECONDS` if there is no head and Kafka has more."""
        self._record_arrival()
        if self.head:
            self.reader.fetch(0)
        else:
            for messages in self.reader.poll(
                FETCH_SECONDS * bool(self.reader.get_lagging_partitions())
            ):
                self.head = self._make_head(messages, of_labels=False)

    def take(self, head: Head, count: int) -> Samples:
        samples = self._take_rows(head, count)
        self.head = head if len(head.waiting.ids) else None
        return samples

    def get_oldest_time(self) -> float:
        """The time from which rows are still to be dealt with; infinite if none is known of."""
        oldest, partitions = math.inf, self.reader.get_lagging_partitions()
        if head := self.head:
            oldest = float(head.waiting.dues.min(initial=math.inf))
            counts = np.bincount(head.messages.partitions[head.waiting.message_indices])
            partitions -= set(np.flatnonzero(counts).tolist())
        clocks = self.timeline.clocks
        return min([oldest, *(max(clocks.get(p, 0.0), self._get_next_time(p)) for p in partitions)])


class LabelStream(Stream):
    """Each partition has its own head, so that it can be read as far as its clock requires."""

    @cached_property
    def _heads(self) -> dict[int, Head]:
        return {}

    def refill(self, is_waiting: bool) -> None:
        """Blocks up to `FETCH_SECONDS` if `is_waiting`."""
        self._record_arrival()
        self.reader.fetch(FETCH_SECONDS * is_waiting)

    def load_head(self, partition: int) -> Head | None:
        if partition not in self._heads and (messages := self.reader.buffer.take_next(partition)):
            self._heads[partition] = self._make_head(messages, of_labels=True)
        return self._heads.get(partition)

    def take(self, partition: int, count: int) -> None:
        self._take_rows(self._heads[partition], count)
        if not len(self._heads[partition].waiting.ids):
            del self._heads[partition]
