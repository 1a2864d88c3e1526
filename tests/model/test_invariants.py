"""What holds for every rule."""

import numpy as np
import pytest

from logitd import Model
from logitd.model.features.batches import Texts
from logitd.state.rows import changed_rows, take_parts
from logitd_client.encoding import encode
from tests.support.samples import columns, make_samples, model_of, state_of

pytestmark = pytest.mark.parametrize("rule", ["auto", "decaying", "constant"])

SAMPLES = make_samples(3000)
ROWS, LABELS = columns(SAMPLES)


def test_it_learns(rule):
    model, rows = Model(rule), [row | {"user": None} for row in ROWS]
    model.learn(rows[:2000], LABELS[:2000])
    assert np.mean((model.predict_proba(rows[2000:]) > 0.5) != LABELS[2000:]) < 0.33


def test_a_blank_model_answers_one_half(rule):
    assert Model(rule).predict_proba([{}, {"a": 3, "b": "x"}]).tolist() == [0.5, 0.5]


def test_a_feature_never_seen_adds_nothing(rule):
    model = model_of(SAMPLES, rule=rule)
    strangers = [row | {"new": 1e6, "other": "x", "gone": None} for row in ROWS[:50]]
    assert model.predict_proba(strangers) == pytest.approx(
        model.predict_proba(ROWS[:50]), abs=1e-12
    )


@pytest.mark.parametrize("size", [1, 7, 500, 1234])
def test_batching_and_restarts_change_nothing(rule, size):
    model, parts = Model(rule, table_bits=12), []
    for start in range(0, len(ROWS), size):
        model.learn(ROWS[start : start + size], LABELS[start : start + size])
        parts += take_parts(changed_rows(model.rule.tables), model.rule.tables)
        if start % 1000 < size:
            model = Model(rule, table_bits=12)
            model.apply(map(model.decode_part, parts))
    assert state_of(model) == state_of(model_of(SAMPLES, rule=rule, table_bits=12))


def test_key_order_changes_results_by_rounding_at_most(rule):
    backwards = Model(rule)
    backwards.learn([dict(reversed(row.items())) for row in ROWS], LABELS)
    expected = model_of(SAMPLES, rule=rule).predict_proba(ROWS)
    assert backwards.predict_proba(ROWS) == pytest.approx(expected, abs=1e-4)


def test_predicting_changes_nothing(rule):
    model = model_of(SAMPLES, rule=rule)
    before = state_of(model)
    model.predict_proba([{"x": 10.0**power, f"k{power}": power} for power in range(-300, 300)])
    assert state_of(model) == before


def test_rejected_messages_and_the_weight_zero_change_nothing(rule):
    idle = [b'{"features": {"x": 5, "z": NaN}, "label": 1}', b'{"features": {"x": 5}}']
    idle.append(b'{"features": {"x": 5, "z": 1}, "label": 1, "weight": 0}')
    model = Model(rule)
    texts = Texts.of([text for sample in SAMPLES for text in (encode(sample), *idle)])
    model.rule.learn(model.read_samples(texts))
    assert state_of(model) == state_of(model_of(SAMPLES, rule=rule))


@pytest.mark.parametrize("value", [1e20, 1e200, -1.7e308, 1e-200, 5e-324])
@pytest.mark.parametrize("weight", [1e-300, 1, 1e12])
def test_extremes_leave_probabilities_and_losses_finite(rule, value, weight):
    model = model_of(SAMPLES[:100], rule=rule)
    wild = [{"x": value, "y": -value}, {"x": -value, "y": -value}, {"x": value, "y": value}] * 20
    model.learn(wild, [1, 0] * 30, [weight] * 60)
    model.learn(ROWS, LABELS)
    probabilities = model.predict_proba(wild + ROWS)
    assert ((probabilities >= 0) & (probabilities <= 1)).all()


def test_a_score_never_knows_the_labels_within_its_horizon(rule):
    def scores(samples):
        model = Model(rule, horizon=500)
        return model.rule.learn(model.read_samples(Texts.of([*map(encode, samples)]))).scores

    flipped = SAMPLES[:1000] + [s | {"label": 1 - s["label"]} for s in SAMPLES[1000:]]
    assert scores(flipped)[:1500] == pytest.approx(scores(SAMPLES)[:1500], rel=0.1, abs=0.1)
    assert scores(flipped)[1500:] != pytest.approx(scores(SAMPLES)[1500:], rel=0.1, abs=0.1)
