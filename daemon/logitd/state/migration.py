"""Converts the rows of format 1 to today's tables.

Every row keeps its index, so each commit converts on its own, and a server can follow a learner
that still writes format 1. That format allocated every table in full, so none of them grows.
"""

from collections.abc import Iterator

import numpy as np

from logitd.model.arrays import Records
from logitd.model.rules.auto import combiner, core, hash_index, lanes, moments
from logitd.model.settings import ModelSettings
from logitd.state.rows import Rows

_WEIGHTS_ROW = np.dtype(
    [
        *((name, "f4", 4) for name in ("weight", "alpha", "stale_weight")),
        *((name, "u4") for name in ("fingerprint", "votes", "epoch", "claimed")),
    ]
)
_CORE_ROW = np.dtype(
    [
        *((name, "i8") for name in ("samples", "epoch", "horizon", "intercept")),
        ("priors", "f4", (5, 4)),
        ("drifts", "f4", 4),
        ("coefficients", "f8", 4),
        ("stale_coefficients", "f8", 4),
        ("covariance", "f8", (4, 4)),
        ("mean_weight", "f8", 2),
        ("weights_seen", "f8", 2),
    ]
)


def migrate_rows(rows: Rows, settings: ModelSettings) -> Iterator[Rows]:
    """Yield the current form of `rows`. Only the rule `auto` has tables that changed."""
    if rows.length is not None or settings.rule != "auto":
        yield rows
    elif rows.table == "weights":
        yield from _migrate_weights(rows, settings.max_row_count)
    elif rows.table == "moments":
        yield from _migrate_moments(rows, core.get_max_moments_length(settings))
    elif rows.table == "core":
        values = _migrate_core(np.frombuffer(rows.values, _CORE_ROW), settings)
        yield Rows("core", rows.numbers, _view_bytes(values), 1)
    else:
        yield rows


def _migrate_weights(rows: Rows, length: int) -> Iterator[Rows]:
    old = np.frombuffer(rows.values, _WEIGHTS_ROW)
    new = np.zeros(len(old), lanes.ROW)
    new["weights"][:, lanes.FRESH], new["weights"][:, lanes.STALE] = (
        old["weight"],
        old["stale_weight"],
    )
    new["alpha"], new["epoch"] = old["alpha"], old["epoch"]
    # Only the bits that select a key's bucket, and its fingerprint, are known.
    new["key"] = old["fingerprint"].astype("i8") << 32 | rows.indices.astype("i8") << 1
    return _add_index(rows, new, hash_index.make_entries(new["key"], old["votes"]), length)


def _migrate_moments(rows: Rows, length: int) -> Iterator[Rows]:
    new = np.frombuffer(rows.values, moments.SLOT).copy()
    old_keys = np.frombuffer(rows.values, "i8")[:: moments.SLOT.itemsize // 8]
    keys = moments.get_index_key.py_func(old_keys)  # type: ignore[attr-defined]
    new["key"], new["directions"] = keys, moments.INCREASED | moments.DECREASED
    return _add_index(rows, new, hash_index.make_entries(keys, new["count"]), length)


def _add_index(rows: Rows, values: Records, entries: Records, length: int) -> Iterator[Rows]:
    yield Rows(rows.table, rows.numbers, _view_bytes(values), length)
    yield Rows(f"{rows.table}_index", rows.numbers, _view_bytes(entries), length)


def _migrate_core(old: Records, settings: ModelSettings) -> Records:
    """The unconstrained coefficients are served until the combiner's next projection."""
    new = core.new_core(settings).rows
    for name in ("samples", "epoch", "priors", "drifts", "mean_weight", "weights_seen"):
        new[name] = old[name]
    new["served_scales"] = 1
    new["max_weight"] = np.where(old["weights_seen"], old["mean_weight"], 0)
    label_ratios = old["weights_seen"] / max(old["weights_seen"].sum(), 1)
    new["run"]["label_counts"] = np.ceil(label_ratios * old["samples"])
    state, coefficients = new["combiner"][0], slice(combiner.BIAS)
    state["served"][coefficients] = state["mean"][coefficients] = old["coefficients"][0]
    state["stale"][coefficients] = old["stale_coefficients"][0]
    return new


def _view_bytes(values: Records) -> memoryview:
    return values.view(np.uint8).data
