"""Large synthetic streams, built as `Samples` with no JSON in between."""

import numpy as np

from logitd.model.features.batches import Samples


def make_category_keys(rng, count):
    return rng.integers(-(2**63), 2**63, size=count) & ~1


def make_columnar_samples(labels, key_columns, value_columns=None, weights=None):
    """Each column has one key for each sample. Odd keys are numbers; values default to 1."""
    keys, count = np.column_stack(key_columns).ravel(), len(labels)
    values = np.column_stack(value_columns).ravel() if value_columns else np.ones(len(keys))
    return Samples(
        keys,
        values,
        np.zeros(len(keys), np.uint32),
        np.arange(count + 1) * len(key_columns),
        np.asarray(labels, float),
        np.ones(count) if weights is None else weights,
        np.zeros(count, np.uint8),
    )


def make_numeric_samples(labels, matrix, weights=None):
    keys = make_category_keys(np.random.default_rng(0), matrix.shape[1]) | 1
    key_columns = [np.full(len(labels), key) for key in keys]
    return make_columnar_samples(labels, key_columns, [*matrix.T], weights)


def compute_loss(scores, labels):
    return np.logaddexp(0, np.where(labels, -scores, scores)).mean()
