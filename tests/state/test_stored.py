"""What a release has stored, later ones must open whole. Never write these files again."""

import json
import struct
from pathlib import Path

import msgspec
import pytest
from crc32c import crc32c

from logitd import Model
from logitd.api.draft import Draft
from logitd.errors import DamagedStateError
from logitd.state.file import read_file
from logitd.state.progress import Progress
from logitd.store.connection import key
from tests.support.deployment import Deployment
from tests.support.samples import columns
from tests.support.waiting import eventually

FOLDER = Path(__file__).parent / "format-1"
KNOWN = json.loads((FOLDER / "known.json").read_text())
ROWS, LABELS = columns(KNOWN["samples"])
EXPECTED = json.loads((FOLDER / "daemon/expected.json").read_text())


def assert_is_known(model, name):
    """It predicts as it did. So does an SGD rule after more samples, which takes all its state."""
    assert model.predict_proba(ROWS) == pytest.approx(KNOWN[name]["before"], abs=1e-5)
    if name != "auto":  # whose full table now keeps terms that format 1 would have evicted
        model.learn(ROWS, LABELS)
        assert model.predict_proba(ROWS) == pytest.approx(KNOWN[name]["after"], abs=1e-4)


def restore_redis(deployment, path, replacements=()):
    """Write the keys in `path`. Each pair of `replacements` is substituted in the headers."""

    def rewrite(sealed):
        payload = sealed[12:]
        for old, new in replacements:
            payload = payload.replace(old.encode(), new.encode())
        return sealed[:8] + struct.pack("<I", crc32c(payload, 1)) + payload

    stored, redis = msgspec.msgpack.decode(path.read_bytes()), deployment.redis
    for entry, fields in stored.pop("log"):
        fields = {n: rewrite(v) if n in ("header", b"header") else v for n, v in fields.items()}
        redis.xadd(key(deployment.model, "log"), fields, entry)
    stored["index"] = {name: rewrite(header) for name, header in stored["index"].items()}
    for name, fields in stored.items():
        redis.hset(key(deployment.model, name), mapping=fields)


@pytest.mark.parametrize("rule", ["auto", "decaying"])
def test_a_saved_model_opens(rule):
    assert_is_known(Model.load(FOLDER / f"{rule}.logitd"), rule)


def test_migrated_lanes_learn_on_as_those_of_format_1_did():
    """That takes all of their state. The combiner is now constrained, so the old one is used."""
    model, after = Model.load(FOLDER / "daemon/model.logitd"), EXPECTED["after"]
    model.learn(ROWS, LABELS)
    core = model.tables["core"].rows[0]
    core["combiner"]["served"], core["served_scales"] = [*after["coefficients"], 0], 1
    assert model.predict_proba(ROWS) == pytest.approx(after["probabilities"], abs=1e-4)


def test_what_redis_held_opens(deployment):
    restore_redis(deployment, FOLDER / "redis.msgpack")
    draft = Draft(deployment.commits, read_file(FOLDER / "auto.logitd").header.settings)
    assert draft.progress == msgspec.convert(KNOWN["progress"], Progress, str_keys=True)
    assert (draft.repair, draft.head.is_snapshot) == ("", False)
    assert_is_known(draft.model, "auto")


def test_a_daemon_continues_a_join_that_a_released_daemon_stored(servers, tmp_path):
    """Event 120 waits for its label, and the labels of the 79 events behind it are buffered."""
    directory, expected = FOLDER / "daemon", EXPECTED
    rows, probabilities = expected["rows"], pytest.approx(expected["probabilities"], abs=1e-6)
    assert Model.load(directory / "model.logitd").predict_proba(rows) == probabilities

    with Deployment(*servers, "format-1", tmp_path) as deployment:
        topic_ids, start = [], expected["first_timestamp"]
        for topic, cursor in read_file(directory / "model.logitd").header.progress.cursors.items():
            deployment.create_topic(topic, **{"retention.ms": -1})
            messages = enumerate(expected["topics"][topic])
            deployment.produce(topic, [(m, {"timestamp": start + 1000 * n}) for n, m in messages])
            [description] = deployment.admin.describe_topics([topic])
            topic_ids.append((cursor.topic_id, str(description["topic_id"])))
        restore_redis(deployment, directory / "redis.msgpack", topic_ids)

        deployment.start(**expected["settings"]).ready()
        client = deployment.client()
        assert client.predict_many(rows).probabilities == probabilities
        deployment.produce("labels", [expected["missing_label"]])
        deployment.produce("samples", KNOWN["samples"])
        head = deployment.learned(900 + len(KNOWN["samples"]))
        assert (head.progress.rejections, head.progress.gaps) == ({"malformed": 1}, [])
        assert head.progress.join.events == {"labelled": 200}
        assert head.settings.table_bits == 18
        eventually(lambda: client.predict({}).version >= head.version)
        served = client.predict_many(rows).probabilities
        assert served == deployment.stored_model().predict_proba(rows).tolist() != probabilities


def test_a_file_with_any_damage_is_refused(tmp_path):
    whole, path = (FOLDER / "decaying.logitd").read_bytes(), tmp_path / "damaged"
    for at in [*range(40), *range(40, len(whole), 97)]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DamagedStateError, match="not a whole saved model"):
                Model.load(path)
