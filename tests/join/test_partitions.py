"""The events of a join are learned in the order of their times, over all partitions."""

import random

import pytest

from logitd import Model
from tests.support.joins import LAST_WEEK, Join, at, label
from tests.support.samples import state_of


@pytest.mark.parametrize("has_time_field", [False, True])
def test_history_with_positives_on_two_of_four_partitions(deployment, has_time_field):
    """With a time field, the partitions are backfilled one after another."""
    settings = {"time_field": "time"} if has_time_field else {}
    join = Join(deployment, 4, 2, implied_negatives=True, labels_are_positive=True, **settings)
    rng = random.Random(0)
    labels = [rng.random() < 0.1 for _ in range(40_000)]
    rows = [{"site": f"s{rng.randrange(9)}"} for _ in labels]
    events = []
    for index, row in enumerate(rows):
        partition = index % 2 + 2 * labels[index]
        if has_time_field:
            event = {"id": index, "time": LAST_WEEK + index} | row
            events.append(at(50_000 + partition, event, partition))
        else:
            events.append(at(index, {"id": index} | row, partition))
    join.events(events)
    join.labels(at(index + 60, label(index), index % 2) for index in range(40_000) if labels[index])
    with join.running(label_buffer=1000):
        outcomes, _ = join.decided(len(rows))
    assert outcomes == {"labelled": sum(labels), "implied_negative": len(rows) - sum(labels)}
    expected = Model(features_field=".")
    expected.learn(rows, labels)
    assert state_of(deployment.stored_model()) == state_of(expected)
