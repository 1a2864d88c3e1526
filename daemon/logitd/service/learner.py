"""The learner: from samples to commits.

Nothing counts until it is committed, so no sample counts twice. After a setback the learner goes
on with its draft, unless Redis has moved on: then it loads that, and reads on from its offsets.
"""

from contextlib import closing, suppress
from functools import cached_property
from threading import Event

import structlog

from logitd.api.draft import Draft
from logitd.broker.reader import TopicReplacedError, was_read_before
from logitd.errors import DamagedStateError, LostModelError
from logitd.service.events import Learning, Loaded, Report
from logitd.service.kernels import load_for_learning
from logitd.service.loop import Loop
from logitd.service.source_guard import SourceGuard, fetch_source
from logitd.service.term import Term, Windows
from logitd.settings import Settings
from logitd.store.lease import Lease
from logitd_client import DeliveryError, MissingTopicError
from logitd_client.cluster import ensure_topics

log = structlog.get_logger()

STANDBY_SECONDS = 0.1


class Learner(Loop):
    name = "learner"

    def __init__(self, settings: Settings, stop: Event, report: Report) -> None:
        super().__init__(settings, stop, report)
        self._draft: Draft | None = None
        self._windows = Windows.of(settings)
        self._source_guard = SourceGuard(settings)
        load_for_learning(settings)

    @cached_property
    def _lease(self) -> Lease:
        return Lease(self.redis, self.settings.model)

    def record_progress(self) -> None:
        super().record_progress()
        self._lease.record_progress()

    def work(self) -> None:
        lease = self._lease
        self._ensure_topics()
        try:
            if self._wait_for_lease():
                self._lead(self._draft or self._load())
        except (DeliveryError, TopicReplacedError):
            self._draft = None  # it counts rejections or samples that Kafka does not have
            raise
        finally:
            lease.release()

    def _lead(self, draft: Draft) -> None:
        self._source_guard.bind_progress(draft.progress, draft.head, fetch_source(self.settings))
        with closing(Term(draft, self._windows, self.settings, self.report)) as term:
            while not self.stop.is_set() and self._lease.hold():
                has_learned = term.learn_more()
                if term.commit_is_due(paused=not has_learned):
                    term.commit()
                if self.pulse(None if term.is_proven else self.problem):
                    self.report(term.standing())
                    term.audit()
            if self.stop.is_set() and term.has_news():
                term.commit()

    def _ensure_topics(self) -> None:
        settings = self.settings
        ensure_topics(settings, ["samples", "rejected"])
        if settings.events_topic:
            ensure_topics(settings, ["labels"], [settings.events_topic, *settings.served_topics])
        elif settings.label_window:
            ensure_topics(settings, ["labels", "requests", "predictions"], settings.served_topics)
        elif not self.has_been_ready:
            with suppress(MissingTopicError):  # labels can wait there until joining is switched on
                ensure_topics(settings, ["labels"])

    def _wait_for_lease(self) -> bool:
        source = None
        if not self._lease.hold():
            log.info("standing by: another learner has the lease")
        while True:
            is_ours = self._lease.hold()
            if self._draft and not self._draft.is_current():
                self._draft = None
            if is_ours:
                return True
            if not self._draft:
                source = source or fetch_source(self.settings)
                self._source_guard.check_header(self.commits.tip().header(), source)
            if self.pulse():
                self.report(Learning(lag=None))
            if self.stop.wait(STANDBY_SECONDS):
                return False

    def _load(self) -> Draft:
        try:
            draft = Draft(self.commits, self.settings.model_settings)
            if not draft.head and was_read_before(self.settings):
                raise DamagedStateError("Redis has no version of it, but Kafka has its offsets")
        except DamagedStateError as error:
            if self.has_been_ready or not self.settings.start_afresh:
                raise LostModelError(
                    f"the model {self.settings.model} is lost: {error}. Check --redis, restore it, "
                    "use `logitd import`, or learn it anew with `logitd run --start-afresh`."
                ) from None
            draft = Draft(self.commits, self.settings.model_settings, blank=True)
        log.info("learning", samples_learned=draft.progress.samples_learned)
        if draft.head:
            self.report(Loaded(self.name, draft.head))
        self._draft, self._windows = draft, Windows.of(self.settings)
        return draft
