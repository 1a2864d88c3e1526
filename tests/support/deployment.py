"""One model on real servers, driven from outside. Its Kafka client is not the one logitd uses."""

import json
import os
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing
from typing import get_args

import kafka
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from logitd.api.loading import restore
from logitd.state.progress import Progress
from logitd.store.commits import Commits
from logitd.store.connection import open_redis
from logitd.store.settings import StoreSettings
from logitd_client import Client
from logitd_client.cluster import open_admin
from logitd_client.connection import Connection, TopicKind
from tests.support.daemon import Daemon
from tests.support.waiting import eventually

LOGITD = [sys.executable, "-m", "logitd"]


def environment(settings):
    return os.environ | {f"LOGITD_{name.upper()}": str(value) for name, value in settings.items()}


class Deployment(ExitStack):
    def __init__(self, kafka, redis, model, folder):
        super().__init__()
        self.kafka, self.model, self.folder = kafka, model, folder
        self.connection = Connection(kafka=kafka, model=model)
        self.topic = self.connection.topic
        self.redis = self.enter_context(open_redis(StoreSettings(redis=redis)))
        self.commits = Commits(self.redis, model)
        self.admin = self.enter_context(closing(open_admin(self.connection)))
        self.daemons = []
        self.callback(self.stop_daemons)
        self.settings = {"kafka": kafka, "redis": redis, "model": model}

    def start(self, *flags, **settings):
        log = self.folder / f"daemon-{uuid.uuid4().hex[:8]}.log"
        daemon = Daemon([*LOGITD, "run", *flags], environment(self.settings | settings), log)
        self.daemons.append(daemon)
        return daemon

    def stop_daemons(self):
        for daemon in self.daemons:
            daemon.kill()

    def command(self, *arguments, check=False, input=None, connected=True, **settings):
        command, settings = [*LOGITD, *map(str, arguments)], self.settings | settings
        if connected:
            command += [f"--{name}={settings.pop(name)}" for name in ("kafka", "redis", "model")]
        options = {"env": environment(settings), "input": input, "check": check}
        return subprocess.run(command, capture_output=True, text=True, **options)

    def json_of(self, *arguments, **settings):
        return json.loads(self.command(*arguments, "--json", **settings).stdout)

    def client(self, **options):
        return self.enter_context(Client(self.kafka, self.model, **{"timeout": 120} | options))

    def create_topic(self, name, partitions=1, **configs):
        topic = {name: {"num_partitions": partitions, "configs": configs}}
        self.admin.create_topics(topic, wait_for_metadata=True)

    def producer(self, **config):
        safe = {"bootstrap.servers": self.kafka, "enable.idempotence": True}
        return Producer(safe | {"log_level": 2} | {"queue.buffering.max.messages": 0} | config)

    def produce(self, kind, values, config=None, **options):
        """To a kind of topic, or a named one. A value may be paired with options of its own."""
        producer, failures = self.producer(**config or {}), []

        def note(error, _):
            if error:
                failures.append(error)

        topic = self.topic(kind) if kind in get_args(TopicKind) else kind
        for item in values:
            value, more = item if isinstance(item, tuple) else (item, {})
            text = json.dumps(value) if isinstance(value, dict) else value
            producer.produce(topic, text, on_delivery=note, **options | more)
        assert producer.flush(120) == 0
        assert not failures

    def consume(self, topic, count):
        """The first `count` messages of a topic, once it has that many."""
        messages = []
        with closing(self.consumer(topic)) as consumer:

            def has_enough():
                messages.extend(consumer.consume(count - len(messages), 0.1))
                return len(messages) == count

            eventually(has_enough, interval=0)
        return messages

    def consumer(self, topic):
        self.admin.wait_for_topics([topic], 120_000)
        [described] = self.admin.describe_topics([topic])
        numbers = range(len(described["partitions"]))
        config = {"bootstrap.servers": self.kafka, "group.id": "tests", "fetch.wait.max.ms": 50}
        consumer = Consumer(config | {"enable.auto.commit": False, "fetch.queue.backoff.ms": 10})
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in numbers])
        return consumer

    def replies_to(self, ids):
        """By id, once each has one."""
        replies = {}
        with closing(self.consumer(self.topic("predictions"))) as consumer:

            def has_all():
                found = (json.loads(message.value()) for message in consumer.consume(1000, 0.1))
                replies.update((reply["id"], reply) for reply in found)
                return replies.keys() >= {*ids}

            eventually(has_all, interval=0)
        return replies

    def expire_samples(self, before):
        self.admin.delete_records({kafka.TopicPartition(self.topic("samples"), 0): before})

    def mirrored(self):
        group = self.connection.group("learner")
        return sum(place.offset for place in self.admin.list_group_offsets(group)[group].values())

    def progress(self):
        head = self.commits.head()
        return head.progress if head else Progress()

    def learned(self, count):
        """Waits for that many samples to be committed, and insists on no more."""
        eventually(lambda: self.progress().samples_learned >= count)
        assert self.progress().samples_learned == count
        return self.commits.head()

    def stored_model(self):
        return restore(self.commits, self.commits.head())
