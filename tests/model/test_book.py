"""The book's rules, against the formulas written out in NumPy and against scikit-learn."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import SGDClassifier

from logitd import Model

DRAW = np.random.default_rng(0)
X = DRAW.normal(size=(300, 4))
Y = (DRAW.random(300) < expit(X @ [2, -1, 0, 0.5])).astype(int)
SAMPLE_WEIGHTS = DRAW.uniform(0.5, 2, 300)


@pytest.mark.parametrize(
    ("settings", "alpha"),
    [
        ({"rule": "constant"}, lambda i: 0.01),
        ({"rule": "constant", "alpha": 0.2}, lambda i: 0.2),
        ({"rule": "decaying"}, lambda i: 4 / (1 + i) + 0.0001),
        ({"rule": "decaying", "alpha": 2, "alpha_floor": 0}, lambda i: 2 / (1 + i)),
    ],
)
@pytest.mark.parametrize("intercept", [True, False])
def test_updates_follow_the_formula(settings, alpha, intercept):
    design = np.column_stack([np.full(len(X), float(intercept)), X])
    weights = np.ones(5)
    for i, (x, y, importance) in enumerate(zip(design, Y, SAMPLE_WEIGHTS, strict=True)):
        weights += alpha(i) * importance * (y - expit(x @ weights)) * x

    model = Model(intercept=intercept, **settings)
    model.learn(X, Y, SAMPLE_WEIGHTS)
    assert model.predict_proba(X) == pytest.approx(expit(design @ weights), abs=1e-12)


def test_constant_agrees_with_scikit_learn():
    theirs = SGDClassifier(
        "log_loss", penalty=None, learning_rate="constant", eta0=0.01, shuffle=False
    )
    theirs.set_params(max_iter=1, tol=None).fit(X, Y, coef_init=np.ones(4), intercept_init=[1.0])
    ours = Model("constant")
    ours.learn(X, Y)
    assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X)[:, 1], abs=1e-12)
