"""Detects samples that a producer has sent again, by the digests of recent samples with an id.

The digests are a ring in a table that is committed with the weights, so detection survives
restarts and is undone by a rollback. Row 0 counts them. The hash chains that index the ring are
rebuilt from it, and need no deletion: a walk stops at the first digest outside the window.
"""

from collections.abc import MutableMapping
from secrets import randbits
from typing import NamedTuple

import numpy as np

from logitd.model.arrays import Floats, Integers
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Texts
from logitd.model.features.keys import mix
from logitd.model.features.words import word_at
from logitd.model.machine import prefetch
from logitd.model.table import CHANGED, Table

TABLE_NAME, ROW = "recent_samples", np.dtype("i8")
WINDOW_SIZE = 1_000_000  # learned samples that had an id
PREFETCH_DISTANCE = 8  # samples


class _Chains(NamedTuple):
    """Both arrays hold sequence numbers, which start at 1."""

    heads: Integers
    previous: Integers  # by row of the ring
    salt: int  # without it, chosen messages could make one long chain


class DuplicateFilter:
    """Adds its table to `tables` when the first sample with an id arrives."""

    def __init__(self, tables: MutableMapping[str, Table]) -> None:
        self._tables = tables
        self._chains: _Chains | None = None

    def drop_duplicates(
        self, texts: Texts, ids: Integers, pass_hashes: Integers, weights: Floats
    ) -> int:
        """Set the weight of each duplicate to 0, and return their count.

        A message takes part if its entry in `ids` is not 0. Its identity is its bytes and its
        entry in `pass_hashes`.
        """
        indices = np.flatnonzero(ids)
        ring = self._tables.get(TABLE_NAME) or Table.zeros(1, ROW)
        length = 1 << min(int(ring.rows[0]) + len(indices), WINDOW_SIZE).bit_length()
        ring = self._tables[TABLE_NAME] = ring.grown(length)
        if not self._chains or len(self._chains.heads) != len(ring.rows):
            heads, previous = np.zeros((2, len(ring.rows)), np.int64)
            self._chains = _Chains(heads, previous, randbits(63) | 1)
            _link_all(ring, self._chains)
        digests = _compute_digests(texts, indices, pass_hashes)
        duplicates = indices[_insert_digests(ring, self._chains, digests)]
        weights[duplicates] = 0
        return len(duplicates)


@entry
def _compute_digests(texts: Texts, indices: Integers, pass_hashes: Integers) -> Integers:
    digests = np.empty(len(indices), np.int64)
    for position, index in enumerate(indices):
        digests[position] = _hash_message(texts, index, pass_hashes[index])
    return digests


@kernel
def _hash_message(texts: Texts, index: int, seed: int) -> int:
    message = texts.data[texts.starts[index] : texts.ends[index]]
    digest = mix(seed, len(message))
    for position in range(0, len(message), 8):
        digest = mix(digest, word_at(message, position))
    return digest


@entry
def _insert_digests(ring: Table, chains: _Chains, digests: Integers) -> Integers:
    """Return the positions of those that the window already has."""
    duplicates, duplicate_count = np.empty(len(digests), np.int64), 0
    for position, digest in enumerate(digests):
        upcoming = digests[min(position + PREFETCH_DISTANCE, len(digests) - 1)]
        prefetch(chains.heads, _get_chain(chains, upcoming))
        if _contains(ring, chains, digest):
            duplicates[duplicate_count], duplicate_count = position, duplicate_count + 1
        else:
            ring.rows[0] += 1
            row_index = _get_row_index(ring.rows[0])
            ring.rows[row_index] = digest
            ring.marks[0] = ring.marks[row_index] = CHANGED
            _link(ring, chains, ring.rows[0])
    return duplicates[:duplicate_count]


@entry
def _link_all(ring: Table, chains: _Chains) -> None:
    for sequence in range(_get_expired_count(ring) + 1, ring.rows[0] + 1):
        _link(ring, chains, sequence)


@kernel
def _contains(ring: Table, chains: _Chains, digest: int) -> bool:
    sequence = chains.heads[_get_chain(chains, digest)]
    while sequence > _get_expired_count(ring):
        if ring.rows[_get_row_index(sequence)] == digest:
            return True
        sequence = chains.previous[_get_row_index(sequence)]
    return False


@kernel
def _link(ring: Table, chains: _Chains, sequence: int) -> None:
    row_index = _get_row_index(sequence)
    chain = _get_chain(chains, ring.rows[row_index])
    chains.previous[row_index], chains.heads[chain] = chains.heads[chain], sequence


@kernel
def _get_expired_count(ring: Table) -> int:
    return max(int(ring.rows[0]) - WINDOW_SIZE, 0)


@kernel
def _get_row_index(sequence: int) -> int:
    return 1 + (sequence - 1) % WINDOW_SIZE


@kernel
def _get_chain(chains: _Chains, digest: int) -> int:
    return (digest * chains.salt >> 32) & (len(chains.heads) - 1)
