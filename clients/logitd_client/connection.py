"""Where a model lives in Kafka: the brokers, and the names of its topics."""

import re
from dataclasses import dataclass
from typing import Any, Literal, get_args

from logitd_client.security import Security

TopicKind = Literal["samples", "requests", "predictions", "labels", "rejected"]


@dataclass(frozen=True, kw_only=True)
class Connection(Security):
    kafka: str = "127.0.0.1:9092"
    model: str = "default"
    samples_topic: str | None = None
    requests_topic: str | None = None
    predictions_topic: str | None = None
    labels_topic: str | None = None
    rejected_topic: str | None = None

    def __post_init__(self) -> None:
        # No dots: with them, one model's topics could start with another's reply prefix.
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,100}", self.model):
            raise ValueError(f"model must be letters, digits, '_' and '-', not {self.model!r}")
        if not all(re.fullmatch(r"[^/@\s]+:\d{1,5}", broker) for broker in self.brokers):
            raise ValueError("kafka must be HOST:PORT[,...], with no scheme or password")
        self.security_options()

    @property
    def brokers(self) -> list[str]:
        return [broker.strip() for broker in self.kafka.split(",")]

    def default_topic(self, kind: TopicKind) -> str:
        return f"logitd.{self.model}.{kind}"

    def topic(self, kind: TopicKind) -> str:
        return getattr(self, f"{kind}_topic") or self.default_topic(kind)

    def group(self, of: Literal["learner", "servers"]) -> str:
        return f"logitd.{self.model}.{of}"

    def topics(self) -> list[str]:
        return [self.topic(kind) for kind in get_args(TopicKind)]

    def kafka_options(self) -> dict[str, Any]:
        """What kafka-python's consumer, producer and admin client all need to connect."""
        return {
            "bootstrap_servers": self.brokers,
            "client_id": f"logitd-{self.model}",
            "bootstrap_timeout_ms": 5000,
            "reconnect_backoff_max_ms": 1000,
            **self.security_options(),
        }
