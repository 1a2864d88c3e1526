"""Keeps an eye on a topic.

A consumer says nothing when its broker or its topic is gone. If the topic is created again, it
reads on from the same offsets, so these count only once the topic is confirmed to be the same.
"""

import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal, NamedTuple

from kafka import TopicPartition
from kafka.admin import OffsetSpec, OffsetTimestamp
from kafka.errors import KafkaError, for_code

from logitd.state.source import is_assigned_id, normalize_topic_id
from logitd_client.cluster import open_admin
from logitd_client.connection import Connection

SECONDS = 1.0
READ_COMMITTED = 1

Detail = Literal["partitions", "ends", "written"]  # each includes those before


class Topic(NamedTuple):
    id: str
    ends: dict[int, int]  # by partition; an open transaction lies beyond
    written: dict[int, int]  # the same with open transactions, for the partitions that answered
    seen_at: float  # a Unix time, from just before Kafka was asked
    leaderless: frozenset[int] = frozenset()


class Watch:
    """Looks once a second, from a thread of its own."""

    def __init__(self, connection: Connection, name: str, detail: Detail) -> None:
        self._name = name
        self._detail = detail
        self._admin = open_admin(connection)
        self._closing = threading.Event()
        self._id = ""
        self._ends: dict[int, int] = {}
        self._latest = self._look_twice()
        threading.Thread(target=self._keep_looking, name="watch", daemon=True).start()

    def topic(self) -> Topic:
        """As last seen. Raises `ConnectionError` if it is out of reach, or not the same topic."""
        latest = self._latest
        if isinstance(latest, Exception):
            raise ConnectionError(f"cannot read the topic {self._name}: {latest}")
        return latest

    def confirm(self) -> None:
        """Asks now, and raises `ConnectionError` or `KafkaError` unless it is the same topic."""
        with suppress(KafkaError):  # the question may have gone to the one broker that is down
            self._describe()
            return
        self._describe()

    def beginnings(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(partitions, OffsetSpec.EARLIEST)

    def ends(self, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(partitions, OffsetSpec.LATEST)

    def find_offset(self, partition: int, timestamp: int) -> int:
        """Ask for the first offset whose timestamp is at least `timestamp`; -1 if there is none."""
        return self._offsets([partition], OffsetTimestamp(timestamp))[partition]

    def partition_counts(self, names: Iterable[str]) -> dict[str, int]:
        """Of other topics. One that does not exist, or may not be seen, is left out."""
        topics = self._admin.describe_topics(list(names))
        return {topic["name"]: len(topic["partitions"]) for topic in topics if topic["partitions"]}

    def close(self) -> None:
        self._closing.set()

    def _keep_looking(self) -> None:
        while not self._closing.wait(SECONDS):
            self._latest = self._look_twice()
        self._admin.close()

    def _look_twice(self) -> Topic | Exception:
        """The first look may have gone to the one broker that is down."""
        try:
            with suppress(KafkaError):
                return self._look()
            return self._look()
        except Exception as error:
            return error

    def _look(self) -> Topic:
        # A partition without a leader keeps its last known end, and holds up no other.
        now, written = time.time(), {}
        leaders = {entry["partition_index"]: entry["leader_id"] for entry in self._describe()}
        if self._detail != "partitions":
            with suppress(KafkaError):
                led = [number for number, leader in leaders.items() if leader >= 0]
                self._ends |= self._offsets(led, OffsetSpec.LATEST, READ_COMMITTED)
                written = self.ends(led) if self._detail == "written" else {}
        ends = {number: self._ends.get(number, 0) for number in leaders}
        leaderless = frozenset(number for number, leader in leaders.items() if leader < 0)
        return Topic(self._id, ends, written, now, leaderless)

    def _describe(self) -> list[dict[str, int]]:
        [topic] = self._admin.describe_topics([self._name])
        if topic["error_code"]:
            raise for_code(topic["error_code"])()
        topic_id = normalize_topic_id(self._name, topic.get("topic_id"))
        self._id = self._id or topic_id
        if topic_id != self._id and is_assigned_id(topic_id):
            # A first id also makes the reader reconnect, which stores it beside the offsets.
            change = "was deleted and created again" if is_assigned_id(self._id) else "gained an id"
            raise ConnectionError(f"{self._name} {change}")
        return list(topic["partitions"])

    def _offsets(
        self, partitions: Iterable[int], which: OffsetSpec | OffsetTimestamp, isolation: int = 0
    ) -> dict[int, int]:
        wanted = {TopicPartition(self._name, partition): which for partition in partitions}
        found = self._admin.list_partition_offsets(wanted, isolation, timeout_ms=3000)
        return {place.partition: answer.offset for place, answer in found.items()}
