"""The table grows with recurring terms, keeps their weights, and reports what it loses."""

import pickle

import numpy as np
import pytest
from scipy.special import logit

from logitd import Model
from logitd.state.rows import changed_rows, take_parts
from tests.support import streams
from tests.support.columnar import compute_loss, make_category_keys, make_columnar_samples
from tests.support.losses import parse
from tests.support.samples import columns, make_samples, state_of


def make_category_stream(category_count, sample_count, exponent=0.0, seed=0):
    """One category a sample, each 90% or 10% positive, with frequencies by Zipf's law."""
    rng = np.random.default_rng(seed)
    keys, rates = make_category_keys(rng, category_count), rng.choice([0.1, 0.9], category_count)
    frequencies = np.arange(1.0, category_count + 1) ** -exponent
    levels = rng.choice(category_count, sample_count, p=frequencies / frequencies.sum())
    return levels, keys[levels], rng.random(sample_count) < rates[levels]


def learn_without_collisions(levels, labels):
    """Return the scores under keys that fill the buckets of a preallocated table in order."""
    keys = levels << 40 | levels << 1
    rule = Model(table_bits=21).rule
    for name in ("weights", "weights_index"):
        rule.tables[name] = rule.tables[name].resize(2**21)
    rule.refresh_state()
    scores = rule.learn(make_columnar_samples(labels, [keys + 32])).scores
    assert np.count_nonzero(rule.tables["weights_index"].rows) == 1 + len(np.unique(levels))
    return scores


@pytest.mark.parametrize(
    ("category_count", "exponent", "has_fresh_ids", "tolerance"),
    [(150_000, 0, False, 0.02), (150_000, 0, True, 0.02), (1_000_000, 0.8, False, 0.03)],
)
def test_recurring_categories_come_near_the_loss_without_collisions(
    category_count, exponent, has_fresh_ids, tolerance
):
    levels, keys, labels = make_category_stream(category_count, 4_000_000, exponent)
    fresh_ids = [make_category_keys(np.random.default_rng(1), len(keys))] * has_fresh_ids
    scores = Model().rule.learn(make_columnar_samples(labels, [keys, *fresh_ids])).scores
    ideal_scores = learn_without_collisions(levels, labels)
    for part in (slice(None), slice(-500_000, None)):
        loss, ideal_loss = (compute_loss(s[part], labels[part]) for s in (scores, ideal_scores))
        assert loss <= (1 + tolerance) * ideal_loss


def test_rare_recurring_categories_are_learned_among_fresh_ids():
    rng, count = np.random.default_rng(0), 3_000_000
    keys, rates = make_category_keys(rng, 1000), rng.choice([0.1, 0.9], 1000)
    levels, is_recurring = rng.integers(1000, size=count), rng.random(count) < 0.01
    labels = rng.random(count) < np.where(is_recurring, rates[levels], 0.5)
    rule = Model().rule
    column = np.where(is_recurring, keys[levels], make_category_keys(rng, count))
    rule.learn(make_columnar_samples(labels, [column]))
    scores = rule.score(make_columnar_samples(rates, [keys]))
    assert np.mean(scores * logit(rates) > 0) > 0.98
    assert rule.get_table_usage().row_count <= 2**17


def test_new_categories_replace_those_that_stopped_occurring():
    rule = Model(table_bits=12).rule
    for seed in range(4):
        _, keys, labels = make_category_stream(2500, 250_000, seed=seed)
        scores = rule.learn(make_columnar_samples(labels, [keys])).scores
        assert compute_loss(scores[-50_000:], labels[-50_000:]) < 0.36


def test_lost_terms_are_counted_only_when_the_table_is_too_small():
    _, keys, labels = make_category_stream(50_000, 1_000_000)
    samples, lost_counts = make_columnar_samples(labels, [keys]), []
    for rule in (Model().rule, Model(table_bits=14).rule):
        rule.learn(samples)
        before = rule.get_table_usage().lost_term_count
        rule.learn(samples)
        lost_counts.append(rule.get_table_usage().lost_term_count - before)
    assert rule.get_table_usage()[:2] == (2**14, 1)
    assert lost_counts[0] < 0.005 * len(labels)
    assert lost_counts[1] == pytest.approx((1 - 2**14 / 50_000) * len(labels), rel=0.2)


def test_a_model_of_100_features_takes_under_5_megabytes():
    model = Model()
    model.rule.learn(parse(streams.linear(50_000, width=100)))
    assert len(pickle.dumps(model)) < 5e6


@pytest.mark.parametrize("batch_size", [37, 3000])
def test_growth_is_independent_of_batches_and_restarts(batch_size):
    rows, labels = columns(make_samples(30_000))
    rows = [row | {f"n{row['user']}": row["x"]} for row in rows]
    uninterrupted, model, replica, parts = Model(), Model(), Model(), []
    uninterrupted.learn(rows, labels)
    replica.predict_proba(rows[:1])
    for start in range(0, len(rows), batch_size):
        model.learn(rows[start : start + batch_size], labels[start : start + batch_size])
        if start % 3000 < batch_size or start + batch_size >= len(rows):
            commit = [*take_parts(changed_rows(model.tables), model.tables)]
            replica.apply(map(replica.decode_part, commit))
            parts, model = parts + commit, Model()
            model.apply(map(model.decode_part, parts))
    for name in ("weights", "moments"):
        assert len(model.tables[name].rows) > len(Model().tables[name].rows)
    assert state_of(model) == state_of(replica) == state_of(uninterrupted)
    assert replica.predict_proba(rows).tolist() == uninterrupted.predict_proba(rows).tolist()
