"""Which samples are duplicates, and how far back that reaches."""

import numpy as np
import pytest

from logitd import Model
from logitd.model.duplicates import WINDOW_SIZE, DuplicateFilter
from logitd.model.features.batches import Texts
from logitd.model.features.reader import read_messages
from logitd.state.rows import changed_rows, take_parts


def find_duplicates(duplicate_filter, messages, pass_hash=0, **settings):
    texts = Texts.of(messages)
    samples, ids, _ = read_messages(texts, Model(**settings).samples_spec)
    assert not samples.faults.any()
    count = duplicate_filter.drop_duplicates(
        texts, ids, np.full(len(ids), pass_hash), samples.weights
    )
    assert count == np.count_nonzero(samples.weights == 0)
    return (samples.weights == 0).tolist()


def encode_sample(id_text, x=1, label=1):
    return b'{"id":%s,"features":{"x":%d},"label":%d}' % (id_text, x, label)


@pytest.mark.parametrize(
    ("id_text", "is_id"),
    [
        *((text, True) for text in (b'"a"', b"7", b"0", b'{"$oid":"5f"}', b'["a",1]')),
        *((text, False) for text in (b"null", b'""', b"false", b"{}", b'null,"id":null')),
    ],
)
def test_only_a_sample_with_an_id_can_be_a_duplicate(id_text, is_id):
    assert find_duplicates(DuplicateFilter({}), [encode_sample(id_text)] * 2) == [False, is_id]


def test_the_id_follows_id_field():
    messages = [b'{"key":{"n":1},"x":1,"label":1}'] * 2 + [b'{"id":1,"x":1,"label":1}'] * 2
    result = find_duplicates(DuplicateFilter({}), messages, features_field=".", id_field="key.n")
    assert result == [False, True, False, False]


def test_other_contents_or_another_pass_under_a_reused_id_are_learned():
    messages = [encode_sample(b"1"), encode_sample(b"1", x=2), encode_sample(b"1", label=0)]
    duplicate_filter = DuplicateFilter({})
    assert not any(find_duplicates(duplicate_filter, messages))
    assert not any(find_duplicates(duplicate_filter, messages, pass_hash=2))
    assert all(find_duplicates(duplicate_filter, messages))


def test_the_window_is_exact_after_wrapping_and_a_restart():
    messages, model = [encode_sample(b"%d" % n) for n in range(WINDOW_SIZE + 300_000)], Model()
    duplicate_filter, parts = DuplicateFilter(model.tables), []
    for start in range(0, len(messages), 130_000):
        assert not any(find_duplicates(duplicate_filter, messages[start : start + 130_000]))
        parts += take_parts(changed_rows(model.tables), model.tables)
    restored = Model()
    restored.apply(map(restored.decode_part, parts))
    for candidate in (duplicate_filter, DuplicateFilter(restored.tables)):
        assert all(find_duplicates(candidate, messages[300_000:]))
        assert find_duplicates(candidate, [messages[299_999]]) == [False]
