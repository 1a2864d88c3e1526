"""A steady stream of requests to several servers, with the time and content of each reply."""

import json
import threading
import time
from contextlib import closing

from tests.support.samples import make_samples
from tests.support.waiting import eventually

SAMPLES = make_samples(5000)
ROWS = [json.dumps(sample["features"]) for sample in SAMPLES[:50]]
STEP = 500


class Asking:
    """Also sends samples, so that the model keeps changing."""

    def __init__(self, deployment, count, rate):
        self.sent_at, self.waits, self.probabilities = [], {}, {}
        self._deployment, self._count, self._rate = deployment, count, rate
        self._threads = [
            threading.Thread(target=t, daemon=True) for t in (self._send, self._receive)
        ]
        for thread in self._threads:
            thread.start()

    def finish(self):
        eventually(lambda: len(self.waits) == self._count, 300)
        for thread in self._threads:
            thread.join()

    def _send(self):
        producer, topic = self._deployment.producer(), self._deployment.topic
        for start in range(0, self._count, STEP):
            self.sent_at.append(time.monotonic())
            for n in range(start, start + STEP):
                producer.produce(
                    topic("requests"), f'{{"id":{n},"features":{ROWS[n % 50]}}}', str(n)
                )
            producer.produce(topic("samples"), json.dumps(SAMPLES[start // STEP % len(SAMPLES)]))
            producer.poll(0)
            time.sleep(max(self.sent_at[0] + (start + STEP) / self._rate - time.monotonic(), 0))
        producer.flush()

    def _receive(self):
        with closing(self._deployment.consumer(self._deployment.topic("predictions"))) as consumer:
            while len(self.waits) < self._count:
                for reply in (json.loads(m.value()) for m in consumer.consume(5000, 0.05)):
                    n = reply["id"]
                    self.waits.setdefault(n, time.monotonic() - self.sent_at[n // STEP])
                    same = self.probabilities.setdefault((reply["version"], n % 50), set())
                    same.add(reply["probability"])


def start_servers(deployment, count):
    """Waits until each has a share of the partitions."""
    servers = [deployment.start("--role", "serve") for _ in range(count)]
    for server in servers:
        server.ready()
    eventually(lambda: members(deployment) == count)
    return servers


def members(deployment):
    name = deployment.connection.group("servers")
    group = deployment.admin.describe_groups([name])[name]
    return len(group["members"]) if group["group_state"] == "Stable" else 0
