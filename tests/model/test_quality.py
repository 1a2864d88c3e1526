import numpy as np
import pytest
from scipy.special import logit
from sklearn import metrics

from logitd.model.features.batches import Samples
from logitd.model.quality import Window
from logitd.model.rules.rule import Steps


def add(window, labels, probabilities, weights=None):
    count = len(labels)
    weights = np.ones(count) if weights is None else weights
    samples = Samples.of_labels(np.array(labels, float), weights)
    window.add(samples, Steps(logit(probabilities), np.full(count, 0.25)))


def test_figures_agree_with_scikit_learn_on_the_latest_samples():
    draw = np.random.default_rng(0)
    p, weights = draw.beta(1, 2, 5000), draw.uniform(0.1, 3, 5000)
    y = draw.random(5000) < p
    window = Window(2000, threshold=0.4)
    for part in np.array_split(np.arange(5000), 7):
        add(window, y[part], p[part], weights[part])

    totals = window.take_totals()
    assert metrics.confusion_matrix(y, p > 0.4).tolist() == [
        [totals.true_negatives, totals.false_positives],
        [totals.false_negatives, totals.true_positives],
    ]
    assert totals.loss / totals.weight == pytest.approx(
        metrics.log_loss(y, p, sample_weight=weights)
    )
    assert window.take_totals().samples == 0

    y, p, weighted = y[-2000:], p[-2000:], {"sample_weight": weights[-2000:]}
    share = np.average(y, weights=weights[-2000:])
    quality = window.quality()
    assert (quality.samples, quality.alpha) == (2000, 0.25)
    assert quality.error_rate == pytest.approx(metrics.zero_one_loss(y, p > 0.4, **weighted))
    assert quality.baseline_error_rate == pytest.approx(share)
    assert quality.log_loss == pytest.approx(metrics.log_loss(y, p, **weighted))
    assert quality.baseline_log_loss == pytest.approx(
        metrics.log_loss(y, 0 * p + share, **weighted)
    )
    assert quality.auc == pytest.approx(metrics.roc_auc_score(y, p, **weighted), abs=1e-3)
    assert quality.precision == pytest.approx(metrics.precision_score(y, p > 0.4, **weighted))
    assert quality.recall == pytest.approx(metrics.recall_score(y, p > 0.4, **weighted))
    assert quality.calibration == pytest.approx(np.average(p, weights=weights[-2000:]) / share)


@pytest.mark.parametrize(("one_in", "samples"), [(2, 1000), (100, 9950), (10**9, 100_050)])
def test_the_window_grows_to_hold_the_rarer_label_up_to_a_limit(one_in, samples):
    window = Window(1000, threshold=0.5)
    add(window, np.arange(1, 300_001) % one_in == 0, np.full(300_000, 0.1))
    assert window.quality().samples == samples


def test_undefined_figures_are_none_and_certainty_has_a_finite_loss():
    window = Window(1000, threshold=0.5)
    assert window.quality() is None
    add(window, [0, 0], [0.0, 1.0])
    quality = window.quality()
    assert (quality.auc, quality.recall, quality.calibration) == (None, None, None)
    assert quality.log_loss == pytest.approx(-np.log(1e-7) / 2)
