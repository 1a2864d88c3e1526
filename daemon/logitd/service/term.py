"""One unbroken spell as the active learner: its samples, and when and how it commits them."""

import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import NamedTuple, Self

import structlog

from logitd.api.draft import Draft
from logitd.broker.reader import Reader
from logitd.broker.records import Messages
from logitd.model.duplicates import DuplicateFilter
from logitd.model.features.batches import Samples
from logitd.model.quality import Window
from logitd.model.rules.rule import Steps
from logitd.service.events import Committed, Learning, Report
from logitd.service.intake import Intake
from logitd.service.join.joiner import Joiner
from logitd.settings import Settings
from logitd.store.history import prune
from logitd_client.messages import PASS_HEADER

log = structlog.get_logger()

# Commits come as often as they can while taking a fortieth of the time, within these seconds.
SOONEST_COMMIT, LATEST_COMMIT, TIME_PER_COMMIT_TIME = 0.1, 1.25, 40
MAX_BACKLOG_COMMIT_SECONDS = 5
PAUSE_SECONDS = 0.03  # with no samples, after which there is no reason to put a commit off
IDLE_SECONDS = 0.5
AUDIT_SECONDS, MIRROR_SECONDS = 1, 600
MOST_WAITING, MOST_FEATURES = 12, 4_000_000  # runs of samples, and features in them


class Windows(NamedTuple):
    learned: Window
    served: Window

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(*(Window(settings.window, settings.threshold) for _ in cls._fields))


class Term:
    """The calling thread reads and parses, while one other learns, in the same order."""

    def __init__(self, draft: Draft, windows: Windows, settings: Settings, report: Report) -> None:
        self._draft = draft
        self._settings = settings
        self._report = report
        self._windows = windows
        self._duplicates = DuplicateFilter(draft.model.tables)
        self._waiting: deque[tuple[Samples, Future[Steps]]] = deque()
        self._soonest_commit = self._latest_commit = self._next_audit = self._next_mirror = 0.0
        self.is_proven = False  # by a commit, or by there being nothing to commit
        with ExitStack() as stack:
            self._intake = stack.enter_context(Intake(settings, draft.progress))
            reader = Reader(settings, settings.topic("samples"), draft.progress, draft.is_as_loaded)
            self._samples = stack.enter_context(closing(reader))
            self._readers, self._joiner = [reader], None
            if settings.label_window:
                self._joiner = stack.enter_context(
                    Joiner(draft, self._intake, windows.served, settings)
                )
                self._readers += self._joiner.readers
            draft.is_as_loaded = False
            self._teacher = stack.enter_context(ThreadPoolExecutor(1))
            stack.callback(self._settle)
            self.close = stack.pop_all().close

    def learn_more(self) -> bool:
        """Waits a little for samples; False if there were none."""
        is_joining = bool(self._joiner and self._joiner.is_busy)
        patience = 0 if is_joining else PAUSE_SECONDS if self.has_news() else IDLE_SECONDS
        runs = self._samples.poll(patience)
        for messages in runs:
            self._learn(messages)
        if self._joiner and (joined := self._joiner.turn()):
            self._hand_over(joined)
        return bool(runs or (self._joiner and self._joiner.is_busy))

    def standing(self) -> Learning:
        return Learning(self._samples.lag(), self._joiner.backlog() if self._joiner else None)

    def has_news(self) -> bool:
        head, progress = self._draft.head, self._draft.progress
        if head:
            return bool(self._draft.repair) or progress != head.progress
        has_joined = progress.join and (progress.join.events or progress.join.labels)
        return bool(
            self._draft.repair or progress.samples_learned or progress.rejections or has_joined
        )

    def commit_is_due(self, paused: bool) -> bool:
        due = self._soonest_commit if paused else self._latest_commit
        if time.monotonic() < due:
            return False
        self.is_proven |= paused and not self.has_news() and not self._samples.lag()
        return self.has_news()

    def commit(self) -> None:
        # 1. Every sample up to the offsets is in the weights, or Kafka holds its rejection.
        for reader in self._readers:
            reader.watch.confirm()
        self._settle()
        # 2. Weights, counts and offsets become the head together, or not at all.
        started = time.monotonic()
        parent = self._draft.head
        head = self._draft.commit(*(window.quality() for window in self._windows))
        seconds = time.monotonic() - started
        # 3. Only now may anyone else hear of them.
        self._mirror()
        totals = self._windows.learned.take_totals()
        committed = Committed.between(parent, head, totals, seconds)
        self._report(committed)
        if totals.drifts:
            log.warning("drift: the loss has risen", samples_learned=head.progress.samples_learned)
        if head.note:
            log.warning("committed the whole model", why=head.note)
        if head.is_snapshot:
            prune(self._draft.commits, self._settings)
        self.is_proven = True

        # While the backlog is larger than a whole commit, more commits would only prolong it.
        has_backlog = self._samples.lag() > committed.learned
        max_interval = MAX_BACKLOG_COMMIT_SECONDS if has_backlog else LATEST_COMMIT
        interval = min(max(TIME_PER_COMMIT_TIME * seconds, SOONEST_COMMIT), max_interval)
        self._soonest_commit, self._latest_commit = started + SOONEST_COMMIT, started + interval

    def audit(self) -> None:
        """Checks on Redis, and renews the offsets in Kafka, which it would forget within days."""
        if (now := time.monotonic()) > self._next_audit:
            self._draft.audit()
            self._next_audit = now + AUDIT_SECONDS
        if self._draft.head and now > self._next_mirror and not self.has_news():
            self._mirror()
            self._next_mirror = now + MIRROR_SECONDS

    def _learn(self, messages: Messages) -> None:
        samples, ids, _ = self._intake.read(messages, self._draft.model.samples_spec)
        duplicate_count = 0
        if ids.any():
            duplicate_count = self._duplicates.drop_duplicates(
                messages.texts, ids, messages.hash_header(PASS_HEADER), samples.weights
            )
        self._hand_over(samples)
        rejected = self._intake.reject(self._samples.name, messages, samples.faults)
        self._draft.progress.samples_learned += len(samples.faults) - rejected - duplicate_count
        self._draft.progress.samples_duplicate += duplicate_count
        self._samples.advance(messages)

    def _hand_over(self, samples: Samples) -> None:
        waiting = self._waiting
        waiting.append((samples, self._teacher.submit(self._draft.model.rule.learn, samples)))
        while (
            len(waiting) > MOST_WAITING
            or sum(batch.bounds[-1] - batch.bounds[0] for batch, _ in waiting) > MOST_FEATURES
            or (waiting and waiting[0][1].done())
        ):
            self._evaluate_oldest_batch()

    def _evaluate_oldest_batch(self) -> None:
        """Blocks until it is learned. The learning thread is the slower one, so it only learns."""
        samples, future = self._waiting.popleft()
        self._windows.learned.add(samples, future.result())

    def _settle(self) -> None:
        while self._waiting:
            self._evaluate_oldest_batch()
        self._intake.flush()

    def _mirror(self) -> None:
        for reader in self._readers:
            reader.mirror()
