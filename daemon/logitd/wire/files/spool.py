"""Batches of rows in a temporary file, to be read again in order or shuffled."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import accumulate, pairwise
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from logitd.model.arrays import Bytes, Integers

MAX_MEMORY_BYTES = 16 * 2**20  # of rows that are permuted at once
OUTPUT_BATCH_BYTES = 2**20
MAX_BUCKET_COUNT = 64
FILE_BUFFER_BYTES = 2**13  # for each bucket; Python 3.14 has a default of 128 KiB


class RowBatch(Protocol):
    """A tuple of arrays that holds `len(bounds) - 1` rows."""

    @property
    def bounds(self) -> Integers: ...
    def __iter__(self) -> Iterator[NDArray[Any]]: ...
    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self: ...
    def take(self, indices: Integers) -> Self: ...


class MessageRows(NamedTuple):
    """A `RowBatch` in which message i is `data[bounds[i] : bounds[i + 1]]`."""

    data: Bytes
    bounds: Integers

    @classmethod
    def from_messages(cls, messages: Sequence[bytes]) -> Self:
        bounds = np.array([0, *accumulate(map(len, messages))], np.int64)
        return cls(np.frombuffer(b"".join(messages), np.uint8), bounds)

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(batch.bounds) for batch in batches)])
        return cls(np.concatenate([batch.data for batch in batches]), lengths.cumsum())

    def take(self, indices: Integers) -> Self:
        data = self.data.data
        spans = zip(self.bounds[indices].tolist(), self.bounds[indices + 1].tolist(), strict=True)
        return self.from_messages([data[start:end].tobytes() for start, end in spans])

    def to_messages(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in pairwise(self.bounds.tolist())]


Batch = TypeVar("Batch", bound=RowBatch)


class Spool(Generic[Batch]):
    """Append all batches before reading any, and read with one iterator at a time."""

    def __init__(self) -> None:
        self.row_count = 0
        self._file = tempfile.TemporaryFile(buffering=FILE_BUFFER_BYTES)  # noqa: SIM115
        self._batch_count = self._byte_count = 0
        self._all_rows: Batch | None = None

    def append(self, batch: Batch) -> None:
        pickle.dump(batch, self._file, pickle.HIGHEST_PROTOCOL)
        self.row_count += len(batch.bounds) - 1
        self._batch_count += 1
        self._byte_count += sum(array.nbytes for array in batch)

    def __iter__(self) -> Iterator[Batch]:
        self._file.seek(0)
        for _ in range(self._batch_count):
            yield pickle.load(self._file)

    def iter_shuffled(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Yield the rows in a uniformly random order, which depends only on them and `rng`.

        Rows that exceed `MAX_MEMORY_BYTES` are dealt at random into buckets, and each bucket is
        shuffled in turn (the Rao-Sandelius method).
        """
        if self._byte_count > MAX_MEMORY_BYTES and self.row_count > 1:
            yield from self._shuffle_in_buckets(rng)
        elif self.row_count:
            if self._all_rows is None:
                batches = list(self)
                self._all_rows = batches[0].join(batches)
            batch_count = min(self._byte_count // OUTPUT_BATCH_BYTES + 1, self.row_count)
            for indices in np.array_split(rng.permutation(self.row_count), batch_count):
                yield self._all_rows.take(indices)

    def close(self) -> None:
        self._all_rows = None
        self._file.close()

    def _shuffle_in_buckets(self, rng: np.random.Generator) -> Iterator[Batch]:
        bucket_count = min(2 * self._byte_count // MAX_MEMORY_BYTES, MAX_BUCKET_COUNT)
        with ExitStack() as stack:
            buckets = [stack.enter_context(closing(Spool[Batch]())) for _ in range(bucket_count)]
            for batch in self:
                bucket_indices = rng.integers(bucket_count, size=len(batch.bounds) - 1)
                for index in np.unique(bucket_indices):
                    buckets[index].append(batch.take(np.flatnonzero(bucket_indices == index)))
            for bucket in buckets:
                yield from bucket.iter_shuffled(rng)
                bucket.close()
