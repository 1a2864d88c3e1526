"""Connecting to Kafka with safe settings, and creating a model's topics."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import (
    InvalidTopicError,
    KafkaError,
    RetriableError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
    UnknownTopicOrPartitionError,
    for_code,
)
from kafka.net.compat import KafkaNetClient

from logitd_client.connection import Connection, TopicKind
from logitd_client.errors import MissingTopicError

T = TypeVar("T")

# Servers share the request topic by partition. One partition keeps the other topics in order.
REQUEST_PARTITIONS = 6

_ABSENT = UnknownTopicOrPartitionError, InvalidTopicError
_COMMON = {"metrics_enabled": False}


def open_admin(connection: Connection) -> KafkaAdminClient:
    return _open(KafkaAdminClient, connection, {"request_timeout_ms": 5000})


def open_consumer(connection: Connection, **options: Any) -> KafkaConsumer:
    safe = {"isolation_level": "read_committed", "enable_auto_commit": False}
    return _open(KafkaConsumer, connection, _COMMON | safe | options)


def open_producer(connection: Connection, **options: Any) -> KafkaProducer:
    roomy = {"batch_size": 256 * 1024, "max_block_ms": 10_000}
    return _open(KafkaProducer, connection, _COMMON | roomy | options)


def close_producer(producer: KafkaProducer) -> None:
    """Disconnect at once. `close()` raises before it disconnects if messages are still waiting."""
    producer.flush = lambda timeout: None
    producer.close(timeout=0)


def _open(client: Callable[..., T], connection: Connection, options: dict[str, Any]) -> T:
    """kafka-python does not say why it could not connect, and leaves its thread running."""
    make_network = options.pop("kafka_client", KafkaNetClient)
    causes: dict[str, Exception] = {}  # a later attempt may merely run out of time

    def network(**config: Any) -> KafkaNetClient:
        made = make_network(**config | {"metrics": None})
        made.cluster.config["allow_auto_create_topics"] = False  # as an option, it is ignored
        connect = made._manager._connect

        def connect_and_listen(node: Any, link: Any, **more: Any) -> Any:
            link.close_future.add_errback(partial(causes.setdefault, "first"))
            return connect(node, link, **more)

        made._manager._connect = connect_and_listen
        unless_opened.callback(made.close)
        return made

    with ExitStack() as unless_opened:
        try:
            opened = client(**connection.kafka_options(), **options, kafka_client=network)
        except (KafkaError, ValueError) as error:
            cause = str(causes.get("first", error))
            if "disconnected" in cause or "reset" in cause:
                cause += "; a broker hangs up if TLS, the user or the password is not as it wants"
            raise ConnectionError(f"cannot reach Kafka at {connection.kafka}: {cause}") from error
        unless_opened.pop_all()
    return opened


def ensure_topics(
    connection: Connection, kinds: Sequence[TopicKind], others: Iterable[str] = ()
) -> None:
    """Create the missing topics that have default names. One that the user named must exist."""
    topics = dict.fromkeys(others, "named") | {connection.topic(kind): kind for kind in kinds}
    defaults = {connection.default_topic(kind) for kind in kinds}
    with closing(open_admin(connection)) as admin:
        errors = {t["name"]: for_code(t["error_code"]) for t in admin.describe_topics([*topics])}
        missing = [name for name in topics if errors[name] in _ABSENT]
        for name, kind in topics.items():
            if errors[name] is TopicAuthorizationFailedError:
                raise MissingTopicError(f"this Kafka user has no rights to the topic {name!r}")
            if name in missing and name not in defaults:
                raise MissingTopicError(f"the {kind} topic {name!r} does not exist")
        for name in missing:
            _create(admin, name, REQUEST_PARTITIONS if topics[name] == "requests" else 1)
        admin.wait_for_topics(missing)


def _create(admin: KafkaAdminClient, name: str, partitions: int) -> None:
    try:
        with suppress(TopicAlreadyExistsError):
            admin.create_topics({name: {"num_partitions": partitions}})
    except KafkaError as error:
        if isinstance(error, RetriableError):
            raise
        raise MissingTopicError(f"cannot create the topic {name!r}: {error}") from error
