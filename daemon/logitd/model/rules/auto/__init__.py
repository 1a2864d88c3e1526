"""The rule `auto`: four Bayesian logistic models, combined by a fifth. See docs/model.md.

1. `terms` turns features into inputs of about unit size, using the running `moments` of numbers.
2. `lanes` keeps four weights for each input. Each has its own alpha, which decays with evidence.
3. `combiner` learns how far to trust each lane, from scores as stale as the horizon says.

`hash_index` assigns rows to terms and numbers, and `replay` interleaves long runs of one label.
"""

import numpy as np

from logitd.model import known
from logitd.model.arrays import Floats, Record, Records
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Samples
from logitd.model.figures import TableUsage
from logitd.model.rules.auto import combiner, hash_index, lanes, moments, replay, terms
from logitd.model.rules.auto.core import (
    INITIAL_MOMENTS_LENGTH,
    INITIAL_WEIGHTS_LENGTH,
    State,
    new_core,
    normalize_weight,
    observe_weight,
    start_epoch,
)
from logitd.model.rules.auto.terms import Scratch
from logitd.model.rules.rule import Steps
from logitd.model.settings import ModelSettings
from logitd.model.table import CHANGED, Table
from logitd.model.vector import WIDTH, broadcast, load, store

__all__ = ["Auto", "State"]


class Auto:
    def __init__(self, settings: ModelSettings) -> None:
        weights_length = min(INITIAL_WEIGHTS_LENGTH, settings.max_row_count)
        self.state = State(
            weights=Table.zeros(weights_length, lanes.ROW),
            weights_index=Table.zeros(weights_length, hash_index.ENTRY),
            moments=Table.zeros(INITIAL_MOMENTS_LENGTH, moments.SLOT),
            moments_index=Table.zeros(INITIAL_MOMENTS_LENGTH, hash_index.ENTRY),
            seen_terms=Table.zeros(lanes.SEEN_TERM_COUNT, np.dtype("u4")),
            replay=Table.zeros(0, replay.WORD),
            core=new_core(settings),
            fields=known.new_table(),
        )
        self.tables = self.state._asdict()

    def refresh_state(self) -> None:
        self.state = State(**self.tables)

    def get_table_usage(self) -> TableUsage:
        entries, core = self.state.weights_index.rows, self.state.core.rows[0]
        occupancy = np.count_nonzero(entries) / core["weights_counters"]["max_length"]
        return TableUsage(len(entries), float(occupancy), int(core["lost_term_count"]))

    def learn(self, samples: Samples) -> Steps:
        results = [learn(self.state, samples)]
        while (learned_count := len(results[-1].scores)) < len(samples.labels):
            samples = samples.between(learned_count, len(samples.labels))
            self._resize_tables(samples)
            results.append(learn(self.state, samples))
        return Steps(*map(np.concatenate, zip(*results, strict=True)))

    def score(self, samples: Samples) -> Floats:
        return score(self.state, samples)

    def explain(self, parts: Samples) -> Floats:
        return explain(self.state, parts)

    def _resize_tables(self, samples: Samples) -> None:
        """Give the tables the lengths that the first of `samples` requires."""
        *needs_growth, replay_length = get_resize_needs(self.state, samples)
        for name, is_too_small in zip(("weights", "moments"), needs_growth, strict=True):
            if is_too_small:
                self.tables[f"{name}_index"], self.tables[name] = hash_index.double_tables(
                    self.tables[f"{name}_index"], self.tables[name]
                )
        if replay_length != len(self.state.replay.rows):
            self.tables["replay"] = self.state.replay.resize(replay_length)
            self.tables["replay"].marks[:] = CHANGED  # the last commit may hold an earlier run
        self.refresh_state()


@entry
def learn(state: State, samples: Samples) -> Steps:
    """Stop before a sample for which a table must be resized, and return only the steps so far.

    So tables are resized at the same samples however the stream is batched.
    """
    steps = Steps(np.zeros(len(samples.labels)), np.zeros(len(samples.labels)))
    known.note(state.fields, samples)
    scratch = terms.allocate_scratch(state, samples)
    count = _learn_each(state, samples, scratch, steps)
    return Steps(steps.scores[:count], steps.alphas[:count])


@entry
def get_resize_needs(state: State, samples: Samples) -> tuple[bool, bool, int]:
    return _get_resize_needs(state, samples, 0)


@entry
def score(state: State, samples: Samples) -> Floats:
    scores = np.empty(len(samples.labels))
    _score_each(state, samples, terms.allocate_scratch(state, samples), scores)
    return scores


@entry
def explain(state: State, parts: Samples) -> Floats:
    totals = np.zeros((len(parts.labels), WIDTH), np.float32)
    contributions = np.empty(len(totals))
    _explain(state, parts, terms.allocate_scratch(state, parts), totals, contributions)
    return contributions


@kernel
def _get_resize_needs(state: State, samples: Samples, index: int) -> tuple[bool, bool, int]:
    """Return whether the weights and the moments must grow, and the replay buffer's length."""
    core, feature_count = state.core.rows[0], samples.bounds[index + 1] - samples.bounds[index]
    label = int(samples.labels[index])
    return (
        hash_index.needs_growth(state.weights_index, core.weights_counters),
        hash_index.needs_growth(state.moments_index, core.moments_counters),
        replay.get_required_length(core.run, state.replay, label, feature_count),
    )


@kernel
def _learn_each(state: State, samples: Samples, scratch: Scratch, steps: Steps) -> int:
    core: Record = state.core.rows[0]
    for index in range(len(samples.labels)):
        if samples.weights[index] == 0:
            continue
        if _get_resize_needs(state, samples, index) != (False, False, len(state.replay.rows)):
            return index
        if core.samples >= core.epoch * core.horizon:
            start_epoch(core)
        steps.scores[index], steps.alphas[index] = _learn_sample(state, samples, index, scratch)
        while core.run.replays_due >= 1:
            _replay_sample(state, scratch)
        core.samples += 1
        state.core.marks[0] = CHANGED
    return len(samples.labels)


@kernel
def _learn_sample(
    state: State, samples: Samples, index: int, scratch: Scratch
) -> tuple[float, float]:
    """Return the sample's stale score, and the mean alpha of its step."""
    core, label = state.core.rows[0], samples.labels[index]
    start, end = samples.bounds[index], samples.bounds[index + 1]
    weight = observe_weight(core, int(label), samples.weights[index])
    keys, values = samples.keys[start:end], samples.values[start:end]
    replay.observe_sample(core.run, state.replay, keys, values, int(label), weight)
    weight, count = normalize_weight(core, weight), _expand(state, samples, index, scratch, True)
    scores, alpha = lanes.learn(state, scratch.terms[:count], scratch.positions, label, weight)
    if not core.run.end:  # in long runs, the lane that follows the last label would look best
        combiner.learn(core.combiner, scores, label, weight)
    return combiner.combine_scores(core.combiner.stale, scores), alpha


@kernel
def _replay_sample(state: State, scratch: Scratch) -> None:
    core, words = state.core.rows[0], state.replay.rows
    start, count = replay.pop_replay(core.run, state.replay)
    floats = words[start - 1 : start + 2 * count].view(np.float64)
    count = terms.expand(state, words[start : start + count], floats[1 + count :], scratch, False)
    label, weight = 1.0 - core.run.label, normalize_weight(core, floats[0])
    lanes.learn(state, scratch.terms[:count], scratch.positions, label, weight)


@kernel
def _expand(
    state: State, samples: Samples, index: int, scratch: Scratch, updates_moments: bool
) -> int:
    start, end = samples.bounds[index], samples.bounds[index + 1]
    keys, values = samples.keys[start:end], samples.values[start:end]
    return terms.expand(state, keys, values, scratch, updates_moments)


@kernel
def _score_each(state: State, samples: Samples, scratch: Scratch, scores: Floats) -> None:
    core: Record = state.core.rows[0]
    for index in range(len(scores)):
        count = _expand(state, samples, index, scratch, False)
        total, variance = lanes.sums(state.weights.rows, scratch.terms[:count])
        lane_scores = total * lanes.moderation(variance * load(core.served_scales))
        scores[index] = combiner.combine_scores(core.combiner.served, lane_scores)


@kernel
def _explain(state: State, parts: Samples, scratch: Scratch, totals: Records, out: Floats) -> None:
    """A lane's score is a sum over its terms, times a factor that they all share."""
    core: Record = state.core.rows[0]
    variance = broadcast(0)
    for index in range(len(out)):
        first, count = core.intercept * (index > 0), _expand(state, parts, index, scratch, False)
        total, more = lanes.sums(state.weights.rows, scratch.terms[first:count])
        store(totals[index], total)
        variance += more
    factors = lanes.moderation(variance * load(core.served_scales))
    for index in range(len(out)):
        out[index] = combiner.combine_scores(core.combiner.served, load(totals[index]) * factors)
        out[index] -= core.combiner.served[combiner.BIAS] * (index > 0)
