"""Publishes a file's rows as samples."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from logitd.api.model import Model
from logitd.errors import BadFileError
from logitd.model.features.faults import Fault
from logitd.settings import Settings
from logitd.wire.files.label_order import LabelOrder
from logitd.wire.files.options import FileOptions
from logitd.wire.files.rows import is_live_stream, is_regular_file, read_rows
from logitd.wire.files.spool import MessageRows, Spool
from logitd_client.cluster import ensure_topics
from logitd_client.messages import PASS_HEADER
from logitd_client.outbox import LARGEST_VALUE, Outbox

PIPE_HOLD_SECONDS = 1.0

Batches = Iterable[list[bytes]]


@dataclass
class Sent:
    """Faulty rows are sent too: the daemon's settings decide, and it keeps what it rejects."""

    count: int = 0
    unlabelled: int = 0
    faulty: int = 0
    first_fault: str = ""
    label_order: LabelOrder = field(default_factory=LabelOrder)
    is_shuffled: bool = False


def send_file(
    settings: Settings,
    path: Path,
    options: FileOptions,
    passes: int,
    shuffle: bool | None,
    seed: int,
    advance: Callable[[int, float | None], None],
) -> Sent:
    """A file that cannot be read to its end sends nothing. A pipe is sent as it arrives.

    If `shuffle` is None, rows that are grouped by label are shuffled, unless already sent.
    """
    model, sent, rng = Model.of(settings.model_settings), Sent(), np.random.default_rng(seed)
    batches: Iterator[list[bytes]] = _read_messages(path, options, model, sent)
    with closing(Spool[MessageRows]()) as spool, _Publisher(settings, sent, advance) as publisher:
        if is_live_stream(path) and passes == 1 and not shuffle:
            if shuffle is False:
                publisher.publish_batches(batches)
                return sent
            if not _spool_short_pipe(batches, spool, publisher):
                return sent
        elif shuffle or not is_regular_file(path):
            _spool_batches(batches, spool)
        else:
            publisher.total = passes * sum(map(len, batches))
            if shuffle is None and sent.label_order.is_grouped:
                _spool_batches(_read_messages(path, options, model, Sent()), spool)

        sent.is_shuffled = sent.label_order.is_grouped if shuffle is None else shuffle
        publisher.total = publisher.total or passes * spool.row_count
        for pass_number in range(1, passes + 1):
            if spool.row_count or not is_regular_file(path):
                rows = spool.iter_shuffled(rng) if sent.is_shuffled else iter(spool)
                batches = map(MessageRows.to_messages, rows)
            else:
                batches = _read_messages(path, options, model, Sent())
            publisher.publish_batches(batches, pass_number)
    return sent


class _Publisher(ExitStack):
    """Connects on first use. On exit, blocks until Kafka has acknowledged every message."""

    def __init__(
        self, settings: Settings, sent: Sent, advance: Callable[[int, float | None], None]
    ) -> None:
        super().__init__()
        self.total: int | None = None
        self._settings, self._sent, self._advance = settings, sent, advance
        self._outbox: Outbox | None = None

    def publish_batches(self, batches: Batches, pass_number: int = 1) -> None:
        """Later passes carry their number in a header, so they are not taken for duplicates."""
        outbox = self._outbox or self._connect()
        destination = self._settings.topic("samples"), None
        headers = [(PASS_HEADER, b"%d" % pass_number)] if pass_number > 1 else None
        try:
            for batch in batches:
                for message in batch:
                    outbox.send(destination, message, None, headers)
                self._sent.count += len(batch)
                self._advance(len(batch), self.total)
        except BadFileError as error:
            raise BadFileError(f"{error} ({self._sent.count:,} samples were sent before)") from None

    def _connect(self) -> Outbox:
        ensure_topics(self._settings, ["samples"])
        self._outbox = self.enter_context(closing(Outbox(self._settings, linger_ms=20)))
        self.callback(self._outbox.flush)
        return self._outbox


def _spool_short_pipe(
    batches: Iterator[list[bytes]], spool: Spool[MessageRows], publisher: _Publisher
) -> bool:
    """Return True, with all rows in `spool`, if the pipe ends soon after its first batch.

    Otherwise publish the rows as they arrive, from `PIPE_HOLD_SECONDS` after that batch.
    """
    lock, has_ended, is_released = threading.Lock(), threading.Event(), threading.Event()

    def release_spool() -> None:
        with lock:
            if not is_released.is_set():
                is_released.set()
                publisher.publish_batches(map(MessageRows.to_messages, spool))

    def release_after_timeout() -> None:
        if not has_ended.wait(PIPE_HOLD_SECONDS):
            release_spool()

    def iter_later_batches() -> Iterator[list[bytes]]:
        try:
            for batch in batches:
                with lock:
                    if not is_released.is_set():
                        _spool_batches([batch], spool)
                        continue
                timer.result()
                yield batch
        except BadFileError:
            release_spool()
            raise

    publisher.publish_batches([])  # connects, so that a failure is reported while the pipe is idle
    _spool_batches(islice(batches, 1), spool)
    with ThreadPoolExecutor(1) as pool:
        timer = pool.submit(release_after_timeout)
        try:
            publisher.publish_batches(iter_later_batches())
        finally:
            has_ended.set()
    timer.result()
    return not is_released.is_set()


def _spool_batches(batches: Batches, spool: Spool[MessageRows]) -> None:
    for batch in batches:
        spool.append(MessageRows.from_messages(batch))


def _read_messages(
    path: Path, options: FileOptions, model: Model, sent: Sent
) -> Iterator[list[bytes]]:
    for chunk in read_rows(path, options):
        batch, samples = [], model.read_samples(chunk.texts)
        sent.label_order.add_labels(samples.labels[samples.faults == 0])
        for index, fault in enumerate(samples.faults.tolist()):
            if fault == Fault.UNLABELLED:
                sent.unlabelled += 1
                continue
            batch.append(chunk.texts.message(index))
            if len(batch[-1]) > LARGEST_VALUE:
                raise BadFileError(f"{path}: {chunk.place(index)} is too large for Kafka")
            if fault:
                sent.faulty += 1
                sent.first_fault = sent.first_fault or chunk.describe(index, fault)
        yield batch
