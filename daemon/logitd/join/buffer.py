"""Labels that wait for their events, in a table with an index by id."""

from collections.abc import MutableMapping
from secrets import randbits
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logitd.join import passed
from logitd.join.outcomes import LATE, REPEATED_LABEL
from logitd.join.waiting import Waiting
from logitd.model import labels
from logitd.model.arrays import Floats, Integers, Records
from logitd.model.compiled import entry, kernel
from logitd.model.table import BLANK, CHANGED, SAVED, Table

# A label's flags: what has met it, and whether its own time was impossible.
EVENT, REPLY, TIMELESS = 1, 2, 4
NONE = -1
SHARES = 2**24

Places = NDArray[np.int32]


class Chains(NamedTuple):
    """Row numbers by id. They are made anew from the rows, and so are not stored."""

    firsts: Places
    nexts: Places
    salt: int  # without it, chosen ids could make one long chain


class Store(NamedTuple):
    held: Table
    chains: Chains
    passed: Table


class Buffer:
    def __init__(self, tables: MutableMapping[str, Table], capacity: int) -> None:
        self.capacity = capacity
        self._tables = tables
        self._free: Places
        self._rebuild(1024)

    @property
    def rows(self) -> Records:
        return self.store.held.rows

    @property
    def count(self) -> int:
        return len(self.rows) - len(self._free)

    def admit(self, waiting: Waiting, now: float, outcomes: Integers) -> int:
        """Takes as many labels as there is room for; returns their number."""
        room = max(min(self.capacity - self.count, len(waiting.ids)), 0)
        if room > len(self._free):
            self._rebuild(self.count + room)
        taken, used = _admit(self.store, self._free[:room], waiting, now, outcomes)
        self._free = self._free[used:]
        return taken

    def drop(self, which: NDArray[np.bool_]) -> int:
        """Returns how many of those rows had a label that no event had met."""
        numbers, marks = np.flatnonzero(which & (self.rows["id"] != 0)), self.store.held.marks
        if not len(numbers):
            return 0
        unmet = np.count_nonzero(self.rows["flags"][numbers] & EVENT == 0)
        marks[(self.rows["id"] == 0) & (marks == SAVED)] = BLANK  # snapshots can do without them
        self.rows["id"][numbers], marks[numbers] = 0, CHANGED
        self._rebuild(len(self.rows))
        return int(unmet)

    def shares(self) -> Floats:
        return _shares(self.rows)

    def _rebuild(self, length: int) -> None:
        held = labels.grow(self._tables, labels.HELD, length)
        firsts, nexts = np.full((2, len(held.rows)), NONE, np.int32)
        remembered = labels.grow(self._tables, labels.PASSED, passed.ROWS)
        self.store = Store(held, Chains(firsts, nexts, randbits(63) | 1), remembered)
        self._free = np.flatnonzero(held.rows["id"] == 0).astype(np.int32)
        _link_all(self.store)


@kernel
def find(store: Store, key: int) -> int:
    """The row of the label with that id, or `NONE`."""
    number = store.chains.firsts[_chain_of(store.chains, key)]
    while number != NONE and store.held.rows[number].id != key:
        number = store.chains.nexts[number]
    return int(np.int64(number))


@kernel
def share_of(key: int) -> float:
    """From 0 to 1, at random but the same for a label and its event."""
    return (key >> 32 & SHARES - 1) / SHARES


@entry
def _admit(
    store: Store, free: Places, waiting: Waiting, now: float, outcomes: Integers
) -> tuple[int, int]:
    """How many labels were dealt with, and how many rows that took. An id's first label counts."""
    used = 0
    for place, key in enumerate(waiting.ids):
        if key == 0:
            continue
        recalled = passed.recall(store.passed, key)
        if recalled != passed.UNKNOWN or find(store, key) != NONE:
            outcomes[LATE if recalled == 0 else REPEATED_LABEL] += 1
            continue
        if used == len(free):
            return place, used
        number, is_timeless = free[used], np.isnan(waiting.times[place])
        row = store.held.rows[number]
        row.id, row.label, row.read_at = key, waiting.labels[place], now
        row.time = waiting.dues[place] if is_timeless else waiting.times[place]
        row.flags, store.held.marks[number] = TIMELESS * is_timeless, CHANGED
        _link(store.chains, key, number)
        used += 1
    return len(waiting.ids), used


@entry
def _link_all(store: Store) -> None:
    for number, row in enumerate(store.held.rows):
        if row.id:
            _link(store.chains, row.id, number)


@entry
def _shares(rows: Records) -> Floats:
    shares = np.empty(len(rows))
    for number, row in enumerate(rows):
        shares[number] = share_of(row.id)
    return shares


@kernel
def _link(chains: Chains, key: int, number: int) -> None:
    chain = _chain_of(chains, key)
    chains.nexts[number], chains.firsts[chain] = chains.firsts[chain], number


@kernel
def _chain_of(chains: Chains, key: int) -> int:
    return (key * chains.salt >> 32) & (len(chains.firsts) - 1)
