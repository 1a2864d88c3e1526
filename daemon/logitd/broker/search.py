"""Finds where a long run of equal timestamps ends in a partition, without reading all of it."""

import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from functools import cached_property

import numpy as np
from kafka.errors import KafkaError

from logitd.broker.batches import decode_batches
from logitd.broker.buffers import STALL_SECONDS, TimestampReader
from logitd.broker.internals import PartitionFetcher
from logitd.broker.merge import INVALID, KEY_WINDOW, NO_TIME, mask_invalid_timestamps
from logitd.broker.records import Messages, Position
from logitd.broker.watch import Watch
from logitd_client.cluster import open_consumer
from logitd_client.connection import Connection

FETCH_BYTES = 2**14
POLL_SECONDS = 0.05
RETRY_SECONDS = 60  # after a failed search, during which runs are taken to last to the end

Search = Generator[None, None, int]  # blocks briefly between yields, and returns its result


class RunEndFinder(ExitStack):
    """Opens a consumer of its own on first use. A result depends only on the log's contents."""

    def __init__(
        self,
        connection: Connection,
        name: str,
        watch: Watch,
        read_timestamps: TimestampReader | None,
    ) -> None:
        super().__init__()
        self._connection, self._name, self._watch = connection, name, watch
        self._read_timestamps = read_timestamps
        self._retry_at = 0.0

    def find_run_end(self, partition: int, key: int, end: int) -> Search:
        """Find an offset up to `end` at which the merge keys rise above `key`."""
        if time.monotonic() > self._retry_at:
            with suppress(KafkaError, TimeoutError):
                return (yield from self._search(partition, key, end))
            self._retry_at = time.monotonic() + RETRY_SECONDS
        return end

    @cached_property
    def _fetcher(self) -> PartitionFetcher:
        consumer = open_consumer(self._connection, auto_offset_reset="none")
        self.callback(consumer.close, timeout_ms=2000)
        return PartitionFetcher(consumer, self._name)

    def _search(self, partition: int, key: int, end: int) -> Search:
        """Verify the answer of Kafka's time index, and bisect if a wrong timestamp misled it."""
        if self._read_timestamps:
            low = self._watch.beginnings([partition])[partition]
        elif (low := self._watch.find_offset(partition, key + 1)) < 0:
            return end
        high, middle = end, low
        while low < high:
            if (yield from self._fetch_key(partition, middle, end)) > key:
                high = middle
            else:
                low = middle + 1
            middle = (low + high) // 2
        return high

    def _fetch_key(self, partition: int, offset: int, end: int) -> Search:
        """Read the merge key of the first message from `offset` on."""
        timestamps, deadline = np.zeros(0, np.int64), time.monotonic() + STALL_SECONDS
        self._fetcher.assign({partition: Position(offset, -1)}, FETCH_BYTES)
        while len(timestamps) < KEY_WINDOW and offset < end:
            if time.monotonic() > deadline:
                raise TimeoutError(f"no data from partition {partition} at offset {offset}")
            yield
            self._fetcher.request({partition: Position(offset, -1)}, is_long_poll=False)
            for fetched in self._fetcher.poll(POLL_SECONDS):
                while fetched.batches and len(timestamps) < KEY_WINDOW:
                    messages = decode_batches(fetched, FETCH_BYTES)
                    messages = messages.copy_range(0, min(messages.count, KEY_WINDOW))
                    read = self._read_timestamps or Messages.get_merge_timestamps
                    timestamps = np.append(timestamps, read(messages))
                offset, deadline = fetched.offset, time.monotonic() + STALL_SECONDS
        key = mask_invalid_timestamps(timestamps[:KEY_WINDOW], time.time()).min(initial=INVALID)
        return NO_TIME if key == INVALID else int(key)
