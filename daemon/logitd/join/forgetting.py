"""Lets go of labels: when their events cannot come any more, and when the buffer is full.

`oldest` is the time of the oldest event or reply that waits, and infinite if none does.
"""

import math

import numpy as np

from logitd.join.buffer import Buffer
from logitd.join.outcomes import DROPPED, ORPHANED
from logitd.join.settings import PATIENCE, JoinSettings
from logitd.model.arrays import Integers
from logitd.state.joining import Joining

ROOMY = 0.75  # of the capacity


def expire(
    buffer: Buffer,
    state: Joining,
    oldest: float,
    now: float,
    window: float,
    done: int,
    out: Integers,
) -> None:
    """A label is kept for a window, by the events' time and by ours, in case it is early."""
    rows = buffer.rows
    has_waited = rows["read_at"] + window < now
    is_done = (rows["flags"] & done == done) & (oldest < np.inf)
    is_over = (rows["id"] != 0) & (rows["time"] + window < oldest) & (has_waited | is_done)
    state.lost_until = float(rows["time"][is_over].max(initial=state.lost_until))
    out[ORPHANED] += buffer.drop(is_over)
    if state.shed_until < oldest - window < np.inf:
        state.lost_until, state.share_kept = max(state.lost_until, state.shed_until), 1


def make_room(
    buffer: Buffer, state: Joining, oldest: float, settings: JoinSettings, done: int, out: Integers
) -> None:
    """Gives up what matters least, until the oldest event can be decided."""
    rows, window, most = buffer.rows, settings.window_seconds, int(ROOMY * buffer.capacity)
    if buffer.count > most:  # what is kept only in case of a repeat, or of an event that is late
        is_passed = rows["time"] + (PATIENCE - 1) * window < oldest
        out[ORPHANED] += buffer.drop(is_passed | (rows["flags"] & done == done))
        state.lost_until = max(state.lost_until, math.nextafter(oldest, 0))
    if buffer.count <= most:
        return
    held = rows["id"] != 0
    middle = float(np.median(rows["time"][held]))
    if not settings.implied_negatives and middle > state.hurried_until:
        state.hurried_until = middle
        return
    shares = buffer.shares()
    state.share_kept = min(state.share_kept, float(np.partition(shares[held], most)[most]))
    shed = held & (shares >= state.share_kept)
    state.shed_until = max(state.shed_until, float(rows["time"][shed].max()) + window)
    out[DROPPED] += buffer.drop(shed)
