"""Identifies the Kafka cluster and the topics that a model's offsets belong to."""

from uuid import UUID

from msgspec import Struct

# Format 1 stored these strings as the id of every topic that had none.
NULL_TOPIC_IDS = ("None", str(UUID(int=0)))
PLACEHOLDER_PREFIX = "name:"


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    """The input of a model's learner. An empty one, as `import` stores, matches any other."""

    cluster_id: str | None = None
    topics: dict[str, str] = {}  # names by role: samples, and with a join, events and labels

    def __str__(self) -> str:
        topics = ", ".join(f"{role} topic {name!r}" for role, name in sorted(self.topics.items()))
        return f"{topics} on cluster {self.cluster_id!r}" if self.cluster_id else topics

    def conflicts_with(self, other: "Source") -> bool:
        """Compare only what both specify, so that a join can be switched on or off."""
        return is_other_cluster(self.cluster_id, other.cluster_id) or any(
            other.topics.get(role, name) != name for role, name in self.topics.items()
        )


def is_other_cluster(cluster_id: str | None, other_id: str | None) -> bool:
    """Return False if either id is unknown."""
    return bool(cluster_id and other_id and cluster_id != other_id)


def is_assigned_id(topic_id: str) -> bool:
    """Return whether `topic_id` came from Kafka, which assigns ids since version 2.8."""
    return topic_id not in NULL_TOPIC_IDS and not topic_id.startswith(PLACEHOLDER_PREFIX)


def normalize_topic_id(topic_name: str, reported_id: object) -> str:
    """Return Kafka's id, or else a placeholder that is unique among the cluster's topics."""
    topic_id = str(reported_id)
    return topic_id if is_assigned_id(topic_id) else PLACEHOLDER_PREFIX + topic_name
