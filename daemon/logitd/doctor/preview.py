"""Reads the latest messages as the daemon would, and says what comes of them."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress

import numpy as np
from kafka.errors import KafkaError

from logitd.broker.reader import Reader
from logitd.broker.records import Messages
from logitd.doctor.census import Census
from logitd.doctor.finding import Finding
from logitd.doctor.kafka_checks import needs_of
from logitd.model.features.batches import Samples, Texts
from logitd.model.features.faults import Fault
from logitd.model.features.reader import read_messages
from logitd.model.features.spec import Spec
from logitd.model.fields import LABEL
from logitd.service.decoding import Decoding
from logitd.settings import Settings
from logitd.state.progress import Progress
from logitd.wire.files.forms import features_in
from logitd.wire.requests import read_request
from logitd_client.messages import Request

MESSAGES, SECONDS = 500, 5
FIXES = {
    Fault.MALFORMED: "for Avro, Protobuf or JSON Schema, set registry",
    Fault.BAD_FEATURES: 'set features_field; "." is the whole event',
    Fault.UNLABELLED: "set label_field, or for the labels topic labels_label_field",
    Fault.BAD_LABEL: "set positive_labels and negative_labels",
    Fault.BAD_ID: "set id_field, or for the labels topic labels_id_field",
    Fault.BAD_TIME: "correct time_field, or for the labels topic labels_time_field",
}


def preview(settings: Settings) -> Iterator[Finding]:
    specs = {
        "samples": Spec.for_samples(settings),
        "labels": Spec.for_labels(settings, settings.label_facts()),
        "events": Spec.for_events(settings),
    }
    learned, asked = Census(settings), Census(settings)
    with closing(Decoding(settings)) as decoding:
        try:
            if settings.role != "serve" and (kinds := decoding.kinds()):
                yield Finding("ok", f"the schema registry answers, and has {', '.join(kinds)}")
            for topic, kind in dict.fromkeys(need[:2] for need in needs_of(settings)):
                if topic == settings.topic("requests"):
                    census = learned if kind == "events" else asked
                    _count_requests(_latest(settings, topic), settings, census)
                elif kind in specs:
                    census = Census(settings) if kind == "labels" else learned
                    runs = _latest(settings, topic)
                    yield from _report(
                        topic, _read(runs, decoding, specs[kind], census), specs[kind]
                    )
        except ConnectionError as error:
            yield Finding("error", str(error), "check the registry_* settings")
    yield from learned.findings()
    yield from asked.unknown_to(learned)


def _latest(settings: Settings, topic: str) -> list[Messages]:
    """None from a topic that cannot be read, which another check reports."""
    runs, deadline = [], time.monotonic() + SECONDS
    with (
        suppress(ConnectionError, KafkaError),
        closing(Reader(settings, topic, Progress())) as reader,
    ):
        reader.cursor.is_learned = False
        reader.skip_to_last(MESSAGES)
        while reader.lag() and time.monotonic() < deadline:
            for messages in reader.poll(0.1):
                reader.advance(messages)
                runs.append(messages)
            if sum(len(messages.offsets) for messages in runs) >= MESSAGES:
                break
    return runs


def _read(
    runs: list[Messages], decoding: Decoding, spec: Spec, census: Census
) -> Iterator[tuple[Messages, Samples]]:
    for messages in runs:
        texts, (samples, _, _) = decoding.read(messages, spec)
        census.add([features_in(text, census.settings) for text in texts.messages()], samples)
        yield messages, samples


def _count_requests(runs: list[Messages], settings: Settings, census: Census) -> None:
    texts = (text for messages in runs for text in messages.texts.messages())
    requests = (read_request(text, now=0) for text in texts)
    rows = [bytes((r.instances or [r.features])[0]) for r in requests if isinstance(r, Request)]
    census.add(rows, read_messages(Texts.of(rows), Spec.for_features(settings)).samples)


def _report(topic: str, runs: Iterator[tuple[Messages, Samples]], spec: Spec) -> Iterator[Finding]:
    sound = positives = 0
    places: dict[Fault, list[str]] = {}
    for messages, samples in runs:
        sound += int(np.count_nonzero(samples.faults == 0))
        positives += int(samples.labels.sum())
        for index in np.flatnonzero(samples.faults):
            place = f"offset {messages.offsets[index]} of partition {messages.partitions[index]}"
            places.setdefault(Fault(samples.faults[index]), []).append(place)
    total = sound + sum(map(len, places.values()))
    if sound:
        share = f"; {positives / sound:.1%} are positive" if spec.needs & LABEL else ""
        yield Finding("ok", f"{sound} of the last {total} messages in {topic} can be used{share}")
    for fault, found in places.items():
        text = f"{len(found)} of the last {total} in {topic} are rejected, as at {found[-1]}"
        fix = FIXES.get(fault, "mend their producer")
        yield Finding("warning" if sound else "error", f"{text}: {fault.explanation}", fix)
