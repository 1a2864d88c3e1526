from logitd.state.progress import Cursor, Progress, Skip


def at(topic_id="a", skips=(), **offsets):
    numbered = {int(name[1:]): offset for name, offset in offsets.items()}
    return Progress(cursors={"t": Cursor(topic_id, numbered, skips=list(skips))})


def test_skipping_covers_new_partitions_and_never_reads_a_sample_twice():
    cursor = at(p0=10, p1=50).skipping_to(at(p0=30, p1=40, p2=5)).cursors["t"]
    assert cursor.offsets == {0: 30, 1: 50, 2: 5}
    assert cursor.skips == [(0, 10, 30), (2, 0, 5)]


def test_skipping_into_a_topic_that_was_created_again():
    cursor = at(p0=10).skipping_to(at("b", p0=4)).cursors["t"]
    assert (cursor.topic_id, cursor.offsets, cursor.skips) == ("b", {0: 4}, [(0, 0, 4)])


def test_only_versions_that_learned_a_skipped_sample_are_ruled_out():
    later = at(skips=[Skip(0, 10, 30)], p0=35)
    versions = at(p0=10), at(p0=11), at(p0=30), later, at("b", p0=20), Progress()
    verdicts = [version.has_learned_skips_of(later) for version in versions]
    assert verdicts == [False, True, True, False, False, False]
    assert Progress().with_skips_of(later).cursors["t"].skips == [(0, 10, 30)]
