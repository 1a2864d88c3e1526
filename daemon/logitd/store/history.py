"""Which old versions to keep: fewer with age, within a budget."""

import math
from collections.abc import Sequence

from logitd.state.header import Header
from logitd.store.commits import Commits
from logitd.store.settings import StoreSettings

MOST_POINTS = 50
RECENT_MS = 60_000  # ages well below this count as much the same


def prune(commits: Commits, settings: StoreSettings) -> None:
    """The last two chains stay whole, as servers may be reading them. Of others, some snapshots."""
    snapshots = [header for header in commits.kept() if header.is_snapshot]
    if len(snapshots) > 1:
        *older, previous, newest = snapshots
        points = thin(older, previous.version, newest.version, settings)
        commits.forget(before=previous.version, but={point.version for point in points})


def thin(
    points: Sequence[Header], next_kept: int, now: int, settings: StoreSettings
) -> list[Header]:
    """The oldest stays until another is old enough. Others go where they leave the least hole."""
    reach = settings.history_hours * 3_600_000
    old_enough = sum(now - point.version >= reach for point in points)
    kept = list(points[max(old_enough - 1, 0) :]) if reach else []
    budget = settings.history_megabytes * 2**20
    while len(kept) > MOST_POINTS or sum(point.size for point in kept) > budget:
        versions = [*(point.version for point in kept), next_kept]
        ages = [math.log(now - version + RECENT_MS) for version in versions]
        del kept[min(range(1, len(kept)), key=lambda n: ages[n - 1] - ages[n + 1], default=0)]
    return kept
