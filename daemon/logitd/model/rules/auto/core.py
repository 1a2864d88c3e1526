"""The rule's tables, and the one row that belongs to no feature. It holds the constants too."""

from typing import NamedTuple

import numpy as np

from logitd.model.arrays import Record
from logitd.model.compiled import kernel
from logitd.model.rules.auto import combiner, hash_index, replay
from logitd.model.settings import ModelSettings
from logitd.model.table import Table
from logitd.model.vector import WIDTH, load, store

# The kinds of term, and for each the alpha that its four lanes start from and never exceed.
INTERCEPT, PRESENCE, SLOPE, RARE_SLOPE, BUCKET = range(5)
PRIORS = [
    [5, 5, 5, 5],
    [0.05, 5, 50, 0.3],
    [0.2, 0.05, 20, 0.1],
    [0.001, 0.02, 0.1, 0.2],
    [0.005, 0.002, 2, 1],
]
# The share of the way back to its prior that an alpha goes at each step. This is its floor.
DRIFTS = [5e-7, 1e-8, 2e-5, 1e-8]

# Under this horizon, labels come soon enough for it to pay to follow the last few samples.
PROMPT_HORIZON = 100
PROMPT_DRIFTS = [7e-6, 2e-3, 7e-4, 5e-6]
QUICK_LANE, PROMPT_QUICK_PRIORS = 2, [7000, 1000, 30, 1, 0.12]

# How much of a lane's variance moderates the score that it gives to the combiner. With many rare
# terms, as in text, a diagonal covariance overstates it, and the combiner cannot amplify a score.
VARIANCE_SCALES, PROMPT_VARIANCE_SCALES = [1, 0.35, 1, 1], [1, 0.15, 1, 1]
# The prior of the combiner's bias. With stale scores, it would correct what the lanes already have.
BIAS_VARIANCE, PROMPT_BIAS_VARIANCE = 0.03, 0.3

INITIAL_WEIGHTS_LENGTH, INITIAL_MOMENTS_LENGTH = 2**14, 2**12  # rows

MAX_WEIGHT_JUMP = 1000.0  # times the largest earlier weight of the same label
MAX_WEIGHT_RATIO = 1e12  # keeps a step finite in float32
WEIGHT_MEMORY = 1000  # samples

CORE = np.dtype(
    [
        ("samples", "i8"),
        ("epoch", "i8"),  # counts horizons
        ("horizon", "i8"),
        ("intercept", "i8"),
        ("priors", "f4", (len(PRIORS), WIDTH)),
        ("drifts", "f4", WIDTH),
        ("variance_scales", "f4", WIDTH),
        ("served_scales", "f4", WIDTH),  # a model of format 1 has ones until its next epoch
        ("combiner", combiner.STATE),
        ("mean_weight", "f8", 2),  # by label
        ("weights_seen", "f8", 2),
        ("max_weight", "f8", 2),
        ("weights_counters", hash_index.COUNTERS),
        ("moments_counters", hash_index.COUNTERS),
        ("lost_term_count", "i8"),
        ("run", replay.STATE),
    ]
)


class State(NamedTuple):
    """The field names are the tables' stored names."""

    weights: Table
    weights_index: Table
    moments: Table
    moments_index: Table
    seen_terms: Table
    replay: Table
    core: Table
    fields: Table


def new_core(settings: ModelSettings) -> Table:
    table = Table.zeros(1, CORE)
    core = table.rows[0]
    core["horizon"], core["intercept"] = max(settings.horizon, 1), settings.intercept
    core["priors"], core["drifts"], core["variance_scales"] = PRIORS, DRIFTS, VARIANCE_SCALES
    bias_variance = BIAS_VARIANCE
    if settings.horizon < PROMPT_HORIZON:
        core["priors"][:, QUICK_LANE], core["drifts"] = PROMPT_QUICK_PRIORS, PROMPT_DRIFTS
        core["variance_scales"], bias_variance = PROMPT_VARIANCE_SCALES, PROMPT_BIAS_VARIANCE
    combiner.initialize(core["combiner"], bias_variance * settings.intercept)
    core["mean_weight"] = np.inf
    core["weights_counters"]["max_length"] = settings.max_row_count
    core["moments_counters"]["max_length"] = get_max_moments_length(settings)
    return table


def get_max_moments_length(settings: ModelSettings) -> int:
    return max(settings.max_row_count // 2, INITIAL_MOMENTS_LENGTH)


@kernel
def start_epoch(core: Record) -> None:
    core.epoch += 1
    combiner.start_epoch(core.combiner)
    store(core.served_scales, load(core.variance_scales))


@kernel
def observe_weight(core: Record, label: int, weight: float) -> float:
    """Update the label's weight statistics, and return the weight, clipped if it is an outlier.

    Each label has its own limit, since downsampling one of them can give them any ratio.
    """
    mean = weight
    if core.weights_seen[label]:
        mean = core.mean_weight[label]
        weight = min(weight, MAX_WEIGHT_JUMP * core.max_weight[label])
    core.max_weight[label] = max(core.max_weight[label], weight)
    core.weights_seen[label] = min(core.weights_seen[label] + 1, WEIGHT_MEMORY)
    core.mean_weight[label] = mean + (weight - mean) / core.weights_seen[label]
    return weight


@kernel
def normalize_weight(core: Record, weight: float) -> float:
    """Divide by the lighter label's mean weight, so that only ratios of weights matter."""
    ratio: float = weight / min(core.mean_weight[0], core.mean_weight[1])
    return min(ratio, MAX_WEIGHT_RATIO)
