"""Checks the connection to Kafka, the topics, and the rights to them."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple, get_args

from kafka import KafkaAdminClient
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.errors import (
    GroupAuthorizationFailedError,
    KafkaError,
    TopicAuthorizationFailedError,
    for_code,
)

from logitd.broker.reader import was_read_before
from logitd.doctor.finding import Finding
from logitd.join.settings import PATIENCE
from logitd.settings import Settings
from logitd_client.cluster import open_admin
from logitd_client.connection import TopicKind
from logitd_client.outbox import LARGEST_VALUE

Kind = TopicKind | Literal["events", "replies"]


class Need(NamedTuple):
    topic: str
    kind: Kind
    right: str


def needs_of(settings: Settings) -> list[Need]:
    topic = settings.topic
    needs: list[Need] = []
    if settings.role != "serve":
        needs += (
            Need(topic("samples"), "samples", "READ"),
            Need(topic("rejected"), "rejected", "WRITE"),
        )
        if settings.label_window:
            needs += (
                Need(topic("labels"), "labels", "READ"),
                Need(settings.joined_topic, "events", "READ"),
            )
            needs += (Need(name, "replies", "READ") for name in settings.scored_topics)
    if settings.role != "learn":
        needs.append(Need(topic("requests"), "requests", "READ"))
        needs.append(Need(topic("predictions"), "predictions", "WRITE"))
    return needs


def check_kafka(settings: Settings) -> Generator[Finding, None, bool | None]:
    """Returns whether a learner of this model is known to have read samples; None on failure."""
    try:
        with closing(open_admin(settings)) as admin:
            yield Finding("ok", f"Kafka answers at {settings.kafka}")
            yield from _check_security(settings)
            for need in needs_of(settings):
                yield from _check_topic(admin, settings, need)
            yield _check_group(
                admin, settings.group("learner"), "DESCRIBE" if settings.role == "serve" else "READ"
            )
            if settings.role != "learn":
                yield _check_group(admin, settings.group("servers"), "READ")
        return was_read_before(settings)
    except GroupAuthorizationFailedError:
        pass  # which `_check_group` has reported
    except (ConnectionError, KafkaError) as error:
        fix = "check the brokers' addresses and advertised listeners, and the kafka_* settings"
        yield Finding("error", str(error), fix)
    return None


def _check_security(settings: Settings) -> Iterator[Finding]:
    if settings.kafka_sasl == "PLAIN" and not settings.uses_tls:
        yield Finding("warning", "Kafka's password is sent in the clear", "set kafka_tls")
    if settings.uses_tls and not settings.kafka_tls_verify:
        fix = "set kafka_ca_file instead of turning kafka_tls_verify off"
        yield Finding("warning", "Kafka's certificates are not verified", fix)


def _check_topic(admin: KafkaAdminClient, settings: Settings, need: Need) -> Iterator[Finding]:
    name, kind, right = need
    [topic] = admin.describe_topics([name])
    error, grant = for_code(topic["error_code"]), f"allow this user {right} on the topic {name}"
    if error is TopicAuthorizationFailedError:
        yield Finding("error", f"no rights to the topic {name}", grant)
    elif topic["error_code"]:
        yield _check_creation(admin, name, name in map(settings.default_topic, get_args(TopicKind)))
    elif right not in topic["authorized_operations"]:
        yield Finding("error", f"no right to {right.lower()} the topic {name}", grant)
    elif any(partition["leader_id"] < 0 for partition in topic["partitions"]):
        yield Finding("error", f"a partition of {name} has no leader", "start its brokers")
    else:
        yield Finding("ok", f"may {right.lower()} {name}; partitions: {len(topic['partitions'])}")
        if kind == "samples" and any(len(p["replica_nodes"]) < 2 for p in topic["partitions"]):
            fix = "in production, give it a replication factor of 3"
            yield Finding("warning", f"losing one broker would lose samples in {name}", fix)
        if "DESCRIBE_CONFIGS" in topic["authorized_operations"]:
            yield from _check_configs(_configs_of(admin, name), settings, need)


def _check_creation(admin: KafkaAdminClient, name: str, is_default: bool) -> Finding:
    if is_default:
        try:
            admin.create_topics({name: {"num_partitions": 1}}, validate_only=True)
            return Finding("ok", f"the topic {name} will be created at the start")
        except KafkaError as error:
            return Finding(
                "error", f"cannot create the topic {name}: {error}", "create it yourself"
            )
    return Finding("error", f"the topic {name} does not exist", "create it, or correct its name")


def _configs_of(admin: KafkaAdminClient, name: str) -> dict[str, Any]:
    described = admin.describe_configs(
        [ConfigResource(ConfigResourceType.TOPIC, name)], False, "all"
    )
    return {key: config["value"] for key, config in described["topic"][name].items()}


def _check_configs(configs: dict[str, Any], settings: Settings, need: Need) -> Iterator[Finding]:
    (name, kind, _), hours = need, int(configs.get("retention.ms", -1)) / 3_600_000
    if "compact" in configs.get("cleanup.policy", ""):
        fix = "set its cleanup.policy to delete"
        if kind in ("predictions", "rejected"):
            yield Finding(
                "error", f"{name} is compacted, and so takes no message without a key", fix
            )
        else:
            yield Finding("warning", f"compaction of {name} can remove unread messages", fix)
    if kind in ("events", "labels", "replies"):
        yield from _check_retention(name, hours, int(configs.get("retention.bytes", -1)), settings)
    if kind == "samples" and 0 <= hours < settings.history_hours:
        text = f"{name} keeps samples for {hours:.3g} h, less than restore points reach back"
        yield Finding("warning", text, f"raise its retention.ms to {settings.history_hours:g} h")
    if kind == "samples" and configs.get("unclean.leader.election.enable") == "true":
        fix = "turn unclean.leader.election.enable off"
        yield Finding("warning", f"a change of leader can truncate {name}", fix)
    if (
        kind in ("predictions", "rejected")
        and int(configs.get("max.message.bytes", LARGEST_VALUE)) < LARGEST_VALUE
    ):
        fix = "raise its max.message.bytes to Kafka's default"
        yield Finding("warning", f"large messages will not fit in {name}", fix)


def _check_retention(name: str, hours: float, size: int, settings: Settings) -> Iterator[Finding]:
    """Events wait in Kafka for a whole window, and a stopped learner adds to that."""
    window = settings.window_seconds / 3600
    if 0 <= hours < 2 * window:
        text = f"{name} keeps messages for {hours:.3g} h, and the label window is {window:.3g} h"
        fix = f"raise its retention.ms to at least {math.ceil(2 * window * 3_600_000)}"
        yield Finding("error" if hours < PATIENCE * window else "warning", text, fix)
    if size >= 0:
        text = f"retention.bytes may delete messages of {name} before their window has closed"
        yield Finding("warning", text, "set it to -1, or above two windows of traffic")


def _check_group(admin: KafkaAdminClient, name: str, right: str) -> Finding:
    try:
        group = admin.describe_groups([name], include_authorized_operations=True)[name]
    except GroupAuthorizationFailedError:
        group = {"authorized_operations": []}
    # Kafka lists no rights for a group that has yet to be made.
    if (rights := group["authorized_operations"]) is None:
        return Finding("ok", f"may see the consumer group {name}, which does not exist yet")
    if right in rights:
        return Finding("ok", f"may {right.lower()} the consumer group {name}")
    fix = f"allow this user {right} on the group {name}"
    return Finding("error", f"no right to {right.lower()} the consumer group {name}", fix)
