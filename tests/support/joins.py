"""A learner in this process, that joins a topic of flat events with its labels."""

import threading
import time
from contextlib import contextmanager

from logitd.service.learner import Learner
from logitd.settings import Settings
from logitd.state.joining import Joining
from tests.support.waiting import eventually

LAST_WEEK = int(time.time()) - 7 * 86400
FOREVER = 4_000_000_000


def at(seconds, message, partition=0):
    """A message with that many seconds from a time last week as its timestamp."""
    stamp = seconds if seconds == FOREVER else LAST_WEEK + seconds
    return message, {"timestamp": int(1000 * stamp), "partition": partition}


def event(number, **features):
    return {"id": number, "x": 1} | features


def label(number, value=1):
    return {"id": number, "label": value}


class Join:
    def __init__(self, deployment, event_partitions=1, label_partitions=1, **settings):
        self.deployment, self.topic = deployment, f"events-{deployment.model}"
        forgiving = {"retention.ms": -1, "message.timestamp.after.max.ms": 2**62}
        deployment.create_topic(self.topic, event_partitions, **forgiving)
        deployment.create_topic(deployment.topic("labels"), label_partitions, **forgiving)
        own = {"events_topic": self.topic, "features_field": ".", "label_window": "10m"}
        self.settings = deployment.settings | own | settings

    def events(self, messages):
        self.deployment.produce(self.topic, messages)

    def labels(self, messages):
        self.deployment.produce("labels", messages)

    @contextmanager
    def running(self, **changes):
        stop = threading.Event()
        learner = Learner(Settings(**self.settings | changes), stop, lambda _: None)
        thread = threading.Thread(target=learner.run)
        thread.start()
        try:
            eventually(lambda: learner.has_been_ready or not thread.is_alive())
            yield
        finally:
            stop.set()
            thread.join()

    def state(self):
        return self.deployment.progress().join or Joining()

    def decided(self, events, labels=0):
        """The outcomes, once that many events and labels have one."""
        eventually(lambda: sum(self.state().events.values()) >= events)
        eventually(lambda: sum(self.state().labels.values()) >= labels)
        return self.state().events, self.state().labels
