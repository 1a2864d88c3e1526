"""The default rule is right after runs of one label, on little data, and at any horizon."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from logitd import Model
from logitd.model.quality import Window
from logitd.model.rules.auto import replay
from logitd.state.rows import changed_rows, take_parts
from tests.support import streams
from tests.support.columnar import compute_loss, make_numeric_samples
from tests.support.losses import parse, public_stream
from tests.support.samples import columns, make_samples, state_of


def generate_gaussians(count, seed=0):
    rng = np.random.default_rng(seed)
    for label in rng.integers(2, size=count).tolist():
        yield {"x": rng.normal(-2.5 * label), "y": rng.normal(-1.0 * label)}, label


def assert_sorted_ranks_as_shuffled(samples, sort_keys, **settings):
    """Train on four fifths of the samples in both orders, and score the rest."""
    indices = np.random.default_rng(0).permutation(len(samples.labels))
    training, test = indices[len(indices) // 5 :], samples.take(indices[: len(indices) // 5])
    results = []
    for order in (training, training[np.lexsort(sort_keys(samples.labels[training]))]):
        rule = Model(**settings).rule
        rule.learn(samples.take(order))
        scores = rule.score(test)
        results.append((roc_auc_score(test.labels, scores), expit(scores).mean()))
    (shuffled_auc, shuffled_mean), (sorted_auc, sorted_mean) = results
    assert sorted_auc > shuffled_auc - 0.03
    return sorted_mean - shuffled_mean


SORT_KEYS = {
    "ascending": lambda labels: [labels],
    "descending": lambda labels: [-labels],
    "three blocks": lambda labels: [labels, np.arange(len(labels)) * 3 // len(labels)],
    "blocks of 500": lambda labels: [labels, np.arange(len(labels)) // 500],
}


@pytest.mark.parametrize("order", SORT_KEYS)
@pytest.mark.parametrize("horizon", [500, 50_000])
def test_a_sorted_stream_ranks_as_a_shuffled_one(order, horizon):
    for stream in (generate_gaussians(1250), streams.counts(10_000), streams.messages(4000)):
        assert_sorted_ranks_as_shuffled(parse(stream), SORT_KEYS[order], horizon=horizon)


@pytest.mark.parametrize("order", SORT_KEYS)
def test_a_sorted_stream_ranks_as_a_shuffled_one_at_horizon_0(order):
    assert_sorted_ranks_as_shuffled(parse(generate_gaussians(1250)), SORT_KEYS[order], horizon=0)


@pytest.mark.parametrize("name", ["adult", "flights", "sms"])
def test_a_sorted_public_stream_ranks_as_a_shuffled_one(data, name):
    samples = parse(public_stream(data, name)[:75_000])
    for order in ("ascending", "descending"):
        assert abs(assert_sorted_ranks_as_shuffled(samples, SORT_KEYS[order])) < 0.05


@pytest.mark.parametrize("horizon", [0, 500])
def test_coefficients_stay_non_negative_and_sum_to_at_most_1_through_noisy_runs(horizon):
    samples, rng = parse(generate_gaussians(6000)), np.random.default_rng(0)
    noisy_labels = np.where(rng.random(6000) < 0.05, 1 - samples.labels, samples.labels)
    ordered, rule = (
        samples.take(np.argsort(noisy_labels, kind="stable")),
        Model(horizon=horizon).rule,
    )
    for start in range(0, 6000, 50):
        rule.learn(ordered.between(start, start + 50))
        coefficients = rule.tables["core"].rows[0]["combiner"]["served"][:4]
        assert coefficients.min() >= 0
        assert coefficients.sum() <= 1 + 1e-12
    assert roc_auc_score(samples.labels, rule.score(samples)) > 0.94


def test_the_replay_buffer_is_empty_on_ordinary_streams():
    for stream in (streams.census(3000), streams.rare(30_000), streams.sensors(20_000)):
        model = Model()
        model.rule.learn(parse(stream))
        assert len(model.tables["replay"].rows) == 0


def test_replay_is_bounded_and_independent_of_batches_and_restarts():
    samples = parse(streams.linear(60_000, width=50))
    samples = samples.take(np.argsort(samples.labels, kind="stable"))
    uninterrupted, model, parts = Model(), Model(), []
    uninterrupted.rule.learn(samples)
    for start in range(0, 60_000, 7001):
        model.rule.learn(samples.between(start, start + 7001))
        parts += take_parts(changed_rows(model.tables), model.tables)
        model = Model()
        model.apply(map(model.decode_part, parts))
    assert state_of(model) == state_of(uninterrupted)
    assert replay.MAX_RUN_WORDS < len(model.tables["replay"].rows) < 2.2 * replay.MAX_RUN_WORDS


def test_single_rows_of_a_sorted_stream_give_the_state_of_one_batch():
    rows, labels = columns(sorted(make_samples(600), key=lambda sample: sample["label"]))
    batched, model = Model(), Model()
    batched.learn(rows, labels)
    for row, label in zip(rows, labels, strict=True):
        model.learn([row], [label])
    assert state_of(model) == state_of(batched)


@pytest.mark.parametrize("seed", range(8))
def test_a_small_file_with_unique_text_columns_is_calibrated(seed):
    rng = np.random.default_rng(seed)
    rows = [
        {"name": f"n{index}", "ticket": f"t{index}", "cabin": f"c{index}", "row": index}
        | {"sex": str(rng.choice(["f", "m", "m"])), "age": rng.normal(30, 12)}
        for index in range(1800)
    ]
    labels = [int(rng.random() < (0.76 if row["sex"] == "f" else 0.19)) for row in rows]
    model = Model()
    model.learn(rows[:900], labels[:900])
    for part in (rows[:900], rows[900:]):
        assert model.predict_proba(part).mean() == pytest.approx(np.mean(labels[:900]), abs=0.06)


def test_a_long_horizon_serves_no_worse_than_a_frozen_model_after_a_change():
    rng, weights = np.random.default_rng(0), np.array([1.5, -1.2, 1.0, 0.8, -0.5])

    def draw_samples(count, true_weights):
        matrix = rng.normal(size=(count, 5))
        return make_numeric_samples(rng.logistic(size=count) < matrix @ true_weights, matrix)

    rule = Model(horizon=50_000).rule
    rule.learn(draw_samples(1_000_000, weights))
    weights = weights * [-1, -1, 1, 1, 1]
    test, served_losses, reported_losses = draw_samples(20_000, weights), [], []
    for _ in range(200):
        served_losses.append(compute_loss(rule.score(test), test.labels))
        samples = draw_samples(1000, weights)
        reported_losses.append(compute_loss(rule.learn(samples).scores, samples.labels))
    assert max(served_losses) == served_losses[0]
    for start in range(0, 200, 50):  # a horizon reports what was served at its start
        reported_loss = np.mean(reported_losses[start : start + 50])
        assert reported_loss == pytest.approx(served_losses[start], rel=0.05)


@pytest.mark.parametrize("one_in", [10_000, 1_000_000])
def test_heavily_downsampled_negatives_stay_calibrated(one_in):
    """Among the kept samples both labels are common; in truth the odds are `one_in` times lower."""
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(200_000, 3))
    kept_scores = matrix @ [1, -0.5, 0.3]
    labels = rng.logistic(size=len(matrix)) < kept_scores
    samples, rule = (
        make_numeric_samples(labels, matrix, np.where(labels, 1.0, one_in)),
        Model().rule,
    )
    rule.learn(samples)
    errors = rule.score(samples) - (kept_scores - np.log(one_in))
    assert abs(errors.mean()) < 0.15


def test_label_autocorrelation_separates_runs_from_a_shuffled_order():
    samples = parse(streams.census(5000))
    orders = np.arange(5000), np.argsort(samples.labels, kind="stable")
    for order, expected in zip(orders, (0, 1), strict=True):
        window, rule, ordered = Window(10_000, 0.5), Model().rule, samples.take(order)
        for start in range(0, 5000, 3):
            batch = ordered.between(start, start + 3)
            window.add(batch, rule.learn(batch))
        correlation = np.corrcoef(ordered.labels[1:], ordered.labels[:-1])[0, 1]
        assert window.quality().label_autocorrelation == pytest.approx(correlation, abs=0.002)
        assert correlation == pytest.approx(expected, abs=0.05)
