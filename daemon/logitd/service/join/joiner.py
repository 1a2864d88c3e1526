"""Turns events into samples, once each has its label or its window has closed."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from typing import TypeVar

import numpy as np

from logitd.api.draft import Draft
from logitd.broker.buffers import TimestampReader
from logitd.broker.reader import Reader
from logitd.broker.records import Messages
from logitd.join.buffer import EVENT, REPLY, Buffer
from logitd.join.forgetting import expire, make_room
from logitd.join.matching import NOT_LEARNED, match
from logitd.join.outcomes import EVENT_OUTCOMES, LABEL_OUTCOMES
from logitd.model.arrays import Floats, Integers
from logitd.model.features.batches import Samples
from logitd.model.logistic import scores_of
from logitd.model.quality import Window
from logitd.model.rules.rule import Steps
from logitd.service.events import Backlog
from logitd.service.intake import Intake
from logitd.service.join.labels import Labels
from logitd.service.join.parsing import Parsed, Parser
from logitd.service.join.stream import LabelStream, MergedStream, Stream
from logitd.settings import Settings
from logitd.state.joining import Joining, Timeline

EXPIRY_SECONDS = 30

S = TypeVar("S", bound=Stream)


class Joiner(ExitStack):
    """Keeps all its state in the draft. Wherever a turn raises, that state is consistent."""

    def __init__(self, draft: Draft, intake: Intake, served: Window, settings: Settings) -> None:
        super().__init__()
        self.is_busy = True
        self._progress, self._served, self._settings = draft.progress, served, settings
        self._state = draft.progress.join = draft.progress.join or Joining()
        self._buffer = Buffer(draft.model.tables, settings.label_buffer)
        self._done = EVENT | (REPLY if settings.scored_topics else 0)
        self._expire_at = 0.0
        parser = Parser(settings, draft.model, intake)

        def open_stream(
            stream_type: type[S],
            name: str,
            parse: Callable[[Messages], Parsed],
            read_timestamps: TimestampReader | None = None,
        ) -> S:
            reader = Reader(
                settings,
                name,
                draft.progress,
                draft.is_as_loaded,
                detail="written",
                is_merged=stream_type is MergedStream,
                read_timestamps=read_timestamps,
            )
            stack.enter_context(closing(reader))
            reader.cursor.is_learned = name == settings.joined_topic
            timeline = self._state.timelines.setdefault(reader.cursor.topic_id, Timeline())
            return stream_type(reader, parse, intake, timeline, settings.window_seconds)

        with ExitStack() as stack:
            self._labels = Labels(
                lambda name: open_stream(LabelStream, name, parser.labels),
                self._buffer,
                draft,
                settings,
            )
            parse = parser.events if settings.events_topic else parser.requests
            has_times = settings.events_topic and settings.time_field
            read_timestamps = parser.read_event_timestamps if has_times else None
            self._events = open_stream(MergedStream, settings.joined_topic, parse, read_timestamps)
            self._replies = [
                open_stream(MergedStream, name, parser.replies) for name in settings.scored_topics
            ]
            self.push(stack.pop_all())
        self.readers = [s.reader for s in (self._labels.stream, self._events, *self._replies)]

    def turn(self) -> Samples | None:
        """Blocks briefly. The caller must learn what it returns."""
        streams, now = [self._events, *self._replies], time.time()
        for stream in streams:
            stream.refill()
        blocked_at = min((s.head.since for s in streams if s.head), default=math.inf)
        oldest = min(stream.get_oldest_time() for stream in streams)
        events, labels = _tallies()
        try:
            self.is_busy, is_full = self._labels.read(blocked_at, now, labels)
            for stream in self._replies:
                if scored := self._take(stream, REPLY, *_tallies()):
                    self._score(*scored)
            taken = self._take(self._events, EVENT, events, labels)
            self._forget(oldest, now, is_full and not self.is_busy, labels)
        finally:
            self._state.events = _added(self._state.events, EVENT_OUTCOMES, events)
            self._state.labels = _added(self._state.labels, LABEL_OUTCOMES, labels)
        if not taken:
            return None
        self._progress.samples_learned += int(np.count_nonzero(taken[1] != NOT_LEARNED))
        return _labelled(*taken)

    def backlog(self) -> Backlog:
        oldest, fill = self._events.get_oldest_time(), self._buffer.count / self._buffer.capacity
        since = oldest if 0 < oldest < math.inf else math.nan
        return Backlog(self._labels.stream.reader.lag(), self._events.reader.lag(), since, fill)

    def _take(
        self, stream: MergedStream, who: int, events: Integers, labels: Integers
    ) -> tuple[Samples, Floats] | None:
        """Take the leading rows of the stream's head whose outcome is decided."""
        if not (head := stream.head):
            self.is_busy |= bool(stream.reader.get_lagging_partitions())
            return None
        frontier = self._labels.frontier()
        found, resent = match(self._buffer.store, head.waiting, frontier, who, events, labels)
        self._state.lost_until = max(self._state.lost_until, resent)
        if len(head.waiting.ids) and not len(found):
            return None
        self.is_busy = True
        return stream.take(head, len(found)), found

    def _score(self, replies: Samples, found: Floats) -> None:
        steps = Steps(scores_of(replies.labels), np.zeros(len(found)))
        self._served.add(_labelled(replies, found), steps)
        totals = self._served.take_totals()
        self._state.replies_scored += totals.samples
        self._state.replies_mistaken += totals.mistakes

    def _forget(self, oldest: float, now: float, is_stuck: bool, labels: Integers) -> None:
        buffer, state, window = self._buffer, self._state, self._settings.window_seconds
        if is_stuck or now > self._expire_at:
            expire(buffer, state, oldest, now, window, self._done, labels)
            self._expire_at = now + min(window / 2, EXPIRY_SECONDS)
        if is_stuck:
            make_room(buffer, state, oldest, self._settings, self._done, labels)
            self.is_busy = True


def _labelled(samples: Samples, found: Floats) -> Samples:
    weights = samples.weights * (found != NOT_LEARNED)
    return samples._replace(labels=np.maximum(found, 0), weights=weights)


def _tallies() -> tuple[Integers, Integers]:
    return np.zeros(len(EVENT_OUTCOMES), np.int64), np.zeros(len(LABEL_OUTCOMES), np.int64)


def _added(counts: dict[str, int], names: Sequence[str], more: Integers) -> dict[str, int]:
    return dict(Counter(counts) + Counter(dict(zip(names, more.tolist(), strict=True))))
