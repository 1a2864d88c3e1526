"""The server: from requests to replies."""

import time
from contextlib import closing
from functools import cache, partial
from threading import Event
from typing import NamedTuple

import msgspec

from logitd.api.replica import Replica
from logitd.broker.reader import was_read_before
from logitd.broker.records import Message, Messages
from logitd.broker.requests import Requests
from logitd.service.answers import answer
from logitd.service.events import Answered, Report
from logitd.service.follower import Follower
from logitd.service.kernels import load_for_serving
from logitd.service.loop import Loop
from logitd.service.routes import Router
from logitd.settings import Settings
from logitd.wire.requests import read_cheap_request, read_request, refusal, refusal_for
from logitd_client.cluster import ensure_topics
from logitd_client.messages import Refusal, Request
from logitd_client.outbox import Outbox

DEFERRED_SLICE_SECONDS = 0.01


class RequestBatch(NamedTuple):
    """Parallel lists, with one item per request."""

    messages: list[Message]
    requests: list[Request | Refusal]
    timestamps_ms: list[int]


class Server(Loop):
    name = "server"

    def __init__(self, settings: Settings, stop: Event, report: Report, follower: Follower) -> None:
        super().__init__(settings, stop, report)
        self._follower = follower

    def work(self) -> None:
        ensure_topics(self.settings, ["requests", "predictions"])
        if not (replica := self._wait_for_model()):
            return
        load_for_serving(replica.model, self.settings)
        with closing(Requests(self.settings, from_now_on=self.settings.shadow)) as requests:
            router = Router(self.settings, requests.watch.partition_counts)
            while not self.stop.is_set():
                if runs := requests.poll():
                    self._reply(_defer_expensive(runs, requests), router, replica, requests.replies)
                if requests.deferred:
                    self._reply_to_deferred(requests, router, replica)
                if requests.replies.gone:
                    router.forget(requests.replies.gone.pop())
                self.pulse()
            requests.commit_offsets()

    def _wait_for_model(self) -> Replica | None:
        """Requests wait in their topic meanwhile, or go to another server."""
        least, existed = self.settings.min_samples, cache(partial(was_read_before, self.settings))
        while True:
            if not (replica := self._follower.replica):
                self.pulse("loading the model")
            elif not replica.header and existed():
                self.pulse("Redis has no version of the model, but Kafka has its offsets")
            elif replica.samples_learned < least:
                self.pulse(f"waiting for {least:,} samples")
            else:
                return replica
            if self.stop.wait(0.05):
                return None

    def _reply_to_deferred(self, requests: Requests, router: Router, replica: Replica) -> None:
        """Answer expensive requests for one time slice, which ends only between two of them."""
        deadline = time.monotonic() + DEFERRED_SLICE_SECONDS
        while requests.deferred and time.monotonic() < deadline:
            message, timestamp_ms, _ = requests.deferred.pop_next()
            request = read_request(message.value, time.time())
            batch = RequestBatch([message], [request], [timestamp_ms])
            self._reply(batch, router, replica, requests.replies)

    def _reply(self, batch: RequestBatch, router: Router, replica: Replica, out: Outbox) -> None:
        messages, requests, timestamps_ms = batch
        if not messages:
            return
        routes = router.routes(messages)
        for index, route in enumerate(routes):
            if fault := messages[index].fault:
                requests[index] = refusal_for(requests[index].id, fault)
            elif route.problem:
                requests[index] = refusal(requests[index].id, "bad_route", route.problem)
        with replica.held() as (model, version):
            replies, fields = answer(requests, model, version, self.settings)
        for reply, route in zip(replies, routes, strict=True):
            out.send(route.to, msgspec.json.encode(reply), route.key, route.headers)
        now = time.time()
        seconds = [now - stamp / 1000 for stamp in timestamps_ms]
        self.report(Answered(replies, seconds, fields))


def _defer_expensive(runs: list[Messages], requests: Requests) -> RequestBatch:
    """Return the cheap requests of `runs`, and append the others to `requests.deferred`."""
    batch, now = RequestBatch([], [], []), time.time()
    for run in runs:
        for message, timestamp_ms in zip(run.in_full(), run.timestamps.tolist(), strict=True):
            if (request := read_cheap_request(message.value, now)) is None:
                requests.deferred.append(run.partition, message, timestamp_ms)
            else:
                batch.messages.append(message)
                batch.requests.append(request)
                batch.timestamps_ms.append(timestamp_ms)
    return batch
