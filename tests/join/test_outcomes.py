"""What becomes of events and labels, on a real broker."""

import random
import time

import numpy as np
import pytest
from kafka import TopicPartition

from logitd import Model
from logitd.api.operations import roll_back
from tests.support.joins import FOREVER, Join, at, event, label
from tests.support.samples import state_of
from tests.support.waiting import eventually

CLICKS = {"implied_negatives": True, "labels_are_positive": True}


def history(count, one_in, delay=300):
    """An event each second, and their labels in order of time."""
    events = [at(n, event(n)) for n in range(count)]
    return events, [at(n + delay, label(n)) for n in range(0, count, one_in)]


def test_history_is_learned_as_if_each_event_had_come_with_its_label(deployment):
    draw, join = random.Random(0), Join(deployment, label_partitions=3, implied_negatives=True)
    rows = [{"x": draw.random(), "c": f"c{draw.randrange(9)}"} for _ in range(30_000)]
    delays = {n: draw.uniform(0, 900) for n, row in enumerate(rows) if draw.random() < row["x"]}
    join.events(at(n, {"id": f"e{n}"} | row) for n, row in enumerate(rows))
    order = sorted(delays, key=lambda n: n + delays[n])
    join.labels(at(n + delays[n], label(f"e{n}"), n % 3) for n in order)
    labels = [delays.get(n, 999) <= 600 for n in range(len(rows))]
    with join.running(label_buffer=2000):
        events, outcomes = join.decided(len(rows), len(delays))
    assert events == {"labelled": sum(labels), "implied_negative": len(rows) - sum(labels)}
    assert outcomes == {"on_time": sum(labels), "late": len(delays) - sum(labels)}
    model = Model(features_field=".")
    model.learn(rows, labels)
    assert state_of(deployment.stored_model()) == state_of(model)


def test_early_repeated_late_orphaned_and_bad_labels_are_counted_across_a_restart(deployment):
    join = Join(deployment, label_window="3s")
    with join.running():
        join.labels([label("early"), label("orphan"), {"label": 1}, label("bad", 7)])
        join.events([*map(event, ["early", "twice", 7, "late"]), {"x": 1}])
        join.labels([label("twice"), label("twice", 0), label("7", 0)])
        join.decided(4)
    with join.running():
        join.labels([label("late"), label("early")])
        join.events([event("twice")])
        events, labels = join.decided(5, 7)
    assert events == {"labelled": 3, "expired": 1, "repeated": 1}
    assert labels == {"early": 1, "on_time": 2, "repeated": 2, "late": 1, "orphaned": 1}
    progress = deployment.progress()
    assert (progress.samples_learned, progress.rejections) == (3, {"bad_id": 2, "bad_label": 1})
    sources = [
        dict(m.headers())["topic"] for m in deployment.consume(deployment.topic("rejected"), 3)
    ]
    assert sorted(sources) == [join.topic.encode(), *[deployment.topic("labels").encode()] * 2]


def test_each_topic_has_its_own_paths_and_times(deployment):
    paths = {
        "id_field": "key.n",
        "time_field": "ms",
        "labels_id_field": "of",
        "labels_time_field": "t.iso",
    }
    join = Join(deployment, label_window="3s", **CLICKS, **paths)
    join.events({"key": {"n": n}, "ms": 1_700_000_000_000, "x": 1} for n in range(3))
    join.labels({"of": n, "t": {"iso": f"2023-11-14T22:13:{s}Z"}} for n, s in [(0, 22), (1, 24)])
    with join.running():
        assert join.decided(3, 2) == (
            {"labelled": 1, "implied_negative": 2},
            {"on_time": 1, "late": 1},
        )


def test_idle_partitions_hold_nothing_up_for_longer_than_the_window(deployment):
    join = Join(deployment, event_partitions=3, label_partitions=3, label_window="2s", **CLICKS)
    with join.running():
        sent = time.time()
        join.events((event(n), {"partition": 0}) for n in range(10))
        assert join.decided(10)[0] == {"implied_negative": 10}
        assert deployment.commits.head().version / 1000 > sent + 2


def test_a_backfill_of_events_waits_for_a_partition_of_labels_that_lags(deployment):
    join, (events, labels) = Join(deployment, label_partitions=2, **CLICKS), history(5000, 2)
    flush = [at(9000, label(f"other {n}"), n % 2) for n in range(100)]
    with join.running():
        join.events(events)
        join.labels(labels[::2])
        eventually(lambda: join.state().labels)
        join.labels((message, more | {"partition": 1}) for message, more in labels[1::2])
        join.labels(flush)
        assert join.decided(5000)[0] == {"labelled": 2500, "implied_negative": 2500}


def test_a_partition_of_labels_that_stays_idle_stops_holding_a_backfill_up(deployment, monkeypatch):
    monkeypatch.setattr("logitd.service.join.labels.IDLE_SECONDS", 1)
    join, (events, labels) = Join(deployment, label_partitions=2, **CLICKS), history(5000, 2)
    with join.running():
        join.events(events)
        join.labels([*labels, *(at(9000, label(f"other {n}")) for n in range(100))])
        assert join.decided(5000)[0] == {"labelled": 2500, "implied_negative": 2500}


def test_timestamps_in_the_future_neither_close_windows_nor_keep_them_open(deployment):
    join, (events, labels) = Join(deployment, **CLICKS), history(20_000, 4)
    events[100], events[101] = at(FOREVER, event(100)), at(FOREVER, event(101))
    labels[50:150] = [at(FOREVER, message) for message, _ in labels[50:150]]
    labels[300:310] = [*labels[300:310], *(at(86400, label(f"other {n}")) for n in range(100))]
    join.events(events)
    join.labels(labels)
    with join.running(label_buffer=1000):
        assert join.decided(20_000)[0] == {"labelled": 5000, "implied_negative": 15_000}


def test_events_that_are_sent_again_teach_nothing(deployment):
    join, (events, labels) = Join(deployment, **CLICKS), history(3000, 3)
    join.events(events * 2)
    join.labels(labels)
    with join.running():
        assert join.decided(6000)[0] == {
            "labelled": 1000,
            "implied_negative": 2000,
            "repeated": 3000,
        }


def test_a_resend_of_more_events_than_are_remembered_does_not_bias_the_model(deployment):
    join, count = Join(deployment, label_window="1d", **CLICKS), 700_000
    join.events([at(n / 100, b'{"id":%d}' % n) for n in range(count)] * 2)
    join.labels(at(n / 100 + 1, b'{"id":%d}' % n) for n in range(0, count, 50))
    with join.running():
        events, _ = join.decided(2 * count)
    assert events["labelled"] == count // 50
    assert events["implied_negative"] == pytest.approx(count * 49 // 50, rel=0.05)


def test_events_from_long_before_the_first_label_are_not_negatives(deployment):
    join, (events, labels) = Join(deployment, **CLICKS), history(10_000, 2)
    join.events(events)
    join.labels(labels[4000:])
    with join.running():
        assert join.decided(10_000)[0] == {
            "unsure": 4101,
            "labelled": 1000,
            "implied_negative": 4899,
        }


def test_events_whose_labels_have_expired_in_kafka_are_not_negatives(deployment):
    join, (events, labels) = Join(deployment, **CLICKS), history(4000, 2)
    join.events(events)
    join.labels(labels)
    deployment.admin.delete_records({TopicPartition(deployment.topic("labels"), 0): 500})
    with join.running():
        assert join.decided(4000)[0] == {"unsure": 1301, "labelled": 1349, "implied_negative": 1350}


def test_a_full_buffer_thins_the_events_without_bias(deployment):
    join, (events, labels) = Join(deployment, **CLICKS), history(8000, 2)
    join.events(events)
    join.labels(labels)
    with join.running(label_buffer=200):
        outcomes, dropped = join.decided(8000, 4000)
    assert 1000 < outcomes["unsure"] < 7000
    assert outcomes["labelled"] == pytest.approx(outcomes["implied_negative"], rel=0.1)
    assert dropped["on_time"] == outcomes["labelled"]


def test_without_implied_negatives_a_full_buffer_shortens_the_window(deployment):
    join = Join(deployment, label_window="4w")
    join.events(at(n, event(n)) for n in range(5000))
    join.labels(at(n + 5, label(n)) for n in range(1, 5000))
    with join.running(label_buffer=200):
        assert join.decided(5000) == ({"expired": 1, "labelled": 4999}, {"on_time": 4999})


def test_a_rollback_skips_events_but_keeps_the_labels_of_those_that_wait(deployment):
    join = Join(deployment, **CLICKS)
    with join.running():
        join.events([event(0)])
        join.labels([label(0)])
        join.decided(1)
        good = deployment.commits.head()
        join.events([event(1)])
        join.labels([label(2), label(1)])
        join.decided(2)
        roll_back(deployment.commits, good, skip=True)
        join.events([event(2)])
        assert join.decided(2)[0] == {"labelled": 2}
    assert deployment.progress().samples_learned == 2


def test_rare_positives_with_long_delays_stay_calibrated_through_a_surge(deployment):
    """0.2% positives, up to 25 minutes late; after six hours, twenty times the traffic."""
    draw, join = np.random.default_rng(0), Join(deployment, 2, label_window="30m", **CLICKS)
    times = np.sort(
        np.concatenate([draw.uniform(0, 21_600, 150_000), draw.uniform(21_600, 25_200, 500_000)])
    )
    sites, rates = draw.integers(4, size=len(times)), np.array([0.0005, 0.0015, 0.002, 0.004])
    clicked = np.flatnonzero(draw.random(len(times)) < rates[sites])
    delays = draw.uniform(0, 1500, len(clicked))
    messages = [
        at(t, f'{{"id":{n},"site":"s{s}"}}', n % 2)
        for n, (t, s) in enumerate(zip(times.tolist(), sites.tolist(), strict=True))
    ]
    clicks = sorted(zip((times[clicked] + delays).tolist(), clicked.tolist(), strict=True))

    means, start = [], 0
    with join.running():
        for end in (21_600, 22_500, 24_000, 25_200):  # each up to that time, as it would arrive
            join.events(messages[np.searchsorted(times, start) : np.searchsorted(times, end)])
            join.labels(at(t, {"id": n}) for t, n in clicks if start <= t < end)
            join.decided(np.searchsorted(times, end - 1.1 * 1800 - 2400 * (end < 24_000) - 300))
            model = deployment.stored_model()
            means.append(model.predict_proba([{"site": f"s{site}"} for site in range(4)]).mean())
            start = end
    assert means == [pytest.approx(0.002, rel=0.2)] * 4
