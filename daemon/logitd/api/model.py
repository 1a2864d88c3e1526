"""Logistic regression, learned one sample at a time."""

from collections import ChainMap
from collections.abc import Iterable, MutableMapping
from functools import cached_property
from itertools import starmap
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

from logitd.api.explaining import explain
from logitd.model import duplicates, labels
from logitd.model.arrays import Floats
from logitd.model.direct import BadLineError, FusedKernels, read_lines
from logitd.model.features.batches import Samples, Texts
from logitd.model.features.faults import Fault
from logitd.model.features.reader import read_messages
from logitd.model.features.spec import Spec
from logitd.model.rules.auto import Auto
from logitd.model.rules.book import Book
from logitd.model.rules.rule import Rule
from logitd.model.settings import ModelSettings, RuleName
from logitd.model.table import Table
from logitd.state.file import Saved, read_file
from logitd.state.migration import migrate_rows
from logitd.state.rows import Part, apply_rows, check_rows, open_part
from logitd_client.encoding import encode, encode_lines
from logitd_client.messages import Explanation, Sample

if TYPE_CHECKING:
    from logitd.api.following import Following

# The daemon's tables, which exist only once they are needed.
OPTIONAL_TABLE_ROWS = labels.ROWS | {duplicates.TABLE_NAME: duplicates.ROW}
MAX_FUSED_ROW_COUNT = 100  # more rows do not gain from it, and may have to be parsed twice


class Model:
    """The daemon's model, in your own process. Keywords are the fields of `ModelSettings`.

    >>> model = Model()
    >>> model.learn([{"plan": "pro"}, {"plan": "free"}] * 50, [1, 0] * 50)
    >>> model.predict_proba([{"plan": "pro"}, {"plan": "free"}]).round().tolist()
    [1.0, 0.0]

    Threads may predict together, but none may use a model while another teaches it.
    """

    def __init__(self, rule: RuleName = "auto", **settings: Any) -> None:
        self.settings = ModelSettings(rule=rule, **settings).resolve_defaults()
        self.rule: Rule = Auto(self.settings) if rule == "auto" else Book(self.settings)
        self.optional_tables: dict[str, Table] = {}
        self._fused: FusedKernels | None = None

    @property
    def tables(self) -> MutableMapping[str, Table]:
        """All of the model's state. An assignment sets an optional table."""
        return ChainMap(self.optional_tables, self.rule.tables)

    @classmethod
    def of(cls, settings: ModelSettings) -> Self:
        return cls(**vars(settings))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Open a file from `logitd export` or `logitd train --save`. It can go on learning."""
        return cls.of_file(read_file(Path(path)))

    @staticmethod
    def follow(redis_url: str, model: str = "default", **settings: Any) -> "Following":
        """A copy of a daemon's model that a thread keeps up to date. It cannot learn.

        Keywords are settings such as `redis_password_file`. Raises `ConnectionError`.
        """
        from logitd.api.following import Following
        from logitd.store.settings import StoreSettings

        return Following(StoreSettings(redis=redis_url, **settings), model)

    @classmethod
    def of_file(cls, saved: Saved) -> Self:
        model = cls.of(saved.header.settings)
        model.apply(map(model.decode_part, saved.parts))
        return model

    def learn(
        self, rows: Iterable[Any], labels: Iterable[Any], weights: Iterable[Any] | None = None
    ) -> None:
        """Learn the rows in order. If any is bad, raises `ValueError` and learns none."""
        columns = (rows, labels) if weights is None else (rows, labels, weights)
        samples = [*starmap(Sample, zip(*columns, strict=True))]
        try:
            lines, count = encode_lines(samples), len(samples)
            start = self._get_fused().learn_lines(lines) if count <= MAX_FUSED_ROW_COUNT else 0
            if start < count:
                self.rule.learn(read_lines(lines, self._standard_spec).between(start, count))
        except (BadLineError, TypeError, ValueError) as error:
            raise _blame(samples, error) from None

    def predict_proba(self, rows: Iterable[Any]) -> Floats:
        """The probability of the label 1, for each row. Raises `ValueError` for a bad row."""
        rows = [*rows]
        try:
            return self._get_fused().predict_lines(encode_lines(rows))
        except (BadLineError, TypeError, ValueError) as error:
            raise _blame(rows, error) from None

    def explain(self, row: Any) -> Explanation:
        """The fields that add most to a row's score. Raises `ValueError` for a bad row."""
        sample = self.read_features(Texts.of([text := encode(row)]))
        if sample.faults[0]:
            raise ValueError(Fault(sample.faults[0]).explanation)
        return explain(self.rule, self.settings, text, sample)

    def read_samples(self, texts: Texts) -> Samples:
        """Sample messages, ready for `rule.learn`. Bad ones are marked, not raised."""
        return read_messages(texts, self.samples_spec).samples

    def read_features(self, texts: Texts) -> Samples:
        """Bare features, ready for `rule.score`. Bad ones are marked, not raised."""
        return read_messages(texts, self._features_spec).samples

    def decode_part(self, sealed: bytes | bytearray) -> Part:
        """Prepare a part for `apply`. Raises `DamagedStateError` or `UnsupportedStateError`."""
        part = [new for rows in open_part(sealed) for new in migrate_rows(rows, self.settings)]
        for rows in part:
            check_rows(rows, self._find_table(rows.table))
        return part

    def apply(self, parts: Iterable[Part]) -> None:
        for part in parts:
            for rows in part:
                is_optional = rows.table in OPTIONAL_TABLE_ROWS
                tables = self.optional_tables if is_optional else self.rule.tables
                tables[rows.table] = apply_rows(rows, cast(Table, self._find_table(rows.table)))
        self.rule.refresh_state()

    def _find_table(self, name: str) -> Table | None:
        if name in OPTIONAL_TABLE_ROWS:
            return self.optional_tables.get(name) or Table.zeros(0, OPTIONAL_TABLE_ROWS[name])
        return self.rule.tables.get(name)

    def _get_fused(self) -> FusedKernels:
        if not self._fused or self._fused.state is not self.rule.state:
            self._fused = FusedKernels(self.rule.state, self._standard_spec, self._features_spec)
        return self._fused

    @cached_property
    def _standard_spec(self) -> Spec:
        return Spec.for_standard_samples(self.settings)

    @cached_property
    def samples_spec(self) -> Spec:
        return Spec.for_samples(self.settings)

    @cached_property
    def _features_spec(self) -> Spec:
        return Spec.for_features(self.settings)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fused": None}


def _blame(values: list[Any], error: Exception) -> Exception:
    if isinstance(error, BadLineError):
        index, fault = error.args
        return ValueError(f"row {index}: {Fault(fault).explanation}")
    for index, value in enumerate(values):
        try:
            encode(value)
        except (TypeError, ValueError) as cause:
            return ValueError(f"row {index}: {cause}")
    return error
