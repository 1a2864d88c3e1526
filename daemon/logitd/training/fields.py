"""Features by name. The model keeps only hashes, so names come from a file's first rows."""

import json
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from logitd.api.model import Model
from logitd.model.arrays import Floats
from logitd.model.features.batches import Texts
from logitd.model.fields import (
    CATEGORY,
    IGNORED,
    NUMBER,
    TEXT,
    TREATMENT,
    FieldSettings,
    Path,
    role_in,
)
from logitd.wire.files.forms import features_in
from logitd_client.encoding import encode


class Field(NamedTuple):
    """A number at a path, or one category there."""

    path: str
    category: str | None

    def __str__(self) -> str:
        return self.path if self.category is None else f"{self.path} = {self.category}"

    def row(self, value: float) -> dict[str, Any]:
        return {self.path: value if self.category is None else self.category}


class Effect(NamedTuple):
    description: str
    log_odds: float


class Fields:
    def __init__(
        self, messages: Sequence[bytes], columns: Iterable[str], settings: FieldSettings
    ) -> None:
        """In the order of `columns`, and then of first appearance."""
        self.rows: list[dict[Field, float]] = []
        values = defaultdict(list)
        role_of = cache(partial(role_in, settings.feature_roles()))
        for message in messages:
            features = json.loads(features_in(message, settings) or b"null")
            self.rows.append(dict(_flatten(features, (), role_of)))
            for field, value in self.rows[-1].items():
                values[field].append(value)
        places = {name: place for place, name in enumerate(columns)}
        self.values = dict(sorted(values.items(), key=lambda item: places.get(item[0].path, 0)))

    def weights(self, model: Model) -> dict[str, float]:
        """For the book's rules, whose score is linear in the raw features."""
        intercept, *scores = scores_of(model, [{}, *(field.row(1) for field in self.values)])
        weights = zip(map(str, self.values), np.subtract(scores, intercept).tolist(), strict=True)
        return ({"(intercept)": float(intercept)} if model.settings.intercept else {}) | dict(
            weights
        )

    def strongest(self, model: Model, count: int) -> list[Effect]:
        """Ranked by how much each makes the scores of these rows vary."""
        ranked = []
        probes = [self._probe(field) for field in self.values]
        scores = scores_of(model, [row for _, low, high, _ in probes for row in (low, high)])
        for (description, _, _, spread), effect in zip(
            probes, scores[1::2] - scores[::2], strict=True
        ):
            if effect * spread:
                ranked.append((abs(effect) * spread, Effect(description, float(effect))))
        return [effect for _, effect in sorted(ranked, reverse=True)[:count]]

    def _probe(self, field: Field) -> tuple[str, dict[str, Any], dict[str, Any], float]:
        """Two rows to compare, and the field's deviation as a share of their distance."""
        values = sorted(self.values[field])
        share = len(values) / len(self.rows)
        low, high = values[len(values) // 20], values[-1 - len(values) // 20]
        if low < high and share > 0.5:
            return f"{field}, from {low:.4g} to {high:.4g}", field.row(low), field.row(high), 0.3
        return str(field), {}, field.row(values[len(values) // 2]), math.sqrt(share * (1 - share))


def scores_of(model: Model, rows: Sequence[Any]) -> Floats:
    return model.rule.score(model.read_features(Texts.of([encode(row) for row in rows])))


def _flatten(
    value: Any, path: Path, role_of: Callable[[Path], int]
) -> Iterator[tuple[Field, float]]:
    name, treatment = ".".join(path), role_of(path) & TREATMENT
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten(member, (*path, *key.split(".")), role_of)
    elif isinstance(value, list):
        for place, item in enumerate(value):
            in_set = treatment in (CATEGORY, TEXT) or (
                isinstance(item, str) and treatment != NUMBER
            )
            yield from _flatten(item, path if in_set else (*path, str(place)), role_of)
    elif value is None or treatment == IGNORED:
        return
    elif treatment == TEXT:
        words = re.findall(r"\w+", unicodedata.normalize("NFC", str(value).lower()))
        yield from ((Field(name, word), 1.0) for word in words)
    elif treatment == CATEGORY or (isinstance(value, str | bool) and treatment != NUMBER):
        text = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
        yield Field(name, text), 1.0
    else:
        with suppress(ValueError):  # an empty string is a missing number
            yield Field(name, None), float(value)
