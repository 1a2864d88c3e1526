"""Many messages in a few arrays: as text, and as samples."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from logitd.model.arrays import Bytes, Fields, Floats, Integers


class Texts(NamedTuple):
    """Message i is `data[starts[i] : ends[i]]`. The data is read-only."""

    data: Bytes
    starts: Integers
    ends: Integers

    @classmethod
    def of(cls, messages: Sequence[bytes]) -> Self:
        bounds = np.array([0, *accumulate(map(len, messages))], np.int64)
        return cls(np.frombuffer(b"".join(messages), np.uint8), bounds[:-1], bounds[1:])

    def message(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]].tobytes()

    def messages(self) -> list[bytes]:
        data, spans = (
            self.data.tobytes(),
            zip(self.starts.tolist(), self.ends.tolist(), strict=True),
        )
        return [data[start:end] for start, end in spans]


class Samples(NamedTuple):
    """Sample i has the features from `bounds[i]` to `bounds[i + 1]`. A category's value is
    at most 1.

    A message with a fault keeps its place, with no features and the weight 0. Where the spec has
    no label, it is 1.
    """

    keys: Integers
    values: Floats
    fields: Fields
    bounds: Integers
    labels: Floats
    weights: Floats
    faults: Bytes

    @classmethod
    def of_labels(cls, labels: Floats, weights: Floats) -> Self:
        """With no features."""
        nothing = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.uint32)
        bounds, faults = np.zeros(len(labels) + 1, np.int64), np.zeros(len(labels), np.uint8)
        return cls(*nothing, bounds, labels, weights, faults)

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        columns = zip(*(batch.compact() for batch in batches), strict=True)
        keys, values, fields, bounds, *others = columns
        lengths = np.concatenate([[0], *map(np.diff, bounds)])
        return cls(*map(np.concatenate, (keys, values, fields, [lengths.cumsum()], *others)))

    def compact(self) -> Self:
        """The same samples, in arrays that hold nothing else."""
        used = slice(self.bounds[0], self.bounds[-1])
        return self._pick(used, self.bounds - self.bounds[0], slice(None))

    def between(self, start: int, end: int) -> Self:
        return self._pick(slice(None), self.bounds[start : end + 1], slice(start, end))

    def take(self, indices: Integers) -> Self:
        lengths = np.diff(self.bounds)[indices]
        bounds = np.concatenate([[0], lengths.cumsum()])
        places = np.arange(bounds[-1]) + np.repeat(self.bounds[indices] - bounds[:-1], lengths)
        return self._pick(places, bounds, indices)

    def _pick(self, places: slice | Integers, bounds: Integers, at: slice | Integers) -> Self:
        features = self.keys[places], self.values[places], self.fields[places]
        return type(self)(*features, bounds, self.labels[at], self.weights[at], self.faults[at])


class Stamped(NamedTuple):
    """Samples with the hash of each one's id or else 0, and its Unix time in seconds or else NaN.

    Where the id is optional, its hash is 1.
    """

    samples: Samples
    ids: Integers
    times: Floats
