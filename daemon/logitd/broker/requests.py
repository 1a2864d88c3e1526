"""Reads requests as one of a group of servers, and sends their replies."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing

from kafka import OffsetAndMetadata, TopicPartition

from logitd.broker.batches import RUN_BYTES, Fetched, unpack
from logitd.broker.deferred import DeferredRequests
from logitd.broker.internals import FETCH_SIZES, enable_batch_reads, finish_every_join, poll_batches
from logitd.broker.records import Messages
from logitd.broker.replies import Replies
from logitd.broker.turns import Turns
from logitd.broker.watch import Watch
from logitd_client.cluster import open_consumer
from logitd_client.connection import Connection

COMMIT_INTERVAL_SECONDS = 0.25
IDLE_POLL_SECONDS = 1.0
MAX_FETCH_PROCESSING_SECONDS = 2.0


class Requests:
    """An offset is committed only after Kafka has acknowledged the replies to all before it."""

    def __init__(self, connection: Connection, from_now_on: bool) -> None:
        """`from_now_on` leaves out the requests from before the first server ever started."""
        self._topic = name = connection.topic("requests")
        with ExitStack() as stack:
            self.watch = stack.enter_context(closing(Watch(connection, name, "partitions")))
            self._turns = turns = stack.enter_context(closing(Turns()))
            self._consumer = open_consumer(
                connection,
                group_id=connection.group("servers"),
                auto_offset_reset="latest" if from_now_on else "earliest",
                session_timeout_ms=6000,  # the least that brokers allow by default
                heartbeat_interval_ms=1000,
                metadata_max_age_ms=5000,  # how soon added partitions are noticed
                kafka_client=turns.client,
                **FETCH_SIZES,
            )
            stack.callback(self._consumer.close, timeout_ms=2000)
            self.replies = stack.enter_context(closing(Replies(connection, turns)))
            enable_batch_reads(self._consumer)
            finish_every_join(self._consumer)
            self._consumer.subscribe([name])
            self._helper = stack.enter_context(ThreadPoolExecutor(1))
            self._connections = stack.pop_all()
        self.deferred = DeferredRequests()
        self._unread_runs: Iterator[Messages] = iter(())
        self._paused: set[TopicPartition] = set()
        self._read_offsets: dict[int, int] = {}  # those that have not been committed
        self._next_commit_time = 0.0
        self._confirmed_offsets: Future[dict[int, int]] | None = None

    def poll(self) -> list[Messages]:
        """Return the next requests, about 1 MiB at most. Blocks only while none is `deferred`.

        Before the next call, each request returned here or popped from `deferred` must have its
        reply in `replies`, or be in `deferred`.
        """
        self.watch.topic()
        self._commit_offsets_async()
        if runs := self._read_runs():
            self._turns.run_ready_tasks()
        else:
            self._unread_runs = self._unpack_fetch(self._fetch_requests())
            runs = self._read_runs()
        self._read_offsets |= {run.partition: run.next_offset for run in runs}
        return runs

    def commit_offsets(self) -> None:
        """Block until every reply is acknowledged, and the offsets are committed."""
        self.replies.flush()
        offsets = self._confirmed_offsets.result() if self._confirmed_offsets else {}
        offsets |= self._confirm_topic(self._take_answered_offsets())
        self._consumer.commit(self._select_assigned(offsets), timeout_ms=5000)

    def close(self) -> None:
        self._connections.close()

    def _read_runs(self) -> list[Messages]:
        runs, size = [], 0
        while size < 2 * RUN_BYTES and (run := next(self._unread_runs, None)):
            runs.append(run)
            size += run.size
        return runs

    def _fetch_requests(self) -> list[Fetched]:
        has_uncommitted = self._read_offsets or self._confirmed_offsets
        timeout = COMMIT_INTERVAL_SECONDS if has_uncommitted else IDLE_POLL_SECONDS
        if self.deferred or self._paused:
            self._pause_full_partitions()
            self._turns.run_ready_tasks()
        # After a rebalance, the consumer needs a nonzero timeout to fetch committed offsets.
        if self.deferred and self._consumer._subscription.has_all_fetch_positions():
            timeout = 0
        fetches = poll_batches(self._consumer, timeout)
        if self.deferred:
            self._discard_revoked_partitions()
            # The consumer would keep up to 8 MiB for each paused partition.
            self._consumer._fetcher._paused_completed_fetches.clear()
        if sum(len(fetched.data) for fetched in fetches) > RUN_BYTES:
            self._consumer._fetcher.send_fetches()  # prefetch, as a backlog is likely
        return fetches

    def _discard_revoked_partitions(self) -> None:
        assigned = {tp.partition for tp in self._consumer.assignment()}
        for partition in self._read_offsets.keys() - assigned:
            del self._read_offsets[partition]
            self.deferred.discard_partition(partition)

    def _pause_full_partitions(self) -> None:
        deferred, was_paused = self.deferred, self._paused
        assignment = self._consumer.assignment()
        self._paused = {
            tp
            for tp in assignment
            if deferred.is_full(tp.partition)
            or (tp in was_paused and not deferred.is_half_empty(tp.partition))
        }
        self._consumer.pause(*self._paused)
        self._consumer.resume(*(was_paused & assignment) - self._paused)

    def _unpack_fetch(self, fetches: list[Fetched]) -> Iterator[Messages]:
        """Give each partition an equal time slice, and rewind it to refetch what does not fit.

        A compressed fetch can hold minutes of work, during which the consumer would neither fetch
        other partitions nor take part in a rebalance.
        """
        end_time = time.monotonic() + MAX_FETCH_PROCESSING_SECONDS
        for index, fetched in enumerate(sorted(fetches, key=lambda fetched: len(fetched.data))):
            now = time.monotonic()
            deadline = now + (end_time - now) / (len(fetches) - index)
            partition, offset, is_past_deadline = fetched.partition, fetched.offset, False
            for run in unpack(fetched):
                if is_past_deadline or self.deferred.is_full(partition):
                    self._consumer.seek(TopicPartition(self._topic, partition), offset)
                    break
                yield run
                offset, is_past_deadline = run.next_offset, time.monotonic() > deadline

    def _commit_offsets_async(self) -> None:
        if self._confirmed_offsets and self._confirmed_offsets.done():
            self._consumer.commit_async(self._select_assigned(self._confirmed_offsets.result()))
            self._confirmed_offsets = None
        is_due = time.monotonic() > self._next_commit_time
        if self._read_offsets and is_due and not self._confirmed_offsets:
            self.replies.flush()
            offsets = self._take_answered_offsets()
            self._confirmed_offsets = self._helper.submit(self._confirm_topic, offsets)
            self._next_commit_time = time.monotonic() + COMMIT_INTERVAL_SECONDS

    def _take_answered_offsets(self) -> dict[int, int]:
        """Return each partition's first unanswered offset. One with deferred requests stays due."""
        read_offsets, deferred_offsets = self._read_offsets, self.deferred.get_first_offsets()
        self._read_offsets = {partition: read_offsets[partition] for partition in deferred_offsets}
        return read_offsets | deferred_offsets

    def _confirm_topic(self, offsets: dict[int, int]) -> dict[int, int]:
        self.watch.confirm()
        return offsets

    def _select_assigned(self, offsets: dict[int, int]) -> dict[TopicPartition, OffsetAndMetadata]:
        assigned = (tp for tp in self._consumer.assignment() if tp.partition in offsets)
        return {tp: OffsetAndMetadata(offsets[tp.partition]) for tp in assigned}
