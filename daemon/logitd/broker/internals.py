"""Reaches inside kafka-python's consumer, to read whole batches and to mend its group joins."""

from collections import deque
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.consumer.fetcher import Fetcher
from kafka.errors import KafkaTimeoutError
from kafka.record.default_records import DefaultRecordBatch

from logitd.broker.batches import Batch, Fetched, find_batches
from logitd.broker.records import Position

FETCH_SIZES = {"fetch_max_bytes": 8 * 2**20, "max_partition_fetch_bytes": 8 * 2**20}
LONG_POLL_MS, SHORT_POLL_MS = 500, 5
JOIN_MS = 30_000
IN_TRANSACTION = DefaultRecordBatch.TRANSACTIONAL_MASK | DefaultRecordBatch.CONTROL_MASK


class PartitionFetcher:
    """Fetches record batches of one topic, only for the partitions and offsets that are requested.

    The consumer must read committed. Unlike with `pause()`, no response is left inside it.
    """

    def __init__(self, consumer: KafkaConsumer, topic: str) -> None:
        enable_batch_reads(consumer)
        self.stable_offsets: dict[int, int] = {}  # by partition, from its latest fetch response
        self._consumer, self._topic = consumer, topic
        self._requested: Mapping[int, Position] = {}
        self._states: dict[int, Any] = {}  # the consumer's own, by partition
        fetcher = consumer._fetcher
        self._list_fetchable = fetcher._fetchable_partitions
        self._drain_responses = fetcher.fetched_records
        self._parse_response = fetcher._parse_fetched_data
        fetcher._fetchable_partitions = self._list_requested
        fetcher.fetched_records = self._drain_and_clear_request
        fetcher._parse_fetched_data = self._parse_and_record_end

    def assign(self, positions: Mapping[int, Position], max_partition_bytes: int) -> None:
        """Replace the assignment. A larger record batch comes alone in its response."""
        assigned = [TopicPartition(self._topic, partition) for partition in positions]
        self._consumer.assign(assigned)
        self._consumer._fetcher.config["max_partition_fetch_bytes"] = max_partition_bytes
        self._states = {
            key.partition: self._consumer._subscription.assignment[key] for key in assigned
        }
        for partition, position in positions.items():
            self.seek(partition, position)

    def seek(self, partition: int, position: Position) -> None:
        """With the epoch of the offset before, the broker tells if its log has since diverged."""
        target = OffsetAndMetadata(position.offset, "", position.epoch)
        self._consumer._subscription.seek(TopicPartition(self._topic, partition), target)

    def request(self, positions: Mapping[int, Position], is_long_poll: bool) -> None:
        """Select what to fetch, until a `poll` returns data.

        A broker has one fetch in flight, so a long poll delays any partition that is left out.
        """
        for partition, position in positions.items():
            if self._states[partition].position.offset != position.offset:
                self.seek(partition, position)
        wait_ms = LONG_POLL_MS if is_long_poll else SHORT_POLL_MS
        self._consumer._fetcher.config["fetch_max_wait_ms"] = wait_ms
        self._requested = positions

    def send_request(self) -> None:
        """Start the fetch without waiting for its response."""
        self._consumer._fetcher.send_fetches()

    def poll(self, timeout: float) -> list[Fetched]:
        """Block up to `timeout` seconds. Raises what `KafkaConsumer.poll` raises."""
        return poll_batches(self._consumer, timeout)

    def _list_requested(self) -> list[TopicPartition]:
        return [key for key in self._list_fetchable() if key.partition in self._requested]

    def _drain_and_clear_request(self, *arguments: Any, **options: Any) -> Any:
        """The consumer would otherwise fetch the same partitions again, before the caller can."""
        records, is_partial = self._drain_responses(*arguments, **options)
        if records:
            self._requested = {}
        return records, is_partial or bool(records)

    def _parse_and_record_end(self, response: Any) -> Any:
        if not response.partition_data.error_code:
            partition = response.topic_partition.partition
            self.stable_offsets[partition] = response.partition_data.last_stable_offset
        return self._parse_response(response)


def enable_batch_reads(consumer: KafkaConsumer) -> None:
    """Prepare a consumer for `poll_batches`. It must read committed."""
    consumer._fetcher.PartitionRecords = _WholeBatches
    _forget_timeouts(consumer._fetcher._net)
    _never_idle_with_data(consumer._fetcher)
    _skip_known_coordinator(consumer)


def poll_batches(consumer: KafkaConsumer, timeout: float) -> list[Fetched]:
    return [*chain(*consumer.poll(timeout * 1000, max_records=2**31).values())]


def finish_every_join(consumer: KafkaConsumer) -> None:
    """Make `poll()` see a group join through, or raise.

    A join that completes between two polls is lost, and the consumer then waits for ever.
    """
    join = consumer._coordinator.ensure_active_group

    def join_to_the_end(timeout_ms: float | None = None) -> bool:
        if not join(timeout_ms=JOIN_MS):
            raise ConnectionError("could not join the servers' consumer group")
        return True

    consumer._coordinator.ensure_active_group = join_to_the_end


def _skip_known_coordinator(consumer: KafkaConsumer) -> None:
    """Spare each `poll()` a turn of the event loop for a coordinator that it knows."""
    coordinator, find = consumer._coordinator, consumer._coordinator.ensure_coordinator_ready
    coordinator.ensure_coordinator_ready = lambda timeout_ms=None: (
        coordinator.coordinator_id is not None or find(timeout_ms)
    )


def _forget_timeouts(network: Any) -> None:
    """Each empty poll ends in an exception that is part of a cycle. Until that is collected, its
    traceback keeps every variable of every caller alive, and so whole fetches.
    """
    run = network.run

    def run_and_forget(*arguments: Any) -> Any:
        try:
            return run(*arguments)
        except KafkaTimeoutError as error:
            raise KafkaTimeoutError(*error.with_traceback(None).args) from None

    network.run = run_and_forget


def _never_idle_with_data(fetcher: Any) -> None:
    """If a fetch lands just as a poll looks for one, the poll finds none pending, and sleeps."""
    fetch = fetcher.fetch_records

    def fetch_what_has_landed(*arguments: Any, **options: Any) -> Any:
        records, is_idle = fetch(*arguments, **options)
        if is_idle and fetcher._completed_fetches:
            return fetch(*arguments, **options)
        return records, is_idle

    fetcher.fetch_records = fetch_what_has_landed


class _WholeBatches(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch, as a single record."""

    def __init__(self, offset: int, place: TopicPartition, records: Any, **options: Any) -> None:
        super().__init__(offset, place, records, **options)
        if not records.size_in_bytes():
            self.drain()  # or the position would lose its epoch

    def _maybe_skip_record(self, record: Fetched) -> bool:
        return False

    def _unpack_records(self, place: TopicPartition, records: Any, *_: object) -> Iterator[Fetched]:
        data = memoryview(records._buffer).toreadonly()
        batches = deque(find_batches(data, self.fetch_offset))
        for batch in batches:
            if batch.attributes & IN_TRANSACTION:
                self._set_transaction_flags(batch)
        self.drain()
        if batches:
            self.next_fetch_offset, self.leader_epoch = batches[-1].next_offset, batches[-1].epoch
            yield Fetched(place.partition, self.fetch_offset, data, batches)

    def _set_transaction_flags(self, batch: Batch) -> None:
        parsed = DefaultRecordBatch(batch.whole)
        self._consume_aborted_transactions_up_to(parsed.last_offset)
        batch.is_ignored = parsed.is_control_batch or self._is_batch_aborted(parsed)
        if parsed.is_control_batch and parsed.records_count and self._contains_abort_marker(parsed):
            batch.is_abort_marker = True
            self.aborted_producer_ids.discard(parsed.producer_id)
