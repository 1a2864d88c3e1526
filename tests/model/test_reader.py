import json
import math
import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from logitd import Model
from logitd.model.features.batches import Texts
from logitd.model.features.faults import MAX_BYTES, MAX_DEPTH, MAX_FEATURES, Fault
from tests.support.mutations import mutate
from tests.support.reference_reader import WORD, read_sample

MODEL = Model(table_bits=8)
GOOD = b'{"features": {"a": 1, "b": ["x"]}, "label": 1}'


def read(message, model=MODEL):
    """The kernel's reading of a message between two good ones, which it must not disturb."""
    samples = model.read_samples(Texts.of([GOOD, message, GOOD]))
    assert samples.faults[[0, 2]].tolist() == [0, 0]
    start, end, last = samples.bounds[1:]
    assert samples.keys[:start].tolist() == samples.keys[end:last].tolist()
    if samples.faults[1]:
        assert (end - start, samples.weights[1]) == (0, 0)
        return Fault(samples.faults[1])
    return reading(samples, 1)


def reading(samples, index):
    start, end = samples.bounds[index : index + 2]
    keys = [key & WORD for key in samples.keys[start:end].tolist()]
    assert len(set(keys)) == len(keys)
    features = dict(zip(keys, samples.values[start:end].tolist(), strict=True))
    return features, samples.labels[index], samples.weights[index]


def features(text):
    return read(f'{{"features": {text}, "label": 1}}'.encode())[0]


def assert_agrees_with_reference(message):
    found = read(message)
    assert (None if isinstance(found, Fault) else found) == read_sample(message)


names = st.text(max_size=20) | st.text("ab.01", max_size=4)
scalars = st.none() | st.booleans() | st.floats() | st.integers(-(10**18), 10**18) | names
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(names, inner))
samples = st.fixed_dictionaries(
    {
        "features": st.dictionaries(names, values) | st.lists(values),
        "label": st.sampled_from([0, 1, -1, True, False, "TRUE", "0", 1.0, 2, None, "x"]),
    },
    optional={"weight": st.floats(0, 10) | scalars, "other": values},
)
messages = st.builds(
    json.dumps, samples, ensure_ascii=st.booleans(), indent=st.sampled_from([None, 0, "\t \r"])
).map(str.encode)


@given(messages)
def test_messages_read_as_the_reference_does(message):
    assert_agrees_with_reference(message)


@given(messages, st.integers(0, 2**32))
def test_damaged_messages_read_as_the_reference_does(message, seed):
    """In one batch, so that each also meets what the kernel remembers of the one before."""
    draw = random.Random(seed)
    batch = [message, *(mutate(message, draw) for _ in range(30))]
    samples = MODEL.read_samples(Texts.of(batch))
    for index, text in enumerate(batch):
        assert (None if samples.faults[index] else reading(samples, index)) == read_sample(text)


@given(st.binary(max_size=12))
def test_any_bytes_in_a_string_read_as_the_reference_does(text):
    assert_agrees_with_reference(b'{"features": {"a": "' + text + b'"}, "label": 1}')


@given(st.floats(allow_nan=False, allow_infinity=False))
@example(1.1125369292536007e-308)
@example(1.1369292536007e-308)
def test_every_spelling_of_a_double_gives_that_double(value):
    for text in (repr(value), f"{value:.17g}", f"{value:.30E}"):
        assert list(features(f"[{text}]").values()) == [value]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('{"a": 1.5}', '{ "a" :\n0.001500e+3 }'),
        ('{"a": 100}', '{"a": 1E2}'),
        ('{"a": 0}', '{"a": 1e-999999999999999999999}'),
        ('{"é😀/": "é😀/"}', r'{"\u00e9\ud83d\ude00\/": "\u00E9\uD83D\uDE00\/"}'),
        ('{"a": {"b": 1}}', '{"a.b": 1}'),
        ('{"a": {"b": 1}}', r'{"a\u002eb": 1}'),
        ('{"a": 1, "b": "x"}', '{"b": "x", "a": 1}'),
        ('{"a": 1, "b": null}', '{"a": 1}'),
        ("[1.5, null, 2]", '{"0": 1.5, "2": 2}'),
        ('{"a": ["x", "y", "x"]}', '{"a": ["y", "x"]}'),
        ('{"a": ["x"]}', '{"a": "x"}'),
        ('{"a": true}', '{"a": "true"}'),
    ],
)
def test_same_features(one, other):
    assert features(one) == features(other) != {}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ('{"a=b": 1}', '{"a": "b"}'),
        ('{"a.b": 1}', '{"a": "b"}'),
        ('{"a": 1}', '{"a": "1"}'),
        ('{"a": 1}', '{"a": true}'),
        ('{"a": "bc"}', '{"ab": "c"}'),
        ('{"a": "x"}', '{"a": "X"}'),
        ('{"a": ""}', r'{"a": "\u0000"}'),
    ],
)
def test_different_features(one, other):
    assert features(one).keys().isdisjoint(features(other))


@pytest.mark.parametrize(
    ("label", "spellings"),
    [
        (1, ["1", "1.0", "10e-1", "true", '"1"', '"true"', '"TRUE"', r'"\u0054rue"']),
        (0, ["0", "0.0", "-0.0", "-1", "false", '"0"', '"-1"', '"false"', '"False"']),
    ],
)
def test_label_spellings(label, spellings):
    for spelling in spellings:
        assert read(f'{{"features": [], "label": {spelling}}}'.encode())[1] == label


def test_configured_label_spellings_add_to_the_standard_ones_and_win():
    model = Model(table_bits=8, positive_labels=["spam", "Übel", 2], negative_labels=["ham", 1])
    expected = {"SPAM": 1, "übel": 1, "ÜBEL": 1, 2: 1, "2": 1, "Ham": 0, 1: 0, "true": 1, 0: 0}
    for spelling, label in expected.items():
        assert read(json.dumps({"features": [], "label": spelling}).encode(), model)[1] == label


@pytest.mark.parametrize(
    ("message", "fault"),
    [
        (b"", Fault.EMPTY),
        (b" ", Fault.MALFORMED),
        (GOOD[:-1], Fault.MALFORMED),
        (GOOD + GOOD, Fault.MALFORMED),
        (GOOD.replace(b"x", b"\xff"), Fault.MALFORMED),
        (GOOD.replace(b"x", b"\xc0\xaf"), Fault.MALFORMED),
        (GOOD.replace(b"x", rb"\ud800"), Fault.MALFORMED),
        (b"[]", Fault.NOT_AN_OBJECT),
        (b"null", Fault.NOT_AN_OBJECT),
        (b'{"label": 1}', Fault.BAD_FEATURES),
        (b'{"features": "a", "label": 1}', Fault.BAD_FEATURES),
        (b'{"features": {"a": 1, "a": 1}, "label": 1}', Fault.REPEATED_KEY),
        (b'{"features": {}, "label": 1, "label": 0}', Fault.REPEATED_KEY),
        (b'{"features": [NaN], "label": 1}', Fault.NOT_FINITE),
        (b'{"features": [-Infinity], "label": 1}', Fault.NOT_FINITE),
        (b'{"features": [1e999], "label": 1}', Fault.NOT_FINITE),
        (b'{"features": {}}', Fault.UNLABELLED),
        (b'{"features": {}, "label": null}', Fault.UNLABELLED),
        (b'{"features": {}, "label": 2}', Fault.BAD_LABEL),
        (b'{"features": {}, "label": "yes"}', Fault.BAD_LABEL),
        (b'{"features": {}, "label": [1]}', Fault.BAD_LABEL),
        (b'{"features": {}, "label": 1, "weight": -1}', Fault.BAD_WEIGHT),
        (b'{"features": {}, "label": 1, "weight": "1"}', Fault.BAD_WEIGHT),
        (b'{"features": {}, "label": 1, "weight": NaN}', Fault.BAD_WEIGHT),
    ],
)
def test_faults(message, fault):
    assert read(message) == fault


def test_limits_are_exact():
    def nested(depth):
        return b'{"label": 1, "features": ' + b"[" * (depth - 1) + b"]" * (depth - 1) + b"}"

    def wide(count):
        return json.dumps({"label": 1, "features": [f"{n}" for n in range(count)]}).encode()

    assert read(nested(MAX_DEPTH)) == ({}, 1, 1)
    assert read(nested(MAX_DEPTH + 1)) == Fault.TOO_DEEP
    assert len(read(wide(MAX_FEATURES))[0]) == MAX_FEATURES
    assert read(wide(MAX_FEATURES + 1)) == Fault.TOO_MANY_FEATURES
    assert read(GOOD.ljust(MAX_BYTES)) == read(GOOD)
    assert read(GOOD.ljust(MAX_BYTES + 1)) == Fault.TOO_LARGE


def test_a_subnormal_number_is_rounded_once():
    assert_agrees_with_reference(b'{"features": [1.240869992149931e-308], "label": 0}')


def test_long_numbers():
    assert features("[17307989902526369.02]") == features("[17307989902526369]")  # a tie
    values = features(f"[1{'0' * 300}, 0.{'0' * 299}1, {'3' * 500}e-500]").values()
    assert list(values) == [1e300, 1e-300, pytest.approx(1 / 3, abs=math.ulp(1 / 3))]


@given(st.lists(st.lists(st.sampled_from(["a", "b", "c", "k" * 50]), max_size=4), max_size=12))
def test_a_repeated_key_is_found_whatever_messages_came_before(key_lists):
    members = (",".join(f'"{key}":1' for key in keys) for keys in key_lists)
    batch = [b'{"features":{%s},"label":1}' % text.encode() for text in members]
    faults = MODEL.read_samples(Texts.of(batch)).faults.tolist()
    assert faults == [Fault.REPEATED_KEY * (len({*keys}) < len(keys)) for keys in key_lists]
