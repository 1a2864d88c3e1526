"""Stored offsets on brokers without topic ids, and after those gain them."""

from uuid import UUID

import pytest

from logitd.state.cursors import create_cursor, update_cursor_ids
from logitd.state.joining import Joining, Timeline
from logitd.state.progress import Cursor, Progress, Skip
from logitd.state.source import Source, is_assigned_id, normalize_topic_id

TOPIC_ID, OTHER_TOPIC_ID = str(UUID(int=1)), str(UUID(int=2))
PLACEHOLDER = normalize_topic_id("events", None)


@pytest.mark.parametrize("reported_id", [None, "None", UUID(int=0), str(UUID(int=0))])
def test_a_missing_id_becomes_a_placeholder_for_that_topic(reported_id):
    assert normalize_topic_id("events", reported_id) == PLACEHOLDER
    assert normalize_topic_id("labels", reported_id) != PLACEHOLDER
    assert not is_assigned_id(PLACEHOLDER)


@pytest.mark.parametrize(
    ("stored", "current", "expected"),
    [
        ((TOPIC_ID, "a"), (OTHER_TOPIC_ID, "a"), False),
        ((TOPIC_ID, "a"), (TOPIC_ID, "b"), True),
        ((TOPIC_ID, "a"), (PLACEHOLDER, "a"), True),
        ((PLACEHOLDER, "a"), (TOPIC_ID, "a"), True),
        ((PLACEHOLDER, "a"), (TOPIC_ID, "b"), False),
        ((PLACEHOLDER, "a"), (PLACEHOLDER, "b"), False),
        (("None", None), (TOPIC_ID, "a"), True),
    ],
)
def test_the_cluster_decides_where_a_topic_id_is_missing(stored, current, expected):
    first, second = (Cursor(topic, cluster_id=cluster) for topic, cluster in (stored, current))
    assert first.is_same_topic(second) == second.is_same_topic(first) == expected


@pytest.mark.parametrize(
    ("stored_id", "current_id", "expected_id", "keeps_timeline"),
    [
        (PLACEHOLDER, TOPIC_ID, TOPIC_ID, True),
        (PLACEHOLDER, PLACEHOLDER, PLACEHOLDER, True),
        (TOPIC_ID, PLACEHOLDER, TOPIC_ID, True),
        ("None", TOPIC_ID, TOPIC_ID, False),
    ],
)
def test_offsets_and_timeline_follow_the_id(stored_id, current_id, expected_id, keeps_timeline):
    cursor, timeline = Cursor(stored_id, {0: 7}), Timeline({0: 1.5})
    progress = Progress(join=Joining({stored_id: timeline}), source=Source("a"))
    update_cursor_ids(progress, cursor, create_cursor(progress, current_id))
    assert cursor == Cursor(expected_id, {0: 7}, cluster_id="a")
    assert progress.join.timelines == ({expected_id: timeline} if keeps_timeline else {})


def test_a_rollback_to_before_the_topic_had_an_id_keeps_its_skips():
    earlier = Progress(cursors={"events": Cursor(PLACEHOLDER, {0: 20})})
    later = Progress(cursors={"events": Cursor(TOPIC_ID, {0: 50}, skips=[Skip(0, 10, 15)])})
    assert earlier.has_learned_skips_of(later)
    assert earlier.skipping_to(later).cursors["events"].skips == [(0, 10, 15), (0, 20, 50)]
