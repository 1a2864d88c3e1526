"""Keeps a learner from continuing a model that was learned from another cluster or topic."""

from contextlib import closing

import structlog

from logitd.errors import ConfigError
from logitd.settings import Settings
from logitd.state.header import Header
from logitd.state.progress import Progress
from logitd.state.source import Source
from logitd_client.cluster import open_admin

log = structlog.get_logger()

ACCEPT_ADVICE = (
    "Correct the kafka and topic settings, or use another model name. To move the model, stop its "
    "other learners and start this one with `logitd run --accept-new-source`."
)
REPEATED_MOVE_ADVICE = (
    "accept_new_source has made this move before, and does not repeat it, or two learners would "
    "alternate. To move the model again, stop its other learners, and run `logitd export FILE` "
    "and `logitd import --force FILE`."
)


def fetch_source(settings: Settings) -> Source:
    """Return the configured source. Blocks to ask Kafka for its cluster id."""
    topics = {"samples": settings.topic("samples")}
    if settings.label_window:
        topics |= {"events": settings.joined_topic, "labels": settings.topic("labels")}
    with closing(open_admin(settings)) as admin:
        # kafka-python's describe_cluster() raises KeyError for version 0 of DescribeCluster.
        metadata = admin._manager.run(admin._get_cluster_metadata, [])
    return Source(metadata.get("cluster_id"), topics)


class SourceGuard:
    """`accept_new_source` expires once the stored model has this learner's source."""

    def __init__(self, settings: Settings) -> None:
        self._model_name = settings.model
        self._may_move = settings.accept_new_source

    def check_header(self, header: Header | None, source: Source) -> None:
        """Raise `ConfigError` unless a learner of `source` may continue the stored `header`."""
        if not header:
            return
        stored_source = _get_stored_source(header.progress, header.note, source)
        if stored_source.conflicts_with(source):
            self._check_move(header.progress, stored_source, source)
        elif stored_source.topics:
            self._may_move = False

    def bind_progress(self, progress: Progress, header: Header | None, source: Source) -> None:
        """Record `source` in `progress`, which continues `header`. Raises `ConfigError`."""
        if header and header.progress.source == progress.source:
            self.check_header(header, source)
        stored_source = _get_stored_source(progress, header.note if header else "", source)
        if stored_source.conflicts_with(source):
            self._check_move(progress, stored_source, source)
            log.warning("accepted a new source", previous=str(stored_source), source=str(source))
            progress.source_moves = [*progress.source_moves, (stored_source, source)]
            progress.source = source
            if progress.join and stored_source.topics.get("labels") != source.topics.get("labels"):
                progress.join.first_label = None  # the new topic's labels may begin later
        else:
            cluster_id = source.cluster_id or stored_source.cluster_id
            progress.source = Source(cluster_id, stored_source.topics | source.topics)

    def _check_move(self, progress: Progress, stored_source: Source, source: Source) -> None:
        is_repeated = any(
            not (origin.conflicts_with(stored_source) or target.conflicts_with(source))
            for origin, target in progress.source_moves
        )
        if is_repeated or not self._may_move:
            raise ConfigError(
                f"the model {self._model_name} was learned from {stored_source}, but this learner "
                f"is configured for {source}. "
                + (REPEATED_MOVE_ADVICE if is_repeated else ACCEPT_ADVICE)
            )


def _get_stored_source(progress: Progress, note: str, source: Source) -> Source:
    """Format 1 has no source, but a cursor for each topic read, which `source` must be among."""
    if progress.source:
        return progress.source
    if note == "imported":
        return Source()
    topics = {}
    for role, name in source.topics.items():
        candidates = [
            topic
            for topic, cursor in progress.cursors.items()
            if cursor.is_learned == (role != "labels")
        ]
        if candidates and (role == "samples" or progress.join):
            # A learner opens its samples before its events, and its labels before its replies.
            inferred_name = candidates[-1 if role == "events" else 0]
            topics[role] = name if name in candidates else inferred_name
    return Source(None, topics)
