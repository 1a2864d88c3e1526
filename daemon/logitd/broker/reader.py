"""Reads every partition of a topic, from the offsets that the model has stored."""

import time
from contextlib import ExitStack, closing

import structlog
from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import LogTruncationError, OffsetOutOfRangeError

from logitd.broker.buffers import TimestampReader, TopicBuffer
from logitd.broker.internals import FETCH_SIZES, PartitionFetcher
from logitd.broker.records import Messages, Position
from logitd.broker.search import RunEndFinder, Search
from logitd.broker.watch import Detail, Topic, Watch
from logitd.model.arrays import Integers
from logitd.state.cursors import create_cursor, replace_cursor, update_cursor_ids
from logitd.state.progress import COMPACTED, Cursor, Gap, Progress
from logitd_client.cluster import open_admin, open_consumer
from logitd_client.connection import Connection

log = structlog.get_logger()

STUCK_SECONDS = 30
MAX_FETCHED_BYTES = 16 * 2**20  # over all partitions
COMPACTION_LOG_SECONDS = 60  # between log lines


class TopicReplacedError(ConnectionError):
    """What has been read since the last commit cannot be trusted."""


def was_read_before(connection: Connection) -> bool:
    """Whether a learner of this model has ever mirrored its offsets, as far as Kafka recalls."""
    group = connection.group("learner")
    with closing(open_admin(connection)) as admin:
        return any(place.offset > 0 for place in admin.list_group_offsets(group)[group].values())


class Reader:
    """Keeps the topic's cursor, and the gaps, in `progress`.

    The caller must `advance` past the messages of each partition in the order it took them.
    Methods that fetch raise `ConnectionError` while Kafka is unreachable.
    """

    def __init__(
        self,
        connection: Connection,
        name: str,
        progress: Progress,
        is_stored: bool = True,
        *,
        detail: Detail = "ends",
        is_merged: bool = True,
        read_timestamps: TimestampReader | None = None,
    ) -> None:
        """Unless `progress` is as it was stored, it may include another topic of the same name.

        `is_merged` and `read_timestamps` are those of `TopicBuffer`.
        """
        self.name = name
        self.buffer = TopicBuffer(is_merged, read_timestamps)
        self._progress = progress
        self._moved = time.monotonic()
        self._polled_for = 0.0  # `Topic.seen_at` of the last poll
        self._next_compaction_log = 0.0
        self._is_refilling = False
        self._search: tuple[int, int, Search] | None = None  # with its partition and key
        with ExitStack() as stack:
            self.watch = stack.enter_context(closing(Watch(connection, name, detail)))
            topic = self.watch.topic()
            self._consumer = open_consumer(
                connection,
                group_id=connection.group("learner"),
                auto_offset_reset="none",
                **FETCH_SIZES,
            )
            stack.callback(self._consumer.close, timeout_ms=2000)
            self._fetcher = PartitionFetcher(self._consumer, name)
            self._finder = stack.enter_context(
                RunEndFinder(connection, name, self.watch, read_timestamps)
            )
            self.cursor = self._cursor_for(topic, is_stored)
            self._assign(topic)
            self._connections = stack.pop_all()

    def poll(self, timeout: float) -> list[Messages]:
        """Take the next batch in timestamp order, if one comes within `timeout` seconds."""
        deadline = time.monotonic() + timeout
        while True:
            is_starved = self._is_refilling or self.buffer.is_starved()
            has_more = self.fetch(max(deadline - time.monotonic(), 0) if is_starved else 0)
            # A merge after each response would soon stop at the next partition without data.
            self._is_refilling = is_starved and has_more and len(self.buffer.partitions) > 1
            if not self._is_refilling and (messages := self._take_merged()):
                return [messages]
            if time.monotonic() >= deadline:
                return []

    def fetch(self, timeout: float) -> bool:
        """Refill `buffer`. Blocks up to `timeout` seconds if it has nothing to decode.

        Returns whether it received data, and another call can be expected to add more.
        """
        topic = self.watch.topic()
        if topic.ends.keys() - self.buffer.partitions.keys() - topic.leaderless:
            self._assign(topic)
        if self.buffer.decode(self.cursor.skips, time.time()):
            timeout, self._moved = 0, time.monotonic()
        if self.buffer.has_undecoded:
            return True
        is_requested, has_lag = self._request(topic)
        if is_requested and self._receive(timeout):
            self._moved = time.monotonic()
            self.buffer.decode(self.cursor.skips, time.time())
            if self.buffer.has_undecoded:
                return True
            is_requested, has_lag = self._request(topic)
            if is_requested:
                self._fetcher.send_request()
            return has_lag
        if timeout and not is_requested:
            time.sleep(timeout)
        if not has_lag:
            self._moved = time.monotonic()
        elif time.monotonic() > self._moved + STUCK_SECONDS:
            raise ConnectionError(f"Kafka has messages in {self.name} that it does not deliver")
        return False

    def advance(self, messages: Messages, count: int | None = None) -> None:
        """Move the cursor past `messages`, or past the first `count` of them."""
        positions = messages.get_positions(messages.count if count is None else count)
        for partition, (offset, epoch) in positions.items():
            self.cursor.offsets[partition], self.cursor.epochs[partition] = offset, epoch
            if len((buffer := self.buffer.partitions[partition]).lost_ranges):
                self._record_compaction(partition, buffer.pop_lost_ranges(offset))

    def skip_to_last(self, count: int) -> None:
        """Leaves about that many messages to be read."""
        ends, offsets = self.watch.topic().ends, self.cursor.offsets
        each = -(-count // len(ends))
        for partition, offset in offsets.items():
            self._seek(partition, max(offset, ends.get(partition, 0) - each))

    def lag(self) -> int:
        offsets = self.cursor.offsets
        ends = self.watch.topic().ends
        return sum(max(end - offsets.get(partition, 0), 0) for partition, end in ends.items())

    def get_lagging_partitions(self) -> set[int]:
        offsets = self.cursor.offsets
        return {p for p, end in self._get_ends().items() if offsets.get(p, 0) < end}

    def mirror(self) -> None:
        """Copy the offsets to a consumer group, for lag tools. Reading never resumes from it."""
        offsets = self.cursor.offsets.items()
        self._consumer.commit_async(
            {self._place(partition): OffsetAndMetadata(offset) for partition, offset in offsets}
        )

    def close(self) -> None:
        self._connections.close()

    def _cursor_for(self, topic: Topic, is_stored: bool) -> Cursor:
        current = create_cursor(self._progress, topic.id)
        cursor = self._progress.cursors.setdefault(self.name, current)
        if cursor.is_same_topic(current):
            update_cursor_ids(self._progress, cursor, current)
            return cursor
        if not is_stored:
            raise TopicReplacedError(f"{self.name} was deleted and created again")
        for partition, offset in cursor.offsets.items():
            self._note(Gap(self.name, partition, offset, 0, "topic re-created"))
        replace_cursor(self._progress, self.name, current)
        return current

    def _assign(self, topic: Topic) -> None:
        """Add the new partitions. One without a leader or a stored offset is added later."""
        offsets, buffers = self.cursor.offsets, self.buffer.partitions
        offsets |= self.watch.beginnings(topic.ends.keys() - offsets.keys() - topic.leaderless)
        if added := {p: self._get_position(p) for p in offsets.keys() - buffers.keys()}:
            self.buffer.add_partitions(added, time.time())
            max_bytes = min(MAX_FETCHED_BYTES // len(buffers), FETCH_SIZES["fetch_max_bytes"])
            self._fetcher.assign({p: b.decoded_end for p, b in buffers.items()}, max_bytes)

    def _get_position(self, partition: int) -> Position:
        return Position(self.cursor.offsets[partition], self.cursor.epochs.get(partition, -1))

    def _get_ends(self) -> dict[int, int]:
        """The highest known end offsets, from the watch or from fetch responses."""
        ends, stable_offsets = self.watch.topic().ends, self._fetcher.stable_offsets
        return ends | {p: end for p, end in stable_offsets.items() if end > ends.get(p, 0)}

    def _request(self, topic: Topic) -> tuple[bool, bool]:
        """Select what to fetch. Returns whether to poll, and whether Kafka has data for it.

        While some partitions are full, idle ones alone are polled only once a second.
        """
        for partition, buffer in self.buffer.partitions.items():
            if buffer.is_draining and self.cursor.offsets[partition] == buffer.decoded_end.offset:
                self.buffer.reset(partition, self._get_position(partition))
                self._fetcher.seek(partition, self._get_position(partition))
        positions, ends = self.buffer.get_fetch_positions(), self._get_ends()
        has_lag = any(offset < ends.get(p, 0) for p, (offset, _) in positions.items())
        is_complete = len(positions) == len(self.buffer.partitions) and all(
            positions.get(p) == b.decoded_end for p, b in self.buffer.partitions.items()
        )
        is_requested = has_lag or is_complete or topic.seen_at > self._polled_for
        self._fetcher.request(positions if is_requested else {}, is_long_poll=is_complete)
        return is_requested, has_lag

    def _receive(self, timeout: float) -> bool:
        """Poll the consumer. Returns whether it delivered data."""
        self._polled_for = self.watch.topic().seen_at
        try:
            responses = self._fetcher.poll(timeout)
        except OffsetOutOfRangeError as error:
            self.watch.confirm()
            for key, offset in error.args[0].items():
                if not self._drain_before_error(key.partition, offset):
                    self._step_into_range(key.partition)
            return False
        except LogTruncationError as error:
            self.watch.confirm()
            for key, divergence in error.divergent_offsets.items():
                offset = divergence.offset if divergence else None
                if not self._drain_before_error(key.partition, offset or 0):
                    self._step_back(key.partition, offset)
            return False
        for fetched in responses:
            self.buffer.add_fetched(fetched)
        return bool(responses)

    def _drain_before_error(self, partition: int, error_offset: int) -> bool:
        """If the cursor is behind the failed fetch, first use up the buffer, then fetch again."""
        buffer = self.buffer.partitions[partition]
        if self.cursor.offsets[partition] == max(buffer.index_end.offset, error_offset):
            return False
        self.buffer.drain(partition)
        self._fetcher.seek(partition, Position(buffer.decoded_end.offset, -1))
        return True

    def _take_merged(self) -> Messages | None:
        leaderless = self.watch.topic().leaderless
        messages = self.buffer.take_merged(self._get_ends(), leaderless, time.monotonic())
        self._continue_search()
        return messages

    def _continue_search(self) -> None:
        """Take a step towards the end of a run that the merge waits for, if there is one."""
        if not self._search:
            if not (run := self.buffer.find_unknown_run()):
                return
            self._search = *run, self._finder.find_run_end(*run, self._get_ends().get(run[0], 0))
        partition, key, search = self._search
        try:
            next(search)
        except StopIteration as result:
            self.buffer.index.set_run_end(partition, key, result.value)
            self._search = None

    def _record_compaction(self, partition: int, ranges: Integers) -> None:
        if not len(ranges) or not self.cursor.is_learned:
            return
        start, end, lost_count = ranges[0, 0], ranges[-1, 1], (ranges[:, 1] - ranges[:, 0]).sum()
        gap = Gap(self.name, partition, int(start), int(end), COMPACTED, int(lost_count))
        if time.monotonic() < self._next_compaction_log:
            self._progress.add_gap(gap)
        else:
            self._next_compaction_log = time.monotonic() + COMPACTION_LOG_SECONDS
            self._note(gap)

    def _step_into_range(self, partition: int) -> None:
        offset = self.cursor.offsets[partition]
        if offset < (beginning := self.watch.beginnings([partition])[partition]):
            self._jump(partition, beginning, "expired")
        elif offset > (end := self.watch.ends([partition])[partition]):
            self._jump(partition, end, "truncated")

    def _step_back(self, partition: int, divergence: int | None) -> None:
        """With no record of where the logs diverged, only the range of offsets can tell."""
        if divergence is None:
            self._seek(partition, self.cursor.offsets[partition])
        else:
            self._jump(partition, divergence, "truncated")

    def _jump(self, partition: int, offset: int, cause: str) -> None:
        self._note(Gap(self.name, partition, self.cursor.offsets[partition], offset, cause))
        if cause == "truncated":  # the offsets from here on will be given to other samples
            self.cursor.skips = [
                skip._replace(end=min(skip.end, offset)) if skip.partition == partition else skip
                for skip in self.cursor.skips
            ]
        self._seek(partition, offset)

    def _seek(self, partition: int, offset: int) -> None:
        self.cursor.offsets[partition], self.cursor.epochs[partition] = offset, -1
        self.buffer.reset(partition, Position(offset, -1))
        self._fetcher.seek(partition, Position(offset, -1))
        self._fetcher.stable_offsets.pop(partition, None)

    def _note(self, gap: Gap) -> None:
        log.error("Kafka no longer has the stored offset", gap=gap)
        self._progress.add_gap(gap)

    def _place(self, partition: int) -> TopicPartition:
        return TopicPartition(self.name, partition)
