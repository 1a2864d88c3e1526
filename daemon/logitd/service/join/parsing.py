"""Each kind of message in a join, as rows with ids."""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from logitd.api.model import Model
from logitd.broker.records import Messages
from logitd.model.arrays import Bytes, Floats, Integers
from logitd.model.features.batches import Samples, Texts
from logitd.model.features.lines import find_lines
from logitd.model.features.reader import read_messages
from logitd.model.features.spec import Spec
from logitd.model.fields import ID, TIME, by_path
from logitd.service.intake import Intake
from logitd.settings import Settings
from logitd.wire.events import Row, rows_of_replies, rows_of_requests
from logitd_client.encoding import encode_lines
from logitd_client.messages import Label


class Parsed(NamedTuple):
    samples: Samples  # a reply's label is its probability
    ids: Integers  # 0 for a row that plays no part
    times: Floats | None  # unless they are Kafka's
    owners: Integers  # the index of each row's message
    faults: Bytes | None  # of the messages, if the bad ones are to be rejected


class Parser:
    def __init__(self, settings: Settings, model: Model, intake: Intake) -> None:
        self._model, self._intake = model, intake
        self._events = Spec.for_events(settings)
        self._labels = Spec.for_labels(settings, settings.label_facts())
        self._ids = Spec.for_labels(settings, {("id",): ID})
        self._times = Spec.for_labels(
            settings, by_path({ID: settings.id_field, TIME: settings.time_field})
        )

    def events(self, messages: Messages) -> Parsed:
        return self._one_each(messages, self._events)

    def read_event_timestamps(self, messages: Messages) -> Integers:
        """The `time_field` of each event in milliseconds, or 0 if it is invalid."""
        milliseconds = 1000 * np.nan_to_num(self._intake.read(messages, self._times).times)
        return milliseconds.clip(0, 2.0**62).astype(np.int64)

    def labels(self, messages: Messages) -> Parsed:
        return self._one_each(messages, self._labels)

    def requests(self, messages: Messages) -> Parsed:
        """The server has answered the bad ones with an error, so they are not rejected."""
        owners, ids, features = self._rows(messages, rows_of_requests)
        samples = self._model.read_features(Texts.of(features))
        ids[np.isin(owners, owners[samples.faults > 0])] = 0
        return Parsed(samples, ids, None, owners, None)

    def replies(self, messages: Messages) -> Parsed:
        owners, ids, probabilities = self._rows(messages, rows_of_replies)
        samples = Samples.of_labels(np.array(probabilities, float), np.ones(len(ids)))
        return Parsed(samples, ids, None, owners, None)

    def _one_each(self, messages: Messages, spec: Spec) -> Parsed:
        samples, ids, times = self._intake.read(messages, spec)
        return Parsed(
            samples, ids, times if spec.needs & TIME else None, np.arange(len(ids)), samples.faults
        )

    def _rows(
        self, messages: Messages, rows_of: Callable[[Sequence[bytes]], Iterable[Row]]
    ) -> tuple[Integers, Integers, Sequence[Any]]:
        rows = [*rows_of(messages.texts.messages())]
        owners, names, contents = zip(*rows, strict=True) if rows else ((), (), ())
        lines = np.frombuffer(encode_lines([*map(Label, names, repeat(1))]), np.uint8)
        ids = read_messages(find_lines(lines)[0], self._ids).ids
        return np.array(owners, np.int64), ids, contents
