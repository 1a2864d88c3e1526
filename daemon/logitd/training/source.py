"""A file as samples, with a spool of them for further passes."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from logitd.api.model import Model
from logitd.errors import BadFileError
from logitd.model.features.batches import Samples
from logitd.model.features.faults import Fault
from logitd.training.ahead import ahead
from logitd.training.examples import Examples
from logitd.wire.files.chunk import Chunk
from logitd.wire.files.label_order import LabelOrder
from logitd.wire.files.options import FileOptions
from logitd.wire.files.rows import is_regular_file, read_rows
from logitd.wire.files.spool import Spool

KEPT_SAMPLES, KEPT_FEATURES = 50_000, 2_000_000  # a file within both is always kept


class Source:
    """Holds a few chunks in memory at a time, and the rest in a temporary file."""

    def __init__(self, path: Path, options: FileOptions, model: Model, again: bool) -> None:
        """Unless it is needed `again`, a large file is not spooled on the first pass.

        A second pass then parses it again, which a pipe allows only if it is grouped by label.
        """
        self.path = path
        self.count = 0
        self.unlabelled = 0
        self.columns: Mapping[str, int] = {}
        self.label_order = LabelOrder()
        self._options = options
        self._model = model
        self._spool = Spool[Samples]()
        self._first_examples, self._random_examples = Examples(), Examples(np.random.default_rng(0))
        self._features = 0
        self._again = again
        self._share_read: float | None = None

    def __iter__(self) -> Iterator[Samples]:
        """The first time must run to its end. Raises `BadFileError`."""
        if not self.count:
            return ahead(self._read())
        self._fill_spool()
        return ahead(iter(self._spool))

    def iter_shuffled(self, rng: np.random.Generator) -> Iterator[Samples]:
        """Block until the whole file is spooled. Raises `BadFileError`."""
        self._fill_spool()
        batches = self._spool.iter_shuffled(rng)
        return batches if self._is_small else ahead(batches)

    @property
    def examples(self) -> list[bytes]:
        """The first messages, or a random sample if the file is grouped by label."""
        is_grouped = self.label_order.is_grouped
        return (self._random_examples if is_grouped else self._first_examples).get_messages()

    @property
    def is_kept(self) -> bool:
        return self._again or self._is_small

    def expected_count(self) -> float | None:
        return self.count / self._share_read if self._share_read else None

    def close(self) -> None:
        self._spool.close()

    @property
    def _is_small(self) -> bool:
        return self.count <= KEPT_SAMPLES and self._features <= KEPT_FEATURES

    def _fill_spool(self) -> None:
        if not self.count:
            for _ in self._read():
                pass
        if self._spool.row_count < self.count:
            self._spool.close()
            self._spool, self._random_examples = Spool(), Examples(np.random.default_rng(0))
            for chunk in ahead(read_rows(self.path, self._options)):
                self._spool_chunk(chunk, self._parse_chunk(chunk))

    def _read(self) -> Iterator[Samples]:
        is_pipe = not is_regular_file(self.path)
        for chunk in ahead(read_rows(self.path, self._options)):
            samples = self._parse_chunk(chunk)
            self.columns, self._share_read = chunk.columns, chunk.share_read
            self.count += len(samples.labels)
            self.unlabelled += len(chunk.numbers) - len(samples.labels)
            self._features += len(samples.keys)
            self.label_order.add_labels(samples.labels)
            self._first_examples.add_messages(chunk.texts)
            if self.is_kept or (is_pipe and self.label_order.may_be_grouped):
                self._spool_chunk(chunk, samples)
            yield samples
        self._share_read = 1
        if not self.count:
            raise BadFileError(f"{self.path} has no row with a label")

    def _spool_chunk(self, chunk: Chunk, samples: Samples) -> None:
        self._spool.append(samples)
        if self.label_order.may_be_grouped:
            self._random_examples.add_messages(chunk.texts)

    def _parse_chunk(self, chunk: Chunk) -> Samples:
        """Drop rows without a label. Raises `BadFileError` for any other invalid row."""
        samples = self._model.read_samples(chunk.texts)
        faulty = np.flatnonzero(samples.faults)
        for index in faulty[samples.faults[faulty] != Fault.UNLABELLED]:
            raise BadFileError(f"{self.path}: {chunk.describe(index, samples.faults[index])}")
        if len(faulty):
            samples = samples.take(np.flatnonzero(samples.faults == 0))
        return samples.compact()
