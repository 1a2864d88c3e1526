"""`versions`, `rollback`, `export`, `import` and `doctor`."""

import json
from contextlib import closing

import pytest

from logitd import Model
from logitd.store.connection import key
from tests.support.deployment import Deployment
from tests.support.load import Load
from tests.support.rig import Rig
from tests.support.samples import columns, make_samples, model_of, state_of
from tests.support.waiting import eventually

GOOD, LATER = make_samples(1000), make_samples(500, seed=1)
BAD = [sample | {"label": 1 - sample["label"]} for sample in make_samples(2000, seed=2)]


@pytest.fixture
def poisoned(deployment):
    """A live model that has learned good samples and then bad ones; and its last good version."""
    deployment.start().ready()
    deployment.produce("samples", GOOD)
    good = deployment.learned(1000).version
    deployment.produce("samples", BAD)
    deployment.learned(3000)
    return good


def assert_model_is(deployment, samples):
    eventually(lambda: deployment.progress().samples_learned == len(samples))
    head, expected = deployment.commits.head(), model_of(samples)
    assert state_of(deployment.stored_model()) == state_of(expected)
    client, (rows, _) = deployment.client(), columns(BAD[:50])
    eventually(lambda: client.predict({}).version >= head.version)
    assert client.predict_many(rows).probabilities == expected.predict_proba(rows).tolist()


def test_rollback_skips_bad_samples_and_so_does_later_recovery(deployment, poisoned):
    versions = deployment.json_of("versions", "--all")
    assert (versions[-1]["samples_learned"], versions[-1]["quality"]["samples"]) == (3000, 3000)
    assert deployment.command("rollback", poisoned, "--skip").returncode == 0
    rolled_back = deployment.commits.head()
    assert rolled_back.version > versions[-1]["version"]
    deployment.produce("samples", LATER)
    assert_model_is(deployment, GOOD + LATER)
    assert f"rolled back to {poisoned}, skipping" in deployment.command("versions").stdout
    [skipped] = deployment.json_of("status")["skipped"]
    assert (skipped["start"], skipped["end"]) == (1000, 3000)

    deployment.stop_daemons()
    deployment.redis.delete(key(deployment.model, f"rows:{rolled_back.id}"))
    damaged = deployment.commits.head().version
    daemon = deployment.start()
    eventually(lambda: deployment.commits.head().version > damaged)
    assert_model_is(deployment, GOOD + LATER)
    assert f"fell back to version {poisoned}" in daemon.log


def test_rollback_learns_again(deployment, poisoned):
    before = deployment.commits.head().version
    assert deployment.command("rollback", poisoned, "--relearn").returncode == 0
    eventually(lambda: deployment.daemons[0].metric("samples_learned_total") == 5000)
    assert deployment.commits.head().version > before
    assert_model_is(deployment, GOOD + BAD)


def test_rollback_wins_against_a_busy_learner(deployment):
    deployment.start().ready()
    with closing(Load(deployment)) as load:
        version = eventually(deployment.commits.head).version
        assert deployment.command("rollback", version, "--relearn").returncode == 0
        load.verify()
    assert any(version["note"] for version in deployment.json_of("versions"))


def test_export_and_import_move_a_model_with_its_offsets(deployment, servers, poisoned, tmp_path):
    file = tmp_path / "model.logitd"
    assert deployment.command("export", file, "--version", poisoned).returncode == 0
    assert state_of(Model.load(file)) == state_of(model_of(GOOD))
    for words, status in [(["export", file], 2), (["import", file], 1)]:
        refused = deployment.command(*words)
        assert (refused.returncode, "--force" in refused.stderr) == (status, True)
    assert deployment.progress().samples_learned == 3000

    with Deployment(*servers, f"{deployment.model}-copy", tmp_path) as copy:
        copy.command("import", file, check=True)
        copy.start(samples_topic=deployment.topic("samples"))
        assert_model_is(copy, GOOD + BAD)

    deployment.command("import", file, "--force", "--keep-offsets", check=True)
    deployment.produce("samples", LATER)
    assert_model_is(deployment, GOOD + LATER)


def test_a_trained_file_is_a_warm_start(deployment, tmp_path):
    rows, file = tmp_path / "rows.jsonl", tmp_path / "model.logitd"
    rows.write_text("\n".join(map(json.dumps, GOOD)))
    assert deployment.command("train", rows, "--save", file, connected=False).returncode == 0
    assert "--force" in deployment.command("train", rows, "--save", file, connected=False).stderr
    refused = deployment.command("import", file, horizon=0)
    assert (refused.returncode, "horizon is 0 but was 500" in refused.stderr) == (2, True)

    deployment.start().ready()
    deployment.command("import", file, check=True)
    deployment.produce("samples", LATER)
    assert_model_is(deployment, GOOD + LATER)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (["rollback", "1h"], 2, "--skip or --relearn"),
        (["rollback", "yesterday", "--skip"], 2, "neither a version nor an age"),
        (["rollback", "1h", "--skip"], 1, "no kept version"),
        (["export", "nothing.logitd"], 1, "no model"),
        (["import", __file__], 1, "not a whole saved model"),
        (["export", "\x1b[2J/model"], 2, r"\x1b[2J"),
    ],
)
def test_failures_name_their_cause(deployment, words, status, cause):
    done = deployment.command(*words)
    assert (done.returncode, done.stdout, cause in done.stderr) == (status, "", True)


def test_doctor_finds_what_puts_a_model_at_risk(servers, tmp_path):
    with Rig(servers[0], tmp_path) as rig:
        assert {finding["level"] for finding in rig.json_of("doctor")} == {"ok"}
        assert rig.redis.keys() == []

        rig.create_topic(rig.topic("samples"), **{"retention.ms": "3600000"})
        rig.create_topic(rig.topic("predictions"), **{"cleanup.policy": "compact"})
        risky = "appendonly", "no", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lru"
        rig.redis.config_set(*risky)
        done = rig.command("doctor", requests_topic="nowhere")
    assert done.returncode == 1
    for fix in [
        "replication factor of 3",
        "raise its retention.ms to 24 h",
        "create it, or correct its name",
        "set its cleanup.policy to delete",
        "appendonly yes",
        "maxmemory-policy noeviction",
        "raise maxmemory",
    ]:
        assert fix in done.stdout
