"""Matches a stored cursor with the topic that Kafka has under its name."""

from logitd.state.progress import Cursor, Progress
from logitd.state.source import NULL_TOPIC_IDS, is_assigned_id


def create_cursor(progress: Progress, topic_id: str) -> Cursor:
    """Return a cursor with no offsets, on the cluster of `progress.source`."""
    return Cursor(topic_id, cluster_id=progress.source.cluster_id if progress.source else None)


def update_cursor_ids(progress: Progress, cursor: Cursor, current: Cursor) -> None:
    """Copy the ids of `current`, which is on the same topic, and rekey the join's timeline."""
    cursor.cluster_id = current.cluster_id or cursor.cluster_id
    if is_assigned_id(cursor.topic_id):
        return
    timeline = progress.join.timelines.pop(cursor.topic_id, None) if progress.join else None
    # Format 1 mixed the times of all topics without an id in one timeline, which is dropped.
    if progress.join and timeline and cursor.topic_id not in NULL_TOPIC_IDS:
        progress.join.timelines[current.topic_id] = timeline
    cursor.topic_id = current.topic_id


def replace_cursor(progress: Progress, topic_name: str, current: Cursor) -> None:
    """Discard the offsets and the timeline of another topic that had `topic_name`."""
    if progress.join:
        progress.join.timelines.pop(progress.cursors[topic_name].topic_id, None)
    progress.cursors[topic_name] = current
