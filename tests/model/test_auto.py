"""What the default rule promises beyond the invariants of every rule."""

import json
from collections import defaultdict
from statistics import geometric_mean

import numpy as np
import pytest
from scipy.special import expit

from logitd import Model
from logitd.model.features.batches import Samples
from logitd.model.rules.auto import combiner, core
from tests.support import streams
from tests.support.losses import PUBLIC_STREAMS, log_loss, loss, parse, predictions, public_stream

both_horizons = pytest.mark.parametrize(("horizon", "lag"), [(500, 500), (0, 1)])


def project_parameters(mean, covariance):
    """Hildreth's iteration towards non-negative coefficients that sum to at most 1."""
    constraints, multipliers = np.array([*-np.eye(4, 5), [1, 1, 1, 1, 0]]), np.zeros(5)
    for index in [*range(5)] * combiner.PROJECTION_ITERATIONS:
        row, limit = constraints[index], index == 4
        step = max((row @ mean - limit) / (row @ covariance @ row), -multipliers[index])
        multipliers[index] += step
        mean = mean - step * covariance @ row
    coefficients = mean[:4].clip(0)
    return np.append(coefficients / max(coefficients.sum(), 1), mean[4])


def test_it_follows_its_formulas():
    """docs/model.md in plain NumPy, for categories and a horizon of 200."""
    stream = list(streams.flipping(1500, at=1000, numbers=0, categories=3))
    priors, drifts = np.array(core.PRIORS), np.array(core.DRIFTS)
    weights, alphas = defaultdict(lambda: np.zeros(4)), {}
    prior_covariance = np.diag([0, 0, 0, 0, core.BIAS_VARIANCE])
    prior_covariance[:4, :4] = combiner.TRADE_VARIANCE * (np.eye(4) - 0.25) + combiner.SUM_VARIANCE
    served = mean = prior_mean = np.array([0.25, 0.25, 0.25, 0.25, 0])
    covariance, step_count, expected = prior_covariance.copy(), 0, []

    def compute_moderation(terms, scales=1):
        return 1 / np.sqrt(1 + np.pi / 8 * scales * sum(alphas.get(term, 0) for term in terms))

    for number, (features, y) in enumerate(stream):
        if number % 200 == 0:
            stale, stale_parameters = weights.copy(), served
        terms = {"": priors[core.INTERCEPT]} | dict.fromkeys(
            features.items(), priors[core.PRESENCE]
        )
        totals = sum(stale[term] for term in terms)
        inputs = np.append(compute_moderation(terms, np.array(core.VARIANCE_SCALES)) * totals, 1)
        expected.append(stale_parameters @ inputs)

        alphas = terms | alphas
        k = compute_moderation(terms)
        p = expit(k * sum(weights[term] for term in terms))
        for term, prior in terms.items():
            weights[term] = weights[term] + alphas[term] * k * (y - p)
            alpha = alphas[term] * (1 - alphas[term] * k**2 * p * (1 - p))
            alphas[term] = alpha + drifts * (prior - alpha)

        if not totals.any():
            continue
        p, direction = expit(mean @ inputs), covariance @ inputs
        gain = 1 / (1 + p * (1 - p) * (inputs @ direction))
        mean = mean + gain * (y - p) * direction
        covariance -= gain * p * (1 - p) * np.outer(direction, direction)
        step_count += 1
        if step_count % 32 == 0:
            mean = mean + 32 * combiner.PROCESS_NOISE * (prior_mean - mean)
            covariance += 32 * combiner.PROCESS_NOISE * (prior_covariance - covariance)
            served = mean = project_parameters(mean, covariance)

    assert Model(horizon=200).rule.learn(parse(stream)).scores == pytest.approx(expected, abs=2e-3)


def with_column(samples, column, change):
    values, places = samples.values.copy(), np.flatnonzero(samples.keys == samples.keys[column])
    values[places] = change(values[places])
    return samples._replace(values=values)


def with_outlier(value, place):
    return lambda values: np.where(np.arange(len(values)) == place, value, values)


@both_horizons
@pytest.mark.parametrize(
    "change",
    [
        lambda values: values * 1e6,
        lambda values: values * 1e-200,
        lambda values: values + 1.7e9,
        *(with_outlier(value, place) for value in (1e20, -1e200, 1e-200) for place in (0, 1, 2000)),
    ],
)
def test_units_offsets_and_outliers_hardly_change_the_loss(horizon, lag, change):
    samples = parse(streams.linear(6000, width=3))
    changed = loss(with_column(samples, 1, change), lag, horizon=horizon)
    assert changed == pytest.approx(loss(samples, lag, horizon=horizon), rel=0.02)


@pytest.mark.parametrize("shape", [{"numbers": 10}, {"numbers": 5, "categories": 3}])
def test_it_recovers_within_10_000_samples_when_the_rule_flips_after_a_million(shape):
    samples = parse(streams.flipping(1_015_000, **shape))
    for horizon in (500, 0):
        wrong = (Model(horizon=horizon).rule.learn(samples).scores > 0) != samples.labels
        assert wrong[1_000_000:1_000_050].mean() > 0.25
        assert wrong[1_010_000:].mean() < wrong[900_000:1_000_000].mean() + 0.02


def test_alpha_decays_to_a_floor():
    alphas = Model().rule.learn(parse(streams.linear(400_000, width=2))).alphas
    first, early, late, last = (
        alphas[:10],
        alphas[1000:2000],
        alphas[200_000:300_000],
        alphas[300_000:],
    )
    assert first.mean() > 3 * early.mean() > 3 * late.mean()
    assert last.mean() > 0.8 * late.mean() > 0


def test_twenty_million_fresh_ids_cost_under_two_percent():
    draw, count = np.random.default_rng(0), 1_000_000
    keys, effects = draw.integers(2**62, size=100) * 2, draw.normal(size=100)
    plain, crowded = Model().rule, Model().rule

    def learn(rule, labels, *columns):
        table, ones = np.column_stack(columns), np.ones(count)
        bounds = np.arange(count + 1) * len(columns)
        features = table.ravel(), np.ones(table.size), np.zeros(table.size, "u4")
        samples = Samples(*features, bounds, labels, ones, np.zeros(count, "u1"))
        return log_loss(expit(rule.learn(samples).scores), labels)

    for _ in range(20):
        levels = draw.integers(100, size=count)
        labels = (draw.logistic(size=count) < effects[levels]).astype(float)
        ids = draw.integers(-(2**63), 2**63, size=count)  # numbers and categories alike
        losses = learn(plain, labels, keys[levels]), learn(crowded, labels, keys[levels], ids)
    assert losses[1] == pytest.approx(losses[0], rel=0.02)
    assert crowded.get_table_usage().row_count == plain.get_table_usage().row_count
    assert crowded.get_table_usage().lost_term_count == 0
    empty, strangers = crowded.score(parse([({}, 0), ({"new": 1, "other": "x"}, 0)]))
    assert empty == strangers


@both_horizons
@pytest.mark.parametrize("one_negative_in", [1, 10])
def test_rare_positives_are_predicted_at_their_true_rate(horizon, lag, one_negative_in):
    samples = parse(streams.rare(600_000))
    kept = (samples.labels == 1) | (np.arange(600_000) % one_negative_in == 0)
    samples = samples.take(np.flatnonzero(kept))
    weights = np.where(samples.labels, 1.0, one_negative_in)
    scores = Model(horizon=horizon).rule.learn(samples._replace(weights=weights)).scores
    later = slice(len(weights) // 3, None)
    assert expit(scores[later]) @ weights[later] == pytest.approx(
        samples.labels[later].sum(), rel=0.15
    )


def test_only_the_ratios_of_weights_matter():
    samples = parse(streams.census(3000))
    weights = np.where(samples.labels, 5.0, 1.0)
    light, heavy = (
        predictions(samples._replace(weights=scale * weights), 500) for scale in (1e-6, 1e6)
    )
    assert light == pytest.approx(heavy, abs=1e-4)
    assert light.mean() > predictions(samples, 500).mean() + 0.1


def test_key_order_changes_nothing_in_a_crowded_table():
    stream = [*streams.tfidf(1500), *streams.clicks(1500)]
    backwards = [(dict(reversed(features.items())), label) for features, label in stream]
    one, other = (predictions(parse(s), 100, table_bits=12) for s in (stream, backwards))
    assert one == pytest.approx(other, abs=1e-4)


@pytest.fixture(scope="module")
def public(data):
    peers = json.loads((data / "peers.json").read_text())
    return [(parse(public_stream(data, name)), peers[name]) for name in PUBLIC_STREAMS]


@pytest.mark.parametrize(("horizon", "lag", "mean"), [(500, 500, 0.97), (0, 1, 0.88)])
def test_untuned_it_beats_the_peers_tuned(public, horizon, lag, mean):
    ratios = [
        loss(samples, lag, horizon=horizon) / peers[str(lag)]["best_tuned"]
        for samples, peers in public
        if str(lag) in peers
    ]
    assert max(ratios) <= 1.01
    assert geometric_mean(ratios) <= mean


def test_the_default_is_safe_at_any_lag(public):
    for samples, peers in public:
        for lag, losses in peers.items():
            assert loss(samples, int(lag)) <= 1.02 * losses["vw_default"]


def test_its_own_scores_do_not_flatter(data):
    samples = parse(public_stream(data, "elec"))
    own, real = expit(Model().rule.learn(samples).scores), predictions(samples, 500)
    for part in (slice(None), slice(-10_000, None)):
        own_error, real_error = (((p > 0.5) != samples.labels)[part].mean() for p in (own, real))
        own_loss, real_loss = (log_loss(p[part], samples.labels[part]) for p in (own, real))
        assert (own_error, own_loss) == pytest.approx((real_error, real_loss), rel=0.1)
