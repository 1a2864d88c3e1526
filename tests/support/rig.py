"""A model under load, on servers that can be stopped and damaged."""

import os
import signal
import uuid
from contextlib import ExitStack, closing, suppress

from logitd.local.process import HOST, free_port
from logitd.local.servers import kafka_broker, redis_server
from logitd.store.connection import REDIS_ERRORS, key
from logitd_client.cluster import ensure_topics
from tests.support.deployment import Deployment
from tests.support.load import Load
from tests.support.proxy import Proxy
from tests.support.waiting import eventually


class Server(ExitStack):
    """Kafka or Redis, with the same port and data each time that it starts."""

    def __init__(self, run, folder, more=None):
        super().__init__()
        self.folder, self.port = folder, free_port()
        self.address = f"{HOST}:{self.port}"
        self._run, self.more = run, more or {}

    def start(self):
        self.process = self.enter_context(self._run(self.folder, self.port, self.more))
        return self

    def kill(self):
        os.kill(self.process.pid, signal.SIGKILL)
        self.close()


def broker(folder, more=None):
    return Server(kafka_broker, folder, {"log.cleaner.backoff.ms": 200} | (more or {}))


class Rig(Deployment):
    """Has a Redis of its own, which daemons reach through `proxy`."""

    def __init__(self, kafka, folder):
        self.store = Server(redis_server, folder / "redis").start()
        name = f"test-{uuid.uuid4().hex[:8]}"
        super().__init__(kafka, f"redis://{self.store.address}", name, folder)
        self.push(self.store)
        self.proxy = self.enter_context(closing(Proxy(self.store.port)))
        self.settings["redis"] = f"redis://{HOST}:{self.proxy.port}"

    def begin(self, daemons=1, **options):
        ensure_topics(self.connection, ["samples", "requests"])
        self.load = self.enter_context(closing(Load(self, **options)))
        for _ in range(daemons):
            self.start()
        self.recovered()
        return self

    def key(self, name):
        return key(self.model, name)

    def running(self):
        return [daemon for daemon in self.daemons if daemon.process.poll() is None]

    def leader(self):
        return eventually(lambda: [d for d in self.running() if d.metric("learner_active")])[0]

    def recovered(self):
        """Waits until every daemon is ready, and three more commits have been made."""
        for daemon in self.running():
            daemon.ready()
        seen = set()

        def has_committed():
            with suppress(*REDIS_ERRORS):
                seen.add(self.commits.tip().id)
            return len(seen - {""}) > 3

        eventually(has_committed)

    def complains_of(self, text):
        return eventually(lambda: any(text in d.get("/readyz")[1] for d in self.running()))
