"""Events in a form of their own, and fields with a treatment."""

import gzip
import json
import random
from datetime import UTC, datetime, timedelta, timezone

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import log_loss

from logitd import Model
from logitd.model.features.batches import Texts
from logitd.model.features.faults import MAX_FEATURES, Fault
from logitd.model.features.reader import read_messages
from logitd.model.features.spec import Spec
from logitd.model.fields import FieldSettings
from logitd.model.known import count_unknown
from tests.support.mutations import mutate
from tests.support.samples import columns

FLAT = {"features_field": ".", "label_field": "outcome.fraud"}


def read(message, make=Spec.for_features, **settings):
    text = message if isinstance(message, bytes) else json.dumps(message).encode()
    samples, ids, times = read_messages(Texts.of([text]), make(FieldSettings(**settings)))
    if samples.faults[0]:
        return Fault(samples.faults[0])
    samples = samples.compact()
    features = dict(zip(samples.keys.tolist(), samples.values.tolist(), strict=True))
    assert len(features) == len(samples.keys)
    if make == Spec.for_features:
        return features
    if make == Spec.for_samples:
        return features, samples.labels[0], samples.weights[0]
    return features, ids[0], times[0]


def test_label_weight_and_id_are_found_by_path_and_never_become_features():
    event = {"id": "e1", "outcome": {"fraud": "Yes", "by": "rule"}, "n": 3, "weight": 70, "w": 2}
    settings = FLAT | {"positive_labels": ["yes"], "weight_field": "w"}
    expected = read({"outcome.by": "rule", "n": 3, "weight": 70})
    assert read(event, Spec.for_samples, **settings) == (expected, 1, 2)
    assert read(event, **settings) == expected  # as a request's features


def test_a_flat_event_has_no_weight_unless_one_is_named():
    event = {"outcome.fraud": 0, "weight": 70}
    assert read(event, Spec.for_samples, **FLAT) == (read({"weight": 70}), 0, 1)


def test_features_may_lie_anywhere_and_hold_the_label():
    settings = {"features_field": "body.after", "label_field": "body.after.y"}
    event = {"op": "c", "body": {"before": {"x": 9}, "after": {"x": 1, "y": True}}}
    assert read(event, Spec.for_samples, **settings) == (read({"x": 1}), 1, 1)
    assert read({"x": 1, "y": True}, **settings) == read({"x": 1})
    assert read({"body": {"after": None}}, Spec.for_samples, **settings) == Fault.BAD_FEATURES


@pytest.mark.parametrize(
    ("settings", "given", "same_as"),
    [
        ({"ignore_fields": ["a"]}, {"a": {"b": float("nan")}, "a.c": 1, "ab": 2}, {"ab": 2}),
        ({"use_fields": ["a"]}, {"a": {"b": 1}, "a.c": 2, "d": 3}, {"a.b": 1, "a.c": 2}),
        ({"use_fields": ["a"], "ignore_fields": ["a.b"]}, {"a": {"b": 1, "c": 2}}, {"a.c": 2}),
        ({"use_fields": ["a.b"], "ignore_fields": ["a"]}, {"a": {"b": 1, "c": 2}}, {"a.b": 1}),
        ({"use_fields": ["a"], "category_fields": ["z"]}, {"z": 1, "y": 1}, {"z": "1"}),
        ({"ignore_fields": ["1"]}, [5, 6, 7], {"0": 5, "2": 7}),
        ({"category_fields": ["a"]}, {"a": {"zip": 10115}}, {"a.zip": "10115"}),
        ({"category_fields": ["a"]}, b'{"a": [1.0115e4, 7, 7.0, -0]}', {"a": ["10115", "7", "0"]}),
        ({"category_fields": ["a"]}, {"a": [-12.0, 2**63 + 1]}, {"a": ["-12", str(2**63 + 1)]}),
        (
            {"number_fields": ["a"]},
            {"a": ["12.5", " +007 ", ".5", "", True]},
            {"a": [12.5, 7, 0.5, None, 1]},
        ),
        ({"number_fields": ["a"]}, rb'{"a": "1E\u002B2"}', {"a": 100}),
    ],
)
def test_a_treatment_gives_the_features_of_a_plainer_message(settings, given, same_as):
    assert read(given, **settings) == read(same_as) != {}


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        *((text, Fault.NOT_A_NUMBER) for text in ("12,5", "1 2", "NaN", "-", "½", "9" * 101)),
        ("1e999", Fault.NOT_FINITE),
    ],
)
def test_a_string_that_is_no_number_is_refused(value, fault):
    assert read({"a": value}, number_fields=["a"]) == fault


def words(text):
    return read(json.dumps({"t": text}, ensure_ascii=False).encode(), text_fields=["t"])


@pytest.mark.parametrize(
    ("text", "word_count", "pair_count"),
    [
        ("Free entry, free ENTRY!", 2, 2),
        ("Привет, мир", 2, 1),
        ("مرحبا بالعالم", 2, 1),
        ("नमस्ते दुनिया", 2, 1),
        ("안녕 세상", 2, 1),
        ("你好世界", 4, 3),
        ("ガギ", 2, 1),
        ("𠀀𠀁", 2, 1),
        ("win£5🎉", 4, 3),
        (" ... ", 0, 0),
    ],
)
def test_text_is_its_words_and_their_pairs(text, word_count, pair_count):
    assert len(words(text)) == word_count + pair_count
    assert words(text) == read({"t": text}, text_fields=["t"])  # with escapes


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Café", "CAFE\u0301"),
        ("Straße", "STRASSE"),
        ("ΟΔΟΣ", "οδος"),
        ("ｆｒｅｅ", "free"),  # noqa: RUF001
        ("a\xa0b\n", "a—b"),
        ("soft\xadly", "softly"),
    ],
)
def test_case_form_and_punctuation_do_not_matter_to_text(one, other):
    assert words(one) == words(other) != words(f"{other}x")


def test_the_order_of_words_matters_to_pairs_only():
    assert len(words("not good").keys() & words("good not").keys()) == 2
    assert len(words(["not", "good"])) == 2


def test_a_cross_has_the_product_of_each_combination():
    def crossed(row, cross="a*b"):
        return {k: v for k, v in read(row, crosses=[cross]).items() if k not in read(row)}

    singles = [crossed({"a": a, "b": b}) for a in "xy" for b in "xyz"]
    together = crossed({"b": ["z", "y", "x"], "a": ["x", "y"]}, "b * a")
    assert together == {key: 1 for single in singles for key in single}
    assert len(together) == 6
    assert [*crossed({"a": "x", "b": 2.5, "c": -2}, "a*b*c").values()] == [-5]
    assert [*crossed({"a": 1e200, "b": 1e200}).values()] == [1e300]
    assert crossed({"a": "x", "b": None}) == {}


def test_text_and_crosses_have_limits():
    many = [str(number) for number in range(MAX_FEATURES)]
    assert len(read({"a": many[:128], "b": many[:128]}, crosses=["a*b"])) == 128 * 130
    assert read({"a": many[:129], "b": many[:129]}, crosses=["a*b"]) == Fault.TOO_MANY_FEATURES
    assert len(words(" ".join(many[: MAX_FEATURES // 2]))) == MAX_FEATURES - 1
    assert words(" ".join(many)) == Fault.TOO_MANY_FEATURES


def stamp(**event):
    found = read(event, Spec.for_events, features_field=".", time_field="at")
    return found if isinstance(found, Fault) else found[1:]


@given(
    st.datetimes(datetime(1975, 1, 1), datetime(2200, 1, 1)),
    st.integers(-1439, 1439),
)
def test_times_read_as_python_reads_them(moment, minutes):
    utc = moment.replace(tzinfo=UTC)
    local, seconds = utc.astimezone(timezone(timedelta(minutes=minutes))), utc.timestamp()
    spellings = [local.isoformat(), f"{local:%Y-%m-%dT%H:%M:%S.%f%z}", f"{moment}", f"{moment}Z"]
    spellings += [seconds, str(seconds), *(int(seconds * unit) for unit in (1e3, 1e6, 1e9))]
    for spelling in spellings:
        assert stamp(id=1, at=spelling)[1] == pytest.approx(seconds, abs=2e-3, rel=0)


def test_ids_and_times_must_be_there():
    assert stamp(id=7, at=1) == stamp(id="7", at=1) != stamp(id="07", at=1)
    for bad in (None, True, [1]):
        assert (stamp(id=bad, at=1), stamp(id=1, at=bad)) == (Fault.BAD_ID, Fault.BAD_TIME)
    for bad in ("", "today", "2027-13-01T00:00:00", "2027-01-01T00:00:00+1", -1):
        assert stamp(id=1, at=bad) == Fault.BAD_TIME


TREATED = {
    "text_fields": ["t"],
    "category_fields": ["c"],
    "number_fields": ["n"],
    "crosses": ["c*t", "n*p"],
    "time_field": "at",
    "features_field": ".",
}
SPEC = Spec.for_events(FieldSettings(**TREATED))
leaves = st.none() | st.booleans() | st.floats(-1e30, 1e30) | st.integers() | st.text()
values = leaves | st.lists(leaves, max_size=4)
numbers = st.floats(-1e30, 1e30).map(str)
events = st.fixed_dictionaries(
    {"id": st.text(), "at": st.datetimes(datetime(1975, 1, 1)).map(str)},
    optional={"t": values, "c": values, "n": numbers | st.lists(numbers), "p": values},
)


@given(events, st.integers(0, 2**32))
def test_a_treated_event_reads_alike_however_it_is_written_and_whatever_came_before(event, seed):
    draw, message = random.Random(seed), json.dumps(event, ensure_ascii=False).encode()
    respelled = json.dumps(dict(reversed(event.items())), indent=1).encode()
    batch = [message, *(mutate(message, draw) for _ in range(20)), respelled]
    samples, ids, _ = read_messages(Texts.of(batch), SPEC)
    first, last = (samples.between(n, n + 1).compact() for n in (0, len(batch) - 1))
    assert (first.faults[0], last.faults[0], ids[0]) == (0, 0, ids[-1])
    assert sorted(zip(first.keys, first.values, strict=True)) == sorted(
        zip(last.keys, last.values, strict=True)
    )
    assert np.isfinite(samples.compact().values).all()
    for text, fault in zip(batch, samples.faults, strict=True):
        assert fault or isinstance(json.loads(text), dict)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (FLAT | {"use_fields": ["outcome.fraud"]}, "outcome.fraud is not a feature"),
        (FLAT | {"crosses": ["id*a"]}, "id is not a feature"),
        ({"ignore_fields": ["a"], "crosses": ["a*b"]}, "a is not a feature"),
        ({"text_fields": ["a"], "number_fields": ["a"]}, "a is given two meanings"),
        ({"crosses": ["a"]}, "must be like"),
        ({"text_fields": "a"}, "must be a list"),
        ({"label_field": "id"}, "need a field each"),
        ({"label_field": "features"}, "cannot hold the features"),
    ],
)
def test_settings_that_contradict_each_other_are_refused(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        Model(**settings)


def test_a_cross_learns_xor():
    draw = np.random.default_rng(0)
    rows = [{"a": f"a{a}", "b": f"b{b}"} for a, b in draw.integers(2, size=(2000, 2))]
    labels = np.array([row["a"][1] != row["b"][1] for row in rows])
    errors = []
    for model in (Model(), Model(crosses=["a*b"])):
        model.learn(rows, labels)
        errors.append(np.abs(model.predict_proba(rows) - labels).mean())
    assert errors[0] > 0.45
    assert errors[1] < 0.01


@pytest.mark.parametrize("rule", ["auto", "constant"])
def test_an_explanation_names_the_fields_and_adds_up(rule):
    draw, model = random.Random(0), Model(rule, text_fields=["note"], crosses=["user.plan*age"])
    rows = [
        {
            "user": {"plan": draw.choice(["free", "pro"]), "tags": draw.sample("abcdef", 2)},
            "age": draw.gauss(0, 1),
            "note": draw.choice(["hello there", "bye now"]),
            "v": [draw.random(), draw.random()],
        }
        for _ in range(20_000)
    ]
    model.learn(rows, [row["user"]["plan"] == "pro" for row in rows])
    row = rows[0] | {"never": "seen", "user": {"plan": "pro", "tags": ["a", "b"]}}
    why, [probability] = model.explain(row), model.predict_proba([row])
    fields = [part.field for part in why.contributions]
    assert fields[0] == "user.plan"
    assert {*fields} == {"user.plan", "user.tags", "age", "note", "v.0", "v.1", "age*user.plan"}
    assert why.score == pytest.approx(np.log(probability / (1 - probability)))
    assert why.remainder == pytest.approx(0, abs=1e-4)

    model.learn([[1.0] * 30] * 10, [1] * 10)
    why = model.explain([1.0] * 30)
    assert (len(why.contributions), why.remainder > 0) == (10, True)
    parts = why.intercept, *(part.score for part in why.contributions), why.remainder
    assert sum(parts) == pytest.approx(why.score)


def test_a_field_is_unknown_until_it_is_learned_under_that_name_and_type():
    model = Model(crosses=["zip*tags"])
    model.learn([{"age": 3, "zip": "10115", "tags": ["a"]}, {"weightless": 1}], [1, 1], [1, 0])

    def unknown(row):
        samples = model.read_features(Texts.of([json.dumps(row).encode()]))
        return count_unknown(model.tables["fields"], samples)

    assert unknown({"age": 50, "zip": "new", "tags": ["b", "c"], "gone": None}) == (0, 3)
    assert unknown({"age": "50", "zip": 10115, "Tags": ["a"], "weightless": 1}) == (4, 4)


def late_loss(model, rows, labels, lag=500):
    probabilities = []
    for start in range(0, len(rows), lag):
        probabilities += model.predict_proba(rows[start : start + lag]).tolist()
        model.learn(rows[start : start + lag], labels[start : start + lag])
    return log_loss(labels, probabilities)


def raw_over_split(texts, labels):
    raw = late_loss(Model(text_fields=["t"]), [{"t": " ".join(t).title()} for t in texts], labels)
    return raw / late_loss(Model(), [{"t": text} for text in texts], labels)


@pytest.mark.parametrize(("negation", "most"), [(False, 1.01), (True, 0.9)])
def test_raw_text_does_as_well_as_its_words_and_better_where_order_matters(negation, most):
    draw = np.random.default_rng(0)
    ids, effects = draw.zipf(1.3, (30_000, 12)) % 5000, draw.normal(size=5000)
    signs = np.where(negation & (np.roll(ids, 1, 1) == 1) & (np.arange(12) > 0), -1, 1)
    firsts = np.array([[word not in row[:n] for n, word in enumerate(row)] for row in ids.tolist()])
    labels = draw.logistic(size=len(ids)) < (effects[ids] * signs * firsts).sum(1)
    assert raw_over_split([[f"w{word}" for word in row] for row in ids], labels) < most


def test_raw_text_does_as_well_as_its_words_on_sms(data):
    with gzip.open(data / "streams/sms.jsonl.gz") as file:
        rows, labels = columns([*map(json.loads, file)])
    assert raw_over_split([[*row] for row in rows], labels) < 1.01


def test_an_explanation_copes_with_repeated_keys_among_ignored_fields_and_with_long_names():
    model, long = Model(use_fields=["user.age", "k" * 5000]), {"k" * 5000: "x"}
    model.learn([{"user": {"age": "old"}} | long], [1])
    why = model.explain(msgspec.Raw(b'{"user": {"age": "old"}, "user": {}}'))
    assert [part.field for part in why.contributions] == ["user.age"]
    assert model.explain(long).contributions[0].field == "k" * 200
