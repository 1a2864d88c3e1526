"""Decides what becomes of waiting events, in their order. Replies are matched in the same way.

Nothing overtakes an event whose window is open. If positives were learned as their labels came,
and negatives only when their windows closed, each surge in traffic would look like a rise in rate.
"""

from typing import NamedTuple

import numpy as np

from logitd.join import passed
from logitd.join.buffer import EVENT, NONE, TIMELESS, Store, find, share_of
from logitd.join.outcomes import (
    DROPPED,
    EARLY,
    EXPIRED,
    IMPLIED_NEGATIVE,
    LABELLED,
    LATE,
    ON_TIME,
    REPEATED_EVENT,
    UNSURE,
)
from logitd.join.settings import PATIENCE
from logitd.join.waiting import Waiting
from logitd.model.arrays import Floats, Integers
from logitd.model.compiled import entry, kernel
from logitd.model.features.keys import mix
from logitd.model.table import CHANGED

NOT_LEARNED = -1.0
FORGOTTEN_REPEAT = -1


class Frontier(NamedTuple):
    """What is known of the labels. The last four are as in `Joining`."""

    window: float
    implied_negatives: bool
    clocks: Floats  # of each partition
    caught_up: Floats  # the last time at which it had no label that has not been read
    lost_until: float
    hurried_until: float
    shed_until: float
    share_kept: float


@entry
def match(
    store: Store, waiting: Waiting, frontier: Frontier, who: int, events: Integers, labels: Integers
) -> tuple[Floats, float]:
    """A label or `NOT_LEARNED` for each of the first rows. Counts the outcomes of both sides.

    A repeat that only its label gives away means that unlabelled ones are going unnoticed. Then
    the second result is the time up to which events may have been seen before, and else it is 0.
    """
    count = 0
    while count < len(waiting.ids) and _is_ready(store, waiting, count, frontier):
        count += 1
    message_indices = waiting.message_indices
    while 0 < count < len(waiting.ids) and message_indices[count - 1] == message_indices[count]:
        count -= 1
    found, resent = np.full(count, NOT_LEARNED), 0.0
    for place in range(count):
        if waiting.ids[place]:
            outcome, found[place] = _settle(store, waiting, place, frontier, who, labels)
            if outcome == FORGOTTEN_REPEAT:
                outcome, resent = REPEATED_EVENT, max(resent, waiting.clocks[place])
            events[outcome] += 1
    return found, resent


@kernel
def _is_ready(store: Store, waiting: Waiting, place: int, frontier: Frontier) -> bool:
    key, due, arrival = waiting.ids[place], waiting.dues[place], waiting.arrivals[place]
    if key == 0 or (due <= frontier.hurried_until and not frontier.implied_negatives):
        return True
    for partition in range(len(frontier.clocks)):
        if (
            frontier.clocks[partition] < due + PATIENCE * frontier.window
            and frontier.caught_up[partition] < arrival + frontier.window
        ):
            return _is_in_time(store, find(store, key), due, frontier)
    return True


@kernel
def _is_in_time(store: Store, number: int, due: float, frontier: Frontier) -> bool:
    if number == NONE:
        return False
    row = store.held.rows[number]
    return bool(row.time <= due + frontier.window or row.flags & TIMELESS != 0)


@kernel
def _settle(
    store: Store, waiting: Waiting, place: int, frontier: Frontier, who: int, labels: Integers
) -> tuple[int, float]:
    key, due = waiting.ids[place], waiting.dues[place]
    time = due if np.isnan(waiting.times[place]) else waiting.times[place]
    number, memory_key = find(store, key), key if who == EVENT else mix(key, who)
    if passed.recall(store.passed, memory_key) != passed.UNKNOWN:
        return REPEATED_EVENT, NOT_LEARNED
    if number != NONE and store.held.rows[number].flags & who != 0:
        return FORGOTTEN_REPEAT if who == EVENT else REPEATED_EVENT, NOT_LEARNED
    passed.remember(store.passed, memory_key, number != NONE)
    is_unsure, is_in_time = (
        _is_unsure(key, time, frontier),
        _is_in_time(store, number, due, frontier),
    )
    if number != NONE:
        row = store.held.rows[number]
        row.flags, store.held.marks[number] = row.flags | who, CHANGED
        if is_in_time and not is_unsure:
            labels[EARLY if row.time < time else ON_TIME] += 1
            return LABELLED, float(row.label)
        labels[DROPPED if is_unsure else LATE] += 1
    if is_unsure:
        return UNSURE, NOT_LEARNED
    return (IMPLIED_NEGATIVE, 0.0) if frontier.implied_negatives else (EXPIRED, NOT_LEARNED)


@kernel
def _is_unsure(key: int, time: float, frontier: Frontier) -> bool:
    """Whether its label might have been lost. To learn those that did have one would be a bias."""
    was_shed = time <= frontier.shed_until and share_of(key) >= frontier.share_kept
    return frontier.implied_negatives and (time <= frontier.lost_until or was_shed)
