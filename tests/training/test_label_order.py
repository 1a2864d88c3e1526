import gzip
import json

import numpy as np
import pytest

from logitd.wire.files import label_order
from logitd.wire.files.label_order import LabelOrder
from tests.support import streams


def is_grouped(labels, chunk_size=1000):
    order = LabelOrder()
    for start in range(0, len(labels), chunk_size):
        order.add_labels(np.array(labels[start : start + chunk_size], float))
    return order.is_grouped


def draw_labels(count, positive_ratio, seed=0):
    return (np.random.default_rng(seed).random(count) < positive_ratio).astype(int)


def make_blocks(*lengths):
    return np.repeat(np.arange(len(lengths)) % 2, lengths)


def sort_blocks(labels, block_size):
    return np.sort(labels.reshape(-1, block_size)).ravel()


def add_strays(labels, ratio):
    return labels ^ draw_labels(len(labels), ratio, seed=1)


GROUPED = {
    "ascending": make_blocks(500, 500),
    "descending": 1 - make_blocks(20_000, 5000),
    "small": make_blocks(7, 7),
    "rare positives at the end": make_blocks(100_000, 3),
    "concatenated blocks": make_blocks(300, 40, 1200, 700, 90, 15),
    "many long blocks": make_blocks(*np.random.default_rng(0).geometric(1 / 2000, 24)),
    "nearly sorted": add_strays(make_blocks(3000, 2000), 0.03),
    "concatenated blocks with strays": add_strays(make_blocks(3000, 2000, 500, 4000), 0.01),
    "sorted batches": sort_blocks(draw_labels(10_000, 0.5), 500),
    "short sorted batches": sort_blocks(draw_labels(10_000, 0.5), 50),
    "sorted batches with rare positives": sort_blocks(draw_labels(100_000, 0.01), 1000),
    "sorted batches with strays": add_strays(sort_blocks(draw_labels(20_000, 0.5), 500), 0.002),
}
NOT_GROUPED = {
    "empty": [],
    "one label": [1] * 5000,
    "two rows": [0, 1],
    "alternating": [0, 1] * 5000,
    "alternating in threes": [0, 0, 0, 1, 1, 1] * 2000,
    "base rate jumps": np.r_[draw_labels(9000, 0.01), draw_labels(1000, 0.5)],
    "base rate reverses": np.r_[draw_labels(5000, 0.2), draw_labels(5000, 0.8)],
}


@pytest.mark.parametrize("name", [*GROUPED, *NOT_GROUPED])
def test_only_grouped_labels_are_detected_whatever_the_chunk_size(name):
    labels = (GROUPED | NOT_GROUPED)[name]
    assert {is_grouped(labels, size) for size in (7, 1000, 10**6)} == {name in GROUPED}


@pytest.mark.parametrize("positive_ratio", [0.0001, 0.0005, 0.01, 0.5])
def test_shuffled_labels_are_not_grouped(positive_ratio):
    assert not any(is_grouped(draw_labels(20_000, positive_ratio, seed)) for seed in range(30))


@pytest.mark.parametrize("name", ["sensors", "machines", "alarms", "regimes", "events"])
def test_autocorrelated_labels_are_not_grouped(name):
    for seed in range(12):
        assert not is_grouped([label for _, label in getattr(streams, name)(20_000, seed)]), seed


@pytest.mark.parametrize("name", ["elec", "weather", "flights"])
def test_public_time_series_are_grouped_only_once_sorted(data, name):
    with gzip.open(data / "streams" / f"{name}.jsonl.gz") as file:
        labels = [json.loads(line)["label"] for line in file]
    assert (is_grouped(labels), is_grouped(sorted(labels))) == (False, True)


def test_recording_stops_and_keeps_the_result_for_the_first_rows(monkeypatch):
    monkeypatch.setattr(label_order, "MAX_RUN_COUNT", 100)
    mixed, grouped = LabelOrder(), LabelOrder()
    mixed.add_labels(draw_labels(100_000, 0.5).astype(float))
    grouped.add_labels(sort_blocks(draw_labels(100_000, 0.5), 500).astype(float))
    assert (mixed.is_recording, grouped.is_recording) == (False, False)
    assert (mixed.may_be_grouped, grouped.may_be_grouped) == (False, True)
