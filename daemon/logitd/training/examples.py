"""Keeps some of a file's messages, which unlike parsed samples still have their field names."""

import heapq

import numpy as np

from logitd.model.features.batches import Texts

MAX_EXAMPLE_COUNT, MAX_EXAMPLE_BYTES = 5000, 2**20


class Examples:
    """The messages of highest priority: the first ones, or with `rng` a uniform sample."""

    def __init__(self, rng: np.random.Generator | None = None) -> None:
        self._rng = rng
        self._heap: list[tuple[float, bytes]] = []
        self._byte_count = self._row_count = 0
        self._min_priority = -np.inf

    def get_messages(self) -> list[bytes]:
        return [message for _, message in sorted(self._heap, reverse=True)]

    def add_messages(self, texts: Texts) -> None:
        count = len(texts.starts)
        priorities = self._rng.random(count) if self._rng else -self._row_count - np.arange(count)
        self._row_count += count
        indices = np.flatnonzero(priorities > self._min_priority)
        for index in indices[np.argsort(-priorities[indices])].tolist():
            if priorities[index] <= self._min_priority:
                return
            self._add_message(float(priorities[index]), texts.message(index))

    def _add_message(self, priority: float, message: bytes) -> None:
        """The message of lowest priority may exceed the byte limit, so that there is always one."""
        heap = self._heap
        heapq.heappush(heap, (priority, message))
        self._byte_count += len(message)
        while (
            len(heap) > MAX_EXAMPLE_COUNT or self._byte_count - len(heap[0][1]) > MAX_EXAMPLE_BYTES
        ):
            self._min_priority, dropped = heapq.heappop(heap)
            self._byte_count -= len(dropped)
