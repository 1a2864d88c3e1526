"""A bounded buffer for expensive requests, so that cheaper ones can be answered ahead of them."""

from collections import Counter, deque
from typing import NamedTuple

from logitd.broker.records import Message

CAPACITY_BYTES = 128 * 2**20
OBJECT_OVERHEAD_BYTES = 300  # of a message or a header in Python


class DeferredRequest(NamedTuple):
    message: Message
    timestamp_ms: int
    size_bytes: int


class DeferredRequests:
    """One FIFO queue per partition, served round-robin.

    A partition may hold as many bytes as the buffer has free. One partition can therefore take
    half of the capacity, and any number of them leave space for another.
    """

    def __init__(self, capacity_bytes: int = CAPACITY_BYTES) -> None:
        self._queues: dict[int, deque[DeferredRequest]] = {}  # in round-robin order; none is empty
        self._used_bytes: Counter[int] = Counter()
        self._free_bytes = capacity_bytes

    def __bool__(self) -> bool:
        return bool(self._queues)

    def append(self, partition: int, message: Message, timestamp_ms: int) -> None:
        """Always accepts the message. The caller stops reading a partition that `is_full`."""
        size = OBJECT_OVERHEAD_BYTES + len(message.key or b"") + len(message.value)
        size += sum(OBJECT_OVERHEAD_BYTES + len(k) + len(v) for k, v in message.headers)
        request = DeferredRequest(message, timestamp_ms, size)
        self._queues.setdefault(partition, deque()).append(request)
        self._add_used_bytes(partition, size)

    def pop_next(self) -> DeferredRequest:
        """Remove and return the oldest request of the next partition in round-robin order."""
        partition = next(iter(self._queues))
        queue = self._queues.pop(partition)
        request = queue.popleft()
        if queue:
            self._queues[partition] = queue
        self._add_used_bytes(partition, -request.size_bytes)
        return request

    def is_full(self, partition: int) -> bool:
        return self._used_bytes[partition] >= self._free_bytes

    def is_half_empty(self, partition: int) -> bool:
        return 2 * self._used_bytes[partition] < self._free_bytes

    def get_first_offsets(self) -> dict[int, int]:
        return {partition: queue[0].message.offset for partition, queue in self._queues.items()}

    def discard_partition(self, partition: int) -> None:
        self._queues.pop(partition, None)
        self._add_used_bytes(partition, -self._used_bytes[partition])

    def _add_used_bytes(self, partition: int, size: int) -> None:
        self._used_bytes[partition] += size
        self._free_bytes -= size
