from types import SimpleNamespace

import pytest

from logitd.errors import ConfigError
from logitd.service.source_guard import SourceGuard
from logitd.settings import Settings
from logitd.state.joining import Joining
from logitd.state.progress import Cursor, Progress
from logitd.state.source import Source

PLAIN = Source("east", {"samples": "s"})
JOINED = Source("east", {"samples": "s", "events": "e", "labels": "l"})
MOVED = Source("west", {"samples": "s"})


def make_guard(accept_new_source=False):
    return SourceGuard(Settings(accept_new_source=accept_new_source))


def bind_source(progress, source, guard=None, note=""):
    """Return the progress that a learner of `source` would commit after loading `progress`."""
    header, draft = SimpleNamespace(progress=progress, note=note), progress.with_skips_of(progress)
    (guard or make_guard()).bind_progress(draft, header, source)
    return draft


@pytest.mark.parametrize(
    "source",
    [MOVED, *(Source("east", JOINED.topics | {role: "other"}) for role in JOINED.topics)],
)
def test_another_cluster_or_topic_needs_accept_new_source(source):
    with pytest.raises(ConfigError, match="--accept-new-source") as error:
        bind_source(Progress(source=JOINED), source)
    assert str(JOINED) in str(error.value)
    assert str(source) in str(error.value)
    assert bind_source(Progress(source=JOINED), source, make_guard(True)).source == source


def test_a_join_can_be_switched_on_and_off_and_its_topics_stay_bound():
    assert bind_source(bind_source(Progress(source=PLAIN), JOINED), PLAIN).source == JOINED


def test_a_new_labels_topic_resets_the_time_of_the_first_label():
    progress = Progress(source=JOINED, join=Joining(first_label=5.0))
    for role, expected in (("events", 5.0), ("labels", None)):
        source = Source("east", JOINED.topics | {role: "other"})
        assert bind_source(progress, source, make_guard(True)).join.first_label == expected


def test_accept_new_source_expires_once_the_model_has_the_learners_source():
    bind_source(Progress(source=PLAIN), PLAIN, guard := make_guard(True))
    with pytest.raises(ConfigError, match="west"):
        bind_source(Progress(source=MOVED), PLAIN, guard)


def test_restarted_learners_that_both_accept_stop_alternating():
    progress = Progress(source=PLAIN)
    for source in (MOVED, PLAIN):
        progress = bind_source(progress, source, make_guard(True))
    with pytest.raises(ConfigError, match="logitd import --force"):
        bind_source(progress, MOVED, make_guard(True))


def test_a_rollback_keeps_the_current_source():
    later = bind_source(earlier := Progress(source=PLAIN), MOVED, make_guard(True))
    assert bind_source(earlier.skipping_to(later), MOVED).source_moves == [(PLAIN, MOVED)]


def test_format_1_continues_on_the_topics_that_it_has_cursors_for():
    cursors = {"s": Cursor("1"), "l": Cursor("2", is_learned=False), "e": Cursor("3")}
    progress = Progress(cursors=cursors, join=Joining())
    assert bind_source(progress, JOINED).source == JOINED
    assert bind_source(Progress(cursors={"s": Cursor("1")}), JOINED).source == JOINED
    for role, name in JOINED.topics.items():
        other = Source("east", JOINED.topics | {role: "other"})
        with pytest.raises(ConfigError, match=f"from .*{role} topic '{name}'.* but .*'other'"):
            bind_source(progress, other)
        assert bind_source(progress, other, note="imported").source == other
