"""What a model has been through: its counts, and its place in each topic."""

from copy import deepcopy
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from logitd.state.joining import Joining
from logitd.state.source import Source, is_assigned_id, is_other_cluster

MOST_GAPS = 100
MAX_COMPACTED_GAPS = 32  # of those, so that many compacted partitions displace no other gap
COMPACTED = "compacted"


class Skip(NamedTuple):
    """A rollback has ruled out the offsets from `start` up to `end`, for good."""

    partition: int
    start: int
    end: int


class Cursor(Struct, forbid_unknown_fields=True):
    """How far a topic has been read: the next offset of each partition."""

    topic_id: str
    offsets: dict[int, int] = {}
    epochs: dict[int, int] = {}  # of the leader that wrote the offset before
    skips: list[Skip] = []
    is_learned: bool = True  # and else its messages only say something about others
    cluster_id: str | None = None  # None in format 1

    def is_same_topic(self, other: "Cursor") -> bool:
        """Compare cursors of one topic name. Without two topic ids, only the cluster can differ."""
        if is_assigned_id(self.topic_id) and is_assigned_id(other.topic_id):
            return self.topic_id == other.topic_id
        return not is_other_cluster(self.cluster_id, other.cluster_id)


class Gap(Struct, frozen=True, forbid_unknown_fields=True):
    """Kafka no longer had offset `expected`, so reading went on from `resumed`.

    A gap with the cause `COMPACTED` covers all losses of its partition, which need not be adjacent.
    """

    topic: str
    partition: int
    expected: int
    resumed: int
    cause: str
    lost_count: int | None = None  # offsets in the range; None if all were lost


class Progress(Struct, forbid_unknown_fields=True):
    samples_learned: int = 0
    rejections: dict[str, int] = {}
    cursors: dict[str, Cursor] = {}
    gaps: list[Gap] = []  # the latest MOST_GAPS
    join: Joining | None = None
    samples_duplicate: int = 0
    source: Source | None = None  # None in format 1, and until a learner has read a topic
    source_moves: list[tuple[Source, Source]] = []  # from and to, by accept_new_source
    lost_offset_count: int = 0  # over all gaps, including those no longer listed

    def add_gap(self, gap: Gap) -> None:
        """Count and list `gap`. It absorbs an earlier compaction gap of the same partition."""
        self.lost_offset_count += gap.lost_count or max(gap.resumed - gap.expected, 0)
        gaps = [*self.gaps]
        if gap.cause == COMPACTED:
            compacted = [old for old in gaps if old.cause == COMPACTED]
            for old in compacted:
                if (old.topic, old.partition) == (
                    gap.topic,
                    gap.partition,
                ) and old.resumed <= gap.expected:
                    lost_count = (old.lost_count or 0) + (gap.lost_count or 0)
                    gap = replace(gap, expected=old.expected, lost_count=lost_count)
                    gaps.remove(old)
                    break
            else:
                if len(compacted) >= MAX_COMPACTED_GAPS:
                    gaps.remove(compacted[0])
        self.gaps = [*gaps, gap][-MOST_GAPS:]

    def has_learned_skips_of(self, later: Self) -> bool:
        return any(
            skip not in ours.skips and ours.offsets.get(skip.partition, 0) > skip.start
            for topic, theirs in later.cursors.items()
            if (ours := self.cursors.get(topic)) and ours.is_same_topic(theirs)
            for skip in theirs.skips
        )

    def with_skips_of(self, later: Self) -> Self:
        """A copy that reads on from the same offsets, but leaves out all that `later` did."""
        result = deepcopy(self)
        result.source, result.source_moves = later.source, later.source_moves
        for topic, theirs in later._learned_cursors():
            empty_cursor = Cursor(theirs.topic_id, cluster_id=theirs.cluster_id)
            ours = result.cursors.setdefault(topic, empty_cursor)
            if ours.is_same_topic(theirs):
                ours.skips = sorted({*ours.skips, *theirs.skips})
        return result

    def skipping_to(self, later: Self) -> Self:
        """A copy that reads on from where `later` would, and rules out what lies between."""
        result = self.with_skips_of(later)
        result.gaps, result.lost_offset_count = later.gaps, later.lost_offset_count
        for topic, theirs in later._learned_cursors():
            ours = result.cursors[topic]
            if not ours.is_same_topic(theirs):
                ours = result.cursors[topic] = Cursor(
                    theirs.topic_id, skips=[*theirs.skips], cluster_id=theirs.cluster_id
                )
            for partition, end in theirs.offsets.items():
                if (start := ours.offsets.get(partition, 0)) < end:
                    ours.skips = sorted({*ours.skips, Skip(partition, start, end)})
                    ours.offsets[partition] = end
                    ours.epochs[partition] = theirs.epochs.get(partition, -1)
        return result

    def _learned_cursors(self) -> list[tuple[str, Cursor]]:
        """Labels are never skipped, or events that still wait for them would go without."""
        return [(topic, cursor) for topic, cursor in self.cursors.items() if cursor.is_learned]
