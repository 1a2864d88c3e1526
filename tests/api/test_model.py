import copy
import doctest
from decimal import Decimal

import numpy as np
import pytest

import logitd.api.model
from logitd import Model
from tests.support.samples import state_of


def test_the_docstring_example():
    assert doctest.testmod(logitd.api.model) == (0, 3)


def test_numpy_and_decimal_values_mean_what_plain_ones_do():
    plain, fancy = Model(), Model()
    plain.learn([{"a": 1.5, "b": 2, "c": True, "d": [1, 2], "e": "x", "f": 0.25}], [1], [2])
    row = {"a": np.float32(1.5), "b": np.int64(2), "c": np.True_, "d": np.array([1.0, 2.0])}
    fancy.learn([row | {"e": np.str_("x"), "f": Decimal("0.25")}], np.ones(1), np.array([2]))
    assert state_of(fancy) == state_of(plain)


@pytest.mark.parametrize(
    ("row", "label", "weight", "cause"),
    [
        ({"a": float("nan")}, 1, 1, "NaN or infinite"),
        ({"a": [np.float32("inf")], "b": None}, 1, 1, "NaN or infinite"),
        ({"a": Decimal("NaN")}, 1, 1, "non-finite"),
        ({"a": object()}, 1, 1, "cannot be written as JSON"),
        ("text", 1, 1, "neither an object nor an array"),
        ({"a": 1}, 2, 1, "not a known spelling"),
        ({"a": 1}, None, 1, "no label"),
        ({"a": 1}, 1, -1, "weight"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_learned(row, label, weight, cause):
    model = Model()
    with pytest.raises(ValueError, match=f"row 1: .*{cause}"):
        model.learn([{"a": 1}, row], [1, label], [1, weight])
    assert state_of(model) == state_of(Model())


def test_a_copy_learns_on_by_itself():
    model, expected = Model(), Model()
    model.learn([{"a": 1}], [1])
    before, twin = state_of(model), copy.deepcopy(model)
    twin.learn([{"a": 2}], [0])
    expected.learn([{"a": 1}, {"a": 2}], [1, 0])
    assert (state_of(model), state_of(twin)) == (before, state_of(expected))


def test_rows_and_labels_must_pair_up():
    with pytest.raises(ValueError, match="shorter"):
        Model().learn([{}, {}], [1])


def test_no_rows_give_an_empty_array():
    assert Model().predict_proba([]).shape == (0,)
