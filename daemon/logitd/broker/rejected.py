"""Publishes rejected messages, unchanged, with headers that say why and where from."""

import time
from collections import Counter
from typing import Any

import structlog
from kafka.errors import KafkaError, MessageSizeTooLargeError
from kafka.record import MemoryRecords

from logitd.broker.records import Messages
from logitd.model.arrays import Bytes
from logitd.model.features.faults import Fault
from logitd_client.connection import Connection
from logitd_client.outbox import LARGEST_VALUE, Headers, Outbox

log = structlog.get_logger()

LOG_SECONDS = 10
NOTES = 5  # headers
TRUNCATED = "truncated", b"true"

_WHY = {
    fault: [("reason", fault.reason.encode()), ("detail", fault.explanation.encode())]
    for fault in Fault
}


class Rejected(Outbox):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection, linger_ms=20, enable_idempotence=False)
        self._to = connection.topic("rejected"), None
        self._quiet_until = 0.0

    def publish(self, topic: str, messages: Messages, faults: Bytes) -> Counter[str]:
        """Queue the messages that have a fault; returns their number by reason."""
        counts: Counter[Fault] = Counter()
        indices = faults.nonzero()[0]
        rows = (
            messages.in_full(indices),
            messages.partitions[indices].tolist(),
            faults[indices].tolist(),
        )
        for message, partition, fault in zip(*rows, strict=True):
            source = [("topic", topic.encode()), ("partition", b"%d" % partition)]
            notes = [*_WHY[fault], *source, ("offset", b"%d" % message.offset)]
            extras = sum(10 + len(name.encode()) + len(value) for name, value in message.headers)
            is_too_large = extras + len(message.key or b"") + len(message.value) > LARGEST_VALUE
            if is_too_large or fault == Fault.TOO_MANY_HEADERS:
                self._send_start(message.value[:LARGEST_VALUE], notes)
            else:  # kafka-python will not send a record that has neither key nor value
                value = message.value if message.key is None else message.value or None
                self.send(self._to, value, message.key, message.headers + notes)
            counts[fault] += 1
        reasons = Counter({Fault(fault).reason: count for fault, count in counts.items()})
        if reasons and time.monotonic() > self._quiet_until:
            log.warning("rejecting messages", to=self._to[0], **reasons)
            self._quiet_until = time.monotonic() + LOG_SECONDS
        return reasons

    def _send_start(self, start: bytes, notes: Headers) -> None:
        self.send(self._to, start, None, [TRUNCATED, *notes])

    def _recover(self, batch: Any, error: KafkaError) -> None:
        """The topic may take less than most do. Then a message is halved until it fits."""
        for record in MemoryRecords(bytes(batch.records.buffer())).next_batch():
            is_bare = not record.value and record.headers[0] == TRUNCATED
            if is_bare or not isinstance(error, MessageSizeTooLargeError):
                super()._recover(batch, error)
            value = record.value or b""
            self._send_start(value[: len(value) // 2], record.headers[-NOTES:])
