"""How far the joining of events and labels has come. Times are Unix times in seconds."""

from msgspec import Struct


class Arrival(Struct, forbid_unknown_fields=True):
    """The offsets below `ends` that an earlier arrival lacks came to Kafka between these times."""

    earliest: float
    latest: float
    ends: dict[int, int]


class Timeline(Struct, forbid_unknown_fields=True):
    """Of one topic."""

    clocks: dict[int, float] = {}
    arrivals: list[Arrival] = []


class Joining(Struct, forbid_unknown_fields=True):
    timelines: dict[str, Timeline] = {}  # by topic id
    events: dict[str, int] = {}  # by outcome
    labels: dict[str, int] = {}
    replies_scored: int = 0
    replies_mistaken: int = 0
    first_label: float | None = None  # its time; while there is none, when the join began

    # Labels may be missing for events up to `lost_until`. It will move up to the next label of
    # each partition in `doubted`, since labels before that are missing too.
    lost_until: float = 0
    doubted: list[int] = []
    # What a full buffer led to: windows up to one time were closed early, or up to the other
    # only the labels of a share of the ids were kept.
    hurried_until: float = 0
    shed_until: float = 0
    share_kept: float = 1
