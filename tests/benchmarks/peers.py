"""The peers' loops, each run as `python -m tests.benchmarks.peers NAME ARGUMENTS`."""

import sys
import time

import msgspec
import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition

from tests.benchmarks.bench import peak_megabytes
from tests.benchmarks.shapes import as_river, as_vw, click

VW_FLAGS = "--quiet -b 18 --loss_function logistic --link logistic"


def consumer_of(kafka, topic):
    config = {"bootstrap.servers": kafka, "group.id": "peer", "fetch.queue.backoff.ms": 10}
    consumer = Consumer(config | {"socket.nagle.disable": True})
    partitions = consumer.list_topics(topic).topics[topic].partitions
    consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
    return consumer


def producer_of(kafka, linger_ms):
    config = {"bootstrap.servers": kafka, "linger.ms": linger_ms, "socket.nagle.disable": True}
    return Producer(config | {"queue.buffering.max.messages": 0})


def measure(kafka, topic, count, work):
    """Feeds messages to `work`, timed from the first; prints the figures of a `Speed`."""
    consumer, done = consumer_of(kafka, topic), 1
    work([consumer.poll(60)])
    started, cpu = time.perf_counter(), time.process_time()
    while done < int(count):
        messages = consumer.consume(min(500, int(count) - done), 1)
        work(messages)
        done += len(messages)
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(done / seconds, cpu / done * 1e6, peak_megabytes(psutil.Process()), flush=True)


def river(kafka, topic, count):
    """Without a scaler, which River needs to predict well but which would halve its speed."""
    from river.linear_model import LogisticRegression

    model = LogisticRegression()

    def learn(messages):
        for message in messages:
            sample = msgspec.json.decode(message.value())
            model.learn_one(as_river(sample["features"]), sample["label"])

    measure(kafka, topic, count, learn)


def plain_poll(kafka, topic, count):
    """kafka-python's `poll()`, with nothing done to what it returns."""
    from kafka import KafkaConsumer

    options = {
        "auto_offset_reset": "earliest",
        "max_poll_records": 10_000,
        "metrics_enabled": False,
    }
    consumer, done = KafkaConsumer(topic, bootstrap_servers=kafka, **options), 0
    consumer.poll(60_000, max_records=1)
    started, cpu = time.perf_counter(), time.process_time()
    while done < int(count) - 1:
        done += sum(map(len, consumer.poll(1000).values()))
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(done / seconds, cpu / done * 1e6, peak_megabytes(psutil.Process()), flush=True)


def vw_server(kafka, requests, predictions, count):
    from vowpalwabbit import Workspace

    model, producer = Workspace(VW_FLAGS), producer_of(kafka, linger_ms=5)
    for features, label in click(100_000):
        model.learn(as_vw(features, label))

    def answer(messages):
        for message in messages:
            request = msgspec.json.decode(message.value())
            reply = {"id": request["id"], "model": "peer", "version": 1}
            if "features" in request:
                p = model.predict(as_vw(request["features"]))
                reply |= {"probability": p, "label": int(p > 0.5)}
            else:
                ps = [model.predict(as_vw(features)) for features in request["instances"]]
                reply |= {"probabilities": ps, "labels": [int(p > 0.5) for p in ps]}
            producer.produce(predictions, msgspec.json.encode(reply), message.key())
        producer.poll(0)

    measure(kafka, requests, count, answer)
    producer.flush()


def echo(kafka, requests, predictions):
    consumer, producer = consumer_of(kafka, requests), producer_of(kafka, linger_ms=0)
    while True:
        message = consumer.poll()
        producer.produce(predictions, message.value(), message.key())
        producer.poll(0)


def plain_echo(kafka, requests, predictions):
    """The same on kafka-python as it comes."""
    from kafka import KafkaConsumer, KafkaProducer

    options = {"bootstrap_servers": kafka, "metrics_enabled": False}
    producer = KafkaProducer(enable_idempotence=False, **options)
    for message in KafkaConsumer(requests, auto_offset_reset="earliest", **options):
        producer.send(predictions, message.value, message.key)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
