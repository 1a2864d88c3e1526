import numpy as np
import pytest
from scipy.special import expit

from logitd import Model
from logitd.model.features.batches import Samples
from logitd.model.quality import Window

LEVELS, FIELDS = 30, 4


def alarms(model, window, draw, effects, offset, count, weighted=False):
    levels = draw.integers(LEVELS, size=(count, FIELDS)) + LEVELS * np.arange(FIELDS)
    labels = (draw.random(count) < expit(effects[levels].sum(1) + offset)).astype(float)
    keys = np.random.default_rng(0).integers(2**62, size=LEVELS * FIELDS)[levels.ravel()] * 2
    weights = draw.lognormal(size=count) if weighted else np.ones(count)
    samples = Samples.of_labels(labels, weights)._replace(
        keys=keys,
        values=np.ones(len(keys)),
        fields=np.zeros(len(keys), "u4"),
        bounds=np.arange(count + 1) * FIELDS,
    )
    window.add(samples, model.rule.learn(samples))
    return window.take_totals().drifts


@pytest.mark.parametrize(
    ("offset", "weighted", "within"), [(0, False, 2000), (0, True, 3000), (-8, False, 150_000)]
)
def test_it_is_quiet_on_a_steady_stream_and_prompt_after_a_change(offset, weighted, within):
    draw, model, window = np.random.default_rng(1), Model(), Window(10_000, 0.5)
    effects = draw.normal(size=LEVELS * FIELDS)
    steady = [alarms(model, window, draw, effects, offset, 10**6, weighted) for _ in range(5)]
    assert steady == [0] * 5
    assert alarms(model, window, draw, draw.permutation(effects), offset, within, weighted) == 1
