"""Times that can be relied on, out of timestamps that cannot. All are Unix times in seconds."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from logitd.model.arrays import Floats, Integers
from logitd.state.joining import Arrival

RECENT = 32  # messages, three quarters of which must have passed a time for the clock to show it
ARRIVALS = 32  # to a window


class Clock:
    """How far a partition has come. A few wrong or disordered times move it neither way.

    Either error must make events wait longer. So that of events never falls, while that of labels
    shows no more than it will later in the same run.
    """

    def __init__(self, time: float, of_labels: bool) -> None:
        self._time, self._of_labels = time, of_labels
        self._recent = np.full(RECENT - 1, time)

    def advance(self, times: Floats) -> Floats:
        """What it shows after each of these. A NaN changes nothing."""
        known = ~np.isnan(times)
        recent, shown = np.concatenate([self._recent, times[known]]), np.array([self._time])
        if known.any():
            windows = np.partition(sliding_window_view(recent, RECENT), RECENT // 4)
            shown = np.concatenate([shown, windows[:, RECENT // 4]])
        shown = _least_from_here(shown) if self._of_labels else np.maximum.accumulate(shown)
        self._time, self._recent = shown[-1], recent[1 - RECENT :]
        clocks: Floats = shown[known.cumsum()]
        return clocks


def possible(times: Floats, latest: Floats) -> Floats:
    """NaN in place of a time that is missing, or later than the message can have been sent."""
    return np.where((times > 0) & (times <= latest), times, np.nan)


def guessed(times: Floats, otherwise: Floats) -> Floats:
    """A message without a time was sent no later than the next that has one."""
    places = np.where(np.isnan(times), len(times) - 1, np.arange(len(times)))
    filled = times[_least_from_here(places)]
    return np.where(np.isnan(filled), otherwise, filled)


def note_arrival(arrivals: list[Arrival], new: Arrival, window: float) -> None:
    """Keeps the list short: what came close together, or more than a window ago, is merged."""
    if arrivals and arrivals[-1].ends == new.ends:
        return
    for old in arrivals:  # a log may have been truncated
        old.ends = {number: min(end, new.ends.get(number, 0)) for number, end in old.ends.items()}
    if arrivals and new.latest - arrivals[-1].earliest < window / ARRIVALS:
        new.earliest = arrivals.pop().earliest
    arrivals.append(new)
    while len(arrivals) > 1 and arrivals[1].latest < new.latest - window:
        arrivals[1].earliest = arrivals[0].earliest
        del arrivals[0]


def bounds_of(arrivals: list[Arrival], partition: int, offsets: Integers) -> tuple[Floats, Floats]:
    """Between which times each offset arrived. The last arrival stands for all that is newer."""
    ends = [arrival.ends.get(partition, 0) for arrival in arrivals]
    spans = np.array([(arrival.earliest, arrival.latest) for arrival in arrivals])
    earliest, latest = spans[np.searchsorted(ends[:-1], offsets, "right")].T.copy()
    return earliest, latest


def _least_from_here(values: Any) -> Any:
    return np.minimum.accumulate(values[::-1])[::-1]
