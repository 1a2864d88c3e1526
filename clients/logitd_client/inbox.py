"""Reads one partition of the predictions topic, from its end, whatever others write there."""

import logging
import random
import time
from itertools import chain
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import CorruptRecordError, KafkaError, UnsupportedCodecError

from logitd_client.messages import REPLY_PARTITION, REPLY_TOPIC

log = logging.getLogger("logitd_client")

RECORDS_PER_POLL = 500


class Inbox:
    def __init__(self, consumer: KafkaConsumer, topic: str) -> None:
        number = random.SystemRandom().choice(sorted(consumer.partitions_for_topic(topic)))
        self._consumer, self._place = consumer, TopicPartition(topic, number)
        consumer.assign([self._place])
        self._offset = consumer.end_offsets([self._place], 10_000)[self._place]
        consumer.seek(self._place, self._offset)
        # The headers that send a reply here.
        self.route = [(REPLY_TOPIC, topic.encode()), (REPLY_PARTITION, number.to_bytes(4, "big"))]

    def poll(self) -> list[Any]:
        """Blocks briefly. Does not raise."""
        try:
            records = [*chain(*self._consumer.poll(100, RECORDS_PER_POLL).values())]
        except Exception as error:
            log.warning("cannot read a reply: %r", error)
            unreadable = isinstance(error, CorruptRecordError | UnsupportedCodecError)
            if unreadable or not isinstance(error, KafkaError):
                self._step_over()
            else:
                time.sleep(0.5)
            return []
        self._offset = records[-1].offset + 1 if records else self._offset
        return records

    def _step_over(self) -> None:
        """Records before a bad one have been returned. Left alone, the next poll would spin."""
        self._consumer._fetcher._next_partition_records = None
        self._offset += 1
        self._consumer.seek(self._place, self._offset)
