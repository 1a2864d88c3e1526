"""Sends replies. One that Kafka refuses for good becomes an error on the predictions topic."""

from typing import Any

import msgspec
from kafka.errors import InvalidTopicError, KafkaError, MessageSizeTooLargeError, RetriableError
from kafka.record import MemoryRecords

from logitd.broker.turns import Turns
from logitd_client.connection import Connection
from logitd_client.messages import UNDELIVERABLE, Error, Refusal, Reply, read_reply
from logitd_client.outbox import Destination, Headers, Outbox

METADATA_MS = 3000
GONE = "no longer exists"


class Replies(Outbox):
    def __init__(self, connection: Connection, turns: Turns) -> None:
        # A reply may arrive twice in any case, and idempotence allows only one batch in flight.
        super().__init__(connection, kafka_client=turns.client, enable_idempotence=False)
        turns.send_for(self._producer)
        self.gone: set[str] = set()  # topics that have been deleted, until the caller takes note
        self._turns = turns
        self._default = connection.topic("predictions")

    def close(self) -> None:
        super().close()
        self._turns.stop_sending()

    def _send_in_full(
        self, to: Destination, value: bytes | None, key: bytes | None, headers: Headers | None
    ) -> None:
        topic, partition = to
        if topic not in self.gone and not self._knows(topic, partition):
            self._producer._metadata.add_topic(topic)  # `send` would wait for a thread to do this
            self._turns.poll(METADATA_MS, looked := self._producer._metadata.request_update())
            if not self._knows(topic, partition):
                if topic == self._default or not looked.is_done:
                    raise ConnectionError(f"cannot find the partitions of {topic}")
                self.gone.add(topic)
        if topic in self.gone:
            self._send_error(read_reply(value or b""), key, headers, f"{topic} {GONE}")
        else:
            super()._send_in_full(to, value, key, headers)

    def _knows(self, topic: str, partition: int | None) -> bool:
        return (partition or 0) in (self._producer._metadata.partitions_for_topic(topic) or ())

    def _wait_for_batches(self) -> None:
        while not self._is_empty():  # each batch expires in the end
            self._turns.poll(timeout_ms=100)
            for place, queue in self._batches._batches.items():
                while queue and place.topic != self._default and not self._knows(*place):
                    batch = queue.popleft()  # or it would hold up all others until it expires
                    batch.records.close()
                    batch.abort(InvalidTopicError(f"it {GONE}"))
                    self._finish(batch)

    def _recover(self, batch: Any, error: KafkaError) -> None:
        if isinstance(error, RetriableError):
            super()._recover(batch, error)
        problem = f"Kafka refused the reply for {batch.topic_partition.topic}: {error}"
        for record in MemoryRecords(bytes(batch.records.buffer())).next_batch():
            reply, key, headers = read_reply(record.value), record.key, record.headers
            if isinstance(reply, Refusal) and reply.error.code == UNDELIVERABLE:
                if not (isinstance(error, MessageSizeTooLargeError) and (key or headers)):
                    super()._recover(batch, error)
                key, headers = None, []
            self._send_error(reply, key, headers, problem)

    def _send_error(
        self, reply: Reply, key: bytes | None, headers: Headers | None, why: str
    ) -> None:
        refusal = Refusal(reply.id, Error(UNDELIVERABLE, why[:400]))
        self.send((self._default, None), msgspec.json.encode(refusal), key, headers)
