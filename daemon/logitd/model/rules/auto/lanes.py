"""Four logistic models side by side, each with an alpha for every weight.

An alpha is its weight's variance, as in an extended Kalman filter with a diagonal covariance.
With k = 1 / sqrt(1 + pi/8 * sum(alpha * x^2)) and p = sigmoid(k * sum(w * x)), a step is

    w     += alpha * x * k * (label - p)
    alpha *= 1 - alpha * x^2 * k^2 * p * (1 - p)
    alpha += drift * (prior - alpha)
"""

import math

import numpy as np

from logitd.model.arrays import Integers, Record, Records
from logitd.model.compiled import kernel
from logitd.model.features.keys import slot_of
from logitd.model.rules.auto import hash_index
from logitd.model.rules.auto.core import State
from logitd.model.table import CHANGED, Table
from logitd.model.vector import (
    WIDTH,
    Vector,
    broadcast,
    load,
    maximum,
    minimum,
    sqrt,
    store,
)

# One term in 64 is remembered in `seen_terms`, which therefore spans 2 million distinct terms.
SAMPLING_BITS = 6
SEEN_TERM_COUNT = 2**15

FRESH, STALE = range(2)  # the latest weights, and those from the start of the row's epoch
ROW = np.dtype(
    [
        ("weights", "f4", (2, WIDTH)),
        ("alpha", "f4", WIDTH),
        ("key", "i8"),
        ("epoch", "i8"),  # in which it was last learned
    ]
)
OldRow = tuple[Vector, Vector, Vector]  # its weight, stale weight and alpha before a step


@kernel
def sums(rows: Records, terms: Records) -> tuple[Vector, Vector]:
    """Of w x, and of alpha x^2."""
    total = variance = broadcast(0)
    for term in terms:
        if term.row != hash_index.NOT_FOUND:
            row = rows[np.uint64(term.row)]
            total += load(row.weights[FRESH]) * term.x
            variance += load(row.alpha) * (term.x * term.x)
    return total, variance


@kernel
def learn(
    state: State, terms: Records, positions: Integers, label: float, weight: float
) -> tuple[Vector, float]:
    """Take one step. Return the lanes' stale scores, and the step's mean alpha.

    `positions` is scratch space, as long as `terms`.
    """
    table, core = state.weights, state.core.rows[0]
    total, stale_total, known, unknown, size = _survey(table.rows, terms, core)
    variance = known + unknown
    k = moderation(variance)
    p = _sigmoid(k * total)
    error = label - p
    # A weight above 1 stops counting as its step nears one unit of score.
    reach = k * k * maximum(error, 0 - error) * variance
    gain = k * weight / (1 + max(weight - 1, 0.0) * reach)
    pull, information = gain * error, gain * k * p * (1 - p)

    new_count = 0
    for position, term in enumerate(terms):
        if term.row == hash_index.NOT_FOUND:
            positions[np.uint64(new_count)], new_count = position, new_count + 1
        else:
            hash_index.record_hit(state.weights_index, core.weights_counters, term.row)
            row = table.rows[np.uint64(term.row)]
            old_row = load(row.weights[FRESH]), _get_stale_weight(row, core.epoch), load(row.alpha)
            _step(table, term, core, old_row, pull, information)
    hash_index.sort_by_key(positions[:new_count], terms["key"])
    for position in positions[:new_count]:
        term = terms[position]
        if _allocate_row(state, term):
            old_row = broadcast(0), broadcast(0), load(core.priors[term.kind])
            _step(table, term, core, old_row, pull, information)
    alphas = variance * k
    alpha = (alphas[0] + alphas[1] + alphas[2] + alphas[3]) / (WIDTH * size) if size else 0.0
    return stale_total * moderation(known * load(core.served_scales)), alpha


@kernel
def _survey(
    rows: Records, terms: Records, core: Record
) -> tuple[Vector, Vector, Vector, Vector, float]:
    """Sums of w x, fresh and stale; of alpha x^2, over terms with a row and without; and of x^2."""
    total = stale_total = known = unknown = broadcast(0)
    size, epoch = np.float32(0), core.epoch
    for term in terms:
        x = term.x
        square = x * x
        size += square
        if term.row == hash_index.NOT_FOUND:
            unknown += load(core.priors[term.kind]) * square
            continue
        row = rows[np.uint64(term.row)]
        weight = load(row.weights[FRESH])
        total += weight * x
        stale_total += _get_stale_weight(row, epoch) * x
        known += load(row.alpha) * square
    return total, stale_total, known, unknown, float(size)


@kernel
def _get_stale_weight(row: Record, epoch: int) -> Vector:
    """Indexing avoids both an erratic branch and a masked store, which is slow on AMD."""
    return load(row.weights[np.uint64(row.epoch == epoch)])


@kernel
def _step(
    table: Table, term: Record, core: Record, old_row: OldRow, pull: Vector, information: Vector
) -> None:
    """Only writes the row, so that a new term does not wait for its cache line."""
    (weight, stale_weight, alpha), x = old_row, term.x
    weight += alpha * x * pull
    alpha *= 1 - alpha * (x * x) * information
    alpha += load(core.drifts) * (load(core.priors[term.kind]) - alpha)
    row = table.rows[np.uint64(term.row)]
    store(row.weights[FRESH], weight)
    store(row.alpha, alpha)
    store(row.weights[STALE], stale_weight)
    row.epoch, table.marks[np.uint64(term.row)] = core.epoch, CHANGED


@kernel
def _allocate_row(state: State, term: Record) -> bool:
    """Set `term.row`. Return False if the term is not admitted."""
    core: Record = state.core.rows[0]
    _count_lost_term(state.seen_terms, core, term.key)
    term.row = hash_index.insert_key(
        state.weights_index, core.weights_counters, term.key, core.samples
    )
    if term.row == hash_index.NOT_FOUND:
        return False
    state.weights.rows[term.row].key = term.key
    return True


@kernel
def _count_lost_term(seen_terms: Table, core: Record, key: int) -> None:
    """Estimate how often a term without a row has been seen before. Such terms are recurring."""
    if key >> (64 - SAMPLING_BITS) == 0:
        slot, fingerprint = slot_of(key, SEEN_TERM_COUNT), np.uint32(key >> 24)
        if seen_terms.rows[slot] == fingerprint:
            core.lost_term_count += 1 << SAMPLING_BITS
            core.weights_counters.recurring_count += 1 << SAMPLING_BITS
        seen_terms.rows[slot], seen_terms.marks[slot] = fingerprint, CHANGED


@kernel
def moderation(variance: Vector) -> Vector:
    return 1 / sqrt(1 + math.pi / 8 * variance)


@kernel
def _sigmoid(scores: Vector) -> Vector:
    """exp(-s) is the 64th power of a short series for exp(-s / 64): good to four digits."""
    x = maximum(minimum(scores, 20), -20) * (-1 / 64)
    power = 1 + x + x * x * (1 / 2 + x * (1 / 6) + x * x * (1 / 24 + x * (1 / 120)))
    for _ in range(6):
        power *= power
    return 1 / (1 + power)
