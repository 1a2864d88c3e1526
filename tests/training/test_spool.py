import tracemalloc
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from scipy.stats import chisquare

from logitd.model.features.batches import Texts
from logitd.training.examples import Examples
from logitd.wire.files import spool as spool_module
from logitd.wire.files.spool import MessageRows, Spool


def fill_spool(messages, batch_size):
    spool = Spool()
    for start in range(0, len(messages), batch_size):
        spool.append(MessageRows.from_messages(messages[start : start + batch_size]))
    return closing(spool)


def shuffle_messages(spool, seed):
    batches = spool.iter_shuffled(np.random.default_rng(seed))
    return [message for batch in batches for message in batch.to_messages()]


@pytest.mark.parametrize("max_memory_bytes", [300, 10_000, 2**20])
def test_a_shuffle_is_a_permutation_that_the_seed_determines(monkeypatch, max_memory_bytes):
    monkeypatch.setattr(spool_module, "MAX_MEMORY_BYTES", max_memory_bytes)
    messages = [b"%d" % index for index in range(3000)] + [b"", b"x" * 1000]
    with fill_spool(messages, 500) as spool:
        first, repeated, other = (shuffle_messages(spool, seed) for seed in (0, 0, 1))
        assert [message for batch in spool for message in batch.to_messages()] == messages
    assert messages != first == repeated != other
    assert sorted(first) == sorted(messages)


def test_all_orders_are_equally_likely_through_buckets(monkeypatch):
    monkeypatch.setattr(spool_module, "MAX_MEMORY_BYTES", 40)
    with fill_spool([b"a", b"b", b"c", b"d"], 2) as spool:
        counts = Counter(b"".join(shuffle_messages(spool, seed)) for seed in range(1200))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_memory_does_not_grow_with_the_spool(monkeypatch):
    monkeypatch.setattr(spool_module, "MAX_MEMORY_BYTES", 2**20)
    with fill_spool([b"x" * 1000] * 40_000, 500) as spool:
        tracemalloc.start()
        try:
            batches = spool.iter_shuffled(np.random.default_rng(0))
            byte_count = sum(len(batch.data) for batch in batches)
            _, peak_bytes = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert byte_count == 40_000_000
    assert peak_bytes < 6_000_000


def test_examples_are_the_first_messages_or_a_uniform_sample():
    first, sampled = Examples(), Examples(np.random.default_rng(0))
    for start in range(0, 60_000, 3000):
        texts = Texts.of([b"%d" % index for index in range(start, start + 3000)])
        first.add_messages(texts)
        sampled.add_messages(texts)
    assert [*map(int, first.get_messages())] == [*range(5000)]
    indices = [*map(int, sampled.get_messages())]
    assert len(set(indices)) == 5000
    assert np.mean(indices) == pytest.approx(30_000, abs=1000)
