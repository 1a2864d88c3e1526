"""Learning from a team's own events, and seeing what the model makes of them."""

import json
import random
from contextlib import ExitStack

import pytest

from logitd import Model
from tests.support.deployment import Deployment
from tests.support.formats import avro, json_schema, protobuf, record
from tests.support.registry import Registry
from tests.support.samples import columns, make_samples, model_of, state_of
from tests.support.waiting import eventually

FLAT = {"features_field": ".", "label_field": "clicked"}
AVRO = {"x": "double", "city": "string", "member": "boolean", "user": "string"}
PROTO = "double x = 1; string city = 2; bool member = 3; string user = 4; bool clicked = 5;"


def flat(sample):
    return sample["features"] | {"clicked": bool(sample["label"])}


def test_every_format_gives_the_same_predictions(servers, deployment, tmp_path):
    samples = make_samples(3000)
    rows, events = columns(samples)[0][:100], [*map(flat, samples)]
    with Registry() as registry, ExitStack() as stack:
        writers = {
            "flat": json.dumps,
            "framed": json_schema(registry.url),
            "avro": avro(registry.url, record("Event", **AVRO, clicked="boolean")),
            "proto": protobuf(registry.url, tmp_path, {"e.proto": f"message E {{ {PROTO} }}"}, "E"),
        }
        for name, write in writers.items():
            other = stack.enter_context(Deployment(*servers, deployment.model + name, tmp_path))
            other.create_topic(topic := f"events-{other.model}")
            other.produce(topic, map(write, events))
            daemon = other.start(samples_topic=topic, registry=registry.url, **FLAT)
            version = other.learned(len(samples)).version
            eventually(lambda: daemon.ready().metric("model_version") == version)  # noqa: B023
            served = other.client().predict_many(events[:100]).probabilities
            assert served == model_of(samples).predict_proba(rows).tolist(), name
            daemon.kill()


def test_a_new_schema_waits_out_a_registry_outage(deployment):
    samples = make_samples(2000)
    for sample in samples[1000:]:
        del sample["features"]["city"]
        sample["features"]["added"] = len(sample["features"]["user"])
    deployment.create_topic(deployment.topic("samples"))
    with Registry() as registry:
        evolved = {name: kind for name, kind in AVRO.items() if name != "city"}
        old = avro(registry.url, record("Event", **AVRO, clicked="boolean"))
        new = avro(registry.url, record("Event", **evolved, added="int", clicked="boolean"))
        daemon = deployment.start("--role", "learn", registry=registry.url, **FLAT)
        deployment.produce("samples", (old(flat(sample)) for sample in samples[:500]))
        deployment.learned(500)
        later = [*map(old, map(flat, samples[500:1000])), *map(new, map(flat, samples[1000:]))]
        registry.failure = 503, {}
        deployment.produce("samples", [*later, b"\0\0\0\0\x63", later[0][:-3]])
        eventually(lambda: "schema registry" in daemon.get("/readyz")[1])
        registry.failure = None
        eventually(lambda: sum(deployment.progress().rejections.values()) == 2)
    assert deployment.learned(2000).progress.rejections == {"unknown_schema": 1, "undecodable": 1}
    assert state_of(deployment.stored_model()) == state_of(model_of(samples))


def test_servers_and_exports_treat_fields_as_the_learner_did(deployment, tmp_path):
    draw = random.Random(0)
    rows = [
        {"zip": draw.choice([1, 2, 3]), "note": draw.choice(["Buy now", "hi"])} for _ in range(2000)
    ]
    events = [row | {"clicked": row["zip"] == 2} for row in rows]
    (tmp_path / "events.csv").write_text(
        "clicked,zip,note\n" + "".join(f"{e['clicked']},{e['zip']},{e['note']}\n" for e in events)
    )
    (tmp_path / "events.jsonl").write_text(
        "\n".join(json.dumps(event | {"zip": float(event["zip"])}) for event in events)
    )
    settings = FLAT | {"category_fields": "zip", "text_fields": "note"}
    deployment.start("--role", "learn", **settings)
    server = deployment.start("--role", "serve").ready()
    deployment.command("send", tmp_path / "events.csv", check=True, **settings)
    version = deployment.learned(2000).version
    eventually(lambda: server.metric("model_version") == version)

    asked = {"zip": "2", "note": "BUY", "clicked": False, "colour": "red"}
    reply = deployment.client().predict(asked, explain=True)
    assert (reply.label, reply.explanation.contributions[0].field) == (1, "zip")
    eventually(lambda: server.metric("unknown_field_ratio") == pytest.approx(1 / 3))
    deployment.command("export", tmp_path / "exported", check=True)
    train = "train", tmp_path / "events.jsonl", "--save", tmp_path / "trained"
    assert "zip = 2" in deployment.command(*train, connected=False, check=True, **settings).stdout
    for name in ("exported", "trained"):
        assert Model.load(tmp_path / name).predict_proba([asked]) == [reply.probability]
    printed = deployment.command("predict", "--file", tmp_path / "events.jsonl", **settings).stdout
    assert [json.loads(line)["label"] for line in printed.splitlines()] == [
        e["clicked"] for e in events
    ]


def test_drift_is_counted_and_logged(deployment):
    daemon, samples = deployment.start("--role", "learn").ready(), make_samples(40_000)
    deployment.produce("samples", samples[:37_000])
    eventually(lambda: daemon.metric("samples_learned_total") == 37_000)
    assert (daemon.metric("drifts_total"), "drift" in daemon.log) == (0, False)
    deployment.produce("samples", [s | {"label": 1 - s["label"]} for s in samples[37_000:]])
    eventually(lambda: daemon.metric("drifts_total") == 1 and "drift" in daemon.log)


def test_doctor_previews_events_and_checks_retention(deployment):
    draw, topic = random.Random(0), f"events-{deployment.model}"
    deployment.create_topic(topic, 2, **{"retention.ms": 3_600_000})
    deployment.create_topic(deployment.topic("requests"))
    deployment.create_topic(deployment.topic("labels"))
    events = [
        {"id": n, "price": f"{draw.random():.3f}", "title": f"one of many things {n}", "age": n % 9}
        for n in range(1000)
    ]
    deployment.produce(topic, [*events, {"age": 1}])
    deployment.produce("labels", [{"id": 1, "label": "yes"}])
    deployment.produce("requests", [{"features": {"age": "7"}}])
    settings = {
        "events_topic": topic,
        "label_window": "2h",
        "features_field": ".",
        "category_fields": "zip",
    }
    found = [
        f"{f['level']} {f['text']} -> {f['fix']}" for f in deployment.json_of("doctor", **settings)
    ]
    for expected in [
        ("error", "keeps messages for 1 h", "14400000"),
        ("ok", "age: number, in 100% of them; different values: 9"),
        ("warning", "1 of the last", "the id is absent", "id_field"),
        ("error", "1 of the last 1", "positive_labels"),
        ("warning", "price", "number_fields"),
        ("warning", "title", "text_fields"),
        ("warning", "no message has the field zip"),
        ("warning", "requests have the category age"),
    ]:
        assert any(all(part in line for part in expected) for line in found), (expected, found)
