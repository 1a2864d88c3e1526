"""Reads labels into the buffer, and knows up to when it has all of them."""

import math
import time
from collections.abc import Callable
from typing import cast

import numpy as np

from logitd.api.draft import Draft
from logitd.join.buffer import Buffer
from logitd.join.matching import Frontier
from logitd.join.settings import PATIENCE
from logitd.model.arrays import Integers
from logitd.service.join.stream import LabelStream
from logitd.settings import Settings
from logitd.state.joining import Joining

IDLE_SECONDS = 300  # without a label, after which a partition's clock no longer holds others back
HEAD_START = 3600  # seconds by which events may start before labels, or else none were being sent


class Labels:
    def __init__(
        self,
        open_stream: Callable[[str], LabelStream],
        buffer: Buffer,
        draft: Draft,
        settings: Settings,
    ) -> None:
        self._buffer, self._progress, self._settings = buffer, draft.progress, settings
        self._state = cast(Joining, draft.progress.join)
        self._gaps = draft.progress.gaps
        self.stream = open_stream(settings.topic("labels"))
        if self._state.first_label is None:
            # Earlier labels may have expired. For requests, perhaps none was ever sent.
            self._state.first_label = time.time()
            was_serving = draft.head is not None and not settings.events_topic
            offsets = self.stream.reader.cursor.offsets
            self._state.doubted = [p for p, offset in offsets.items() if offset or was_serving]
        self._doubt_after_gaps()
        self._caught_up: dict[int, float] = {}
        self._goals: dict[int, tuple[float, int]] = {}  # a time, and the partition's end then
        self._last_read: dict[int, float] = {}
        self._is_waiting = False  # for a fetch, with no other labels to read

    def read(self, blocked_at: float, now: float, outcomes: Integers) -> tuple[bool, bool]:
        """Whether any were read or are on their way, and whether some found no room.

        Once the buffer is half full, only those are read that the oldest event may need.
        """
        stream, buffer = self.stream, self._buffer
        stream.refill(self._is_waiting)
        self._doubt_after_gaps()
        clocks, needed = (
            stream.timeline.clocks,
            blocked_at + PATIENCE * self._settings.window_seconds,
        )
        has_moved = is_full = is_pending = False
        lagging = stream.reader.get_lagging_partitions() & stream.reader.buffer.partitions.keys()
        for partition in sorted(lagging, key=lambda partition: clocks.get(partition, 0)):
            wanted = max(buffer.capacity // 2 - buffer.count, 0)
            is_needed = clocks.get(partition, 0) < needed < math.inf
            if is_full or not (wanted or is_needed):
                continue
            if not (head := stream.load_head(partition)):
                is_pending = True
                continue
            waiting = head.waiting
            if is_needed:
                wanted = max(wanted, 1 + int(np.searchsorted(waiting.clocks, needed)))
            count = buffer.admit(waiting.part(slice(wanted)), now, outcomes)
            is_full |= count < min(wanted, len(waiting.ids))
            if count or not len(waiting.ids):
                if count:
                    self._note_next(partition, float(waiting.dues[0]))
                stream.take(partition, count)
                has_moved, self._last_read[partition] = True, now
        self._note_catching_up(now)
        self._is_waiting = is_pending and not has_moved
        return has_moved or is_pending, is_full

    def frontier(self) -> Frontier:
        state, topic = self._state, self.stream.reader.watch.topic()
        clocks = np.array([self.stream.timeline.clocks.get(p, 0.0) for p in topic.ends])
        caught_up = np.array([self._caught_up.get(p, 0.0) for p in topic.ends])
        last_read = np.array([self._last_read.get(p, math.inf) for p in topic.ends])
        clocks[(caught_up >= topic.seen_at) & (caught_up > last_read + IDLE_SECONDS)] = clocks.max()
        window = self._settings.window_seconds
        return Frontier(
            window=window,
            implied_negatives=self._settings.implied_negatives,
            clocks=clocks,
            caught_up=caught_up,
            lost_until=max(float(state.lost_until), (state.first_label or 0) - window - HEAD_START),
            hurried_until=float(state.hurried_until),
            shed_until=float(state.shed_until),
            share_kept=float(state.share_kept),
        )

    def _note_catching_up(self, now: float) -> None:
        topic, offsets = self.stream.reader.watch.topic(), self.stream.reader.cursor.offsets
        for partition, end in topic.written.items():
            self._last_read.setdefault(partition, now)
            for seen_at, goal in self._goals.pop(partition, (0, 0)), (topic.seen_at, end):
                if offsets.get(partition, -1) < goal:
                    self._goals[partition] = seen_at, goal
                    break
                if seen_at:
                    self._caught_up[partition] = seen_at
                    self._note_next(partition, seen_at)

    def _doubt_after_gaps(self) -> None:
        for gap in self._progress.gaps:
            if gap.topic == self.stream.reader.name and gap not in self._gaps:
                self._state.doubted = sorted({*self._state.doubted, gap.partition})
        self._gaps = self._progress.gaps

    def _note_next(self, partition: int, next_label: float) -> None:
        """Takes the time of a partition's next label, or a time at which it had none."""
        state = self._state
        state.first_label = min(state.first_label or math.inf, next_label)
        if partition in state.doubted:
            state.doubted.remove(partition)
            state.lost_until = max(state.lost_until, next_label)
