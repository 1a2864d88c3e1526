"""The messages on logitd's topics, and the headers that go with them."""

from typing import Any

from msgspec import Raw, Struct, convert, json

# Spring Kafka's request-reply headers.
CORRELATION_ID = "kafka_correlationId"
REPLY_TOPIC = "kafka_replyTopic"
REPLY_PARTITION = "kafka_replyPartition"

# Samples with different values of this header are never duplicates of each other.
PASS_HEADER = "logitd_pass"

UNDELIVERABLE = "undeliverable"  # the error in place of a reply that Kafka refused

RequestId = str | int | None


class Sample(Struct, omit_defaults=True, gc=False):
    features: Any
    label: Any
    weight: Any = None


class Request(Struct, omit_defaults=True, gc=False):
    """Has `features` or `instances`, left as JSON text. `deadline` is a Unix time in seconds."""

    id: RequestId = None
    features: Raw = Raw()
    instances: list[Raw] | None = None
    deadline: float | None = None
    ids: list[RequestId] | None = None  # of the instances, for their labels to name
    join: bool = True  # whether it is an event, which may be learned once it has a label
    explain: bool = False


class Label(Struct, gc=False):
    id: RequestId
    label: Any


class Contribution(Struct, frozen=True, gc=False):
    field: str
    score: float


class Explanation(Struct, frozen=True, gc=False):
    """`score` is the log-odds: the sum of the intercept, the contributions and the remainder."""

    score: float
    intercept: float
    contributions: list[Contribution]
    remainder: float


class Prediction(Struct, frozen=True, omit_defaults=True, gc=False):
    id: RequestId
    probability: float
    label: int
    model: str
    version: int
    join: bool = True
    explanation: Explanation | None = None


class Predictions(Struct, frozen=True, omit_defaults=True, gc=False):
    id: RequestId
    probabilities: list[float]
    labels: list[int]
    model: str
    version: int
    join: bool = True
    ids: list[RequestId] | None = None
    explanations: list[Explanation] | None = None


class Error(Struct, frozen=True, gc=False):
    code: str
    message: str


class Refusal(Struct, frozen=True, gc=False):
    id: RequestId
    error: Error


Reply = Prediction | Predictions | Refusal


def read_reply(message: bytes) -> Reply:
    fields = json.decode(message)
    if "probability" in fields:
        return convert(fields, Prediction)
    return convert(fields, Refusal) if "error" in fields else convert(fields, Predictions)
