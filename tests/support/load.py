"""A steady stream of samples and requests, and the account of what must come of it."""

import json
import threading
from contextlib import closing

from msgspec.json import decode, encode

from logitd import Model
from logitd.model.features.batches import Texts
from tests.support.samples import make_samples, state_of
from tests.support.waiting import eventually

OPENING = b'{"features":{'
POOL = [encode(sample).removeprefix(OPENING) for sample in make_samples(5000)]
TICK = 0.05


class Load:
    """Each tick has samples, one bad message and five requests. `limit` caps the samples."""

    def __init__(self, deployment, rate=10_000, limit=float("inf")):
        self.samples = self.bad = self.requests = 0
        self.rate, self.limit = rate, limit
        self.model = Model()  # learns the same samples, uninterrupted
        self._deployment = deployment
        self._failures = []
        self._producer = deployment.producer(
            **{"on_delivery": lambda error, _: self._failures.append(error)},
            **{"delivery.report.only.error": True, "reconnect.backoff.max.ms": 500},
        )
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()

    def verify(self, more_samples=0):
        """Ends the load. Nothing may be lost or repeated, and every request needs a prediction."""
        self.close()
        assert (self._producer.flush(300), self._failures) == (0, [])
        deployment = self._deployment

        def total():
            progress = deployment.progress()
            return progress.samples_learned + sum(progress.rejections.values())

        eventually(lambda: total() >= self.samples + more_samples + self.bad, timeout=300)
        progress = deployment.progress()
        assert progress.samples_learned == self.samples + more_samples
        assert (progress.rejections, progress.gaps) == ({"malformed": self.bad}, [])
        if not more_samples:
            assert state_of(deployment.stored_model()) == state_of(self.model)
        self._find_all("rejected", self.bad, lambda value: int(value.removeprefix(b"bad ")))
        self._find_all("predictions", self.requests, _answered)

    def _find_all(self, kind, count, number_in):
        missing = set(range(count))
        with closing(self._deployment.consumer(self._deployment.topic(kind))) as consumer:

            def found_all():
                messages = consumer.consume(10_000, 0.1)
                missing.difference_update(number_in(m.value()) for m in messages if not m.error())
                return not missing

            eventually(found_all, interval=0)

    def _run(self):
        samples, requests = map(self._deployment.topic, ("samples", "requests"))
        while not self._stop.wait(TICK):
            numbers = range(self.samples, min(self.samples + int(self.rate * TICK), self.limit))
            batch = [
                b'%s"id":"%x",%s' % (OPENING, n % 200_000, POOL[n % len(POOL)]) for n in numbers
            ]
            for message in (*batch, b"bad %d" % self.bad):
                self._producer.produce(samples, message, partition=0)
            for number in range(self.requests, self.requests + 5):
                request = json.dumps({"id": number, "features": {"x": 1}})
                self._producer.produce(requests, request, str(number))
            self._producer.poll(0)
            self.model.rule.learn(self.model.read_samples(Texts.of(batch)))
            self.samples, self.bad, self.requests = numbers.stop, self.bad + 1, self.requests + 5


def _answered(value):
    reply = decode(value)
    return reply["id"] if "probability" in reply else None
