import json
import subprocess

import pytest

from logitd.local.process import free_port
from tests.support.deployment import LOGITD
from tests.support.samples import columns, make_samples, model_of
from tests.support.waiting import eventually

SAMPLES = make_samples(300)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "samples.jsonl"
    path.write_text("".join(json.dumps(sample) + "\n" for sample in SAMPLES))
    return path


def test_send_predict_and_status(deployment, file):
    assert json.loads(deployment.command("status", "--json").stdout)["version"] == 0
    assert "sent 600 samples" in deployment.command("send", file, "--passes", 2).stdout
    daemon = deployment.start().ready()
    version = deployment.learned(600).version
    eventually(lambda: daemon.metric("model_version") == version)

    rows, _ = columns(SAMPLES)
    expected = model_of(SAMPLES * 2).predict_proba(rows).tolist()
    reply = json.loads(deployment.command("predict", json.dumps(rows[0])).stdout)
    assert (reply["probability"], reply["version"]) == (expected[0], version)
    lines = deployment.command("predict", "--file", "-", input=file.read_text()).stdout.splitlines()
    assert [json.loads(line)["probability"] for line in lines] == expected
    refused = deployment.command("predict", '{"a": 1e999}')
    assert (refused.returncode, json.loads(refused.stdout)["error"]["code"]) == (1, "not_finite")

    daemon.stop()
    status = json.loads(deployment.command("status", "--json").stdout)
    assert (
        status.items()
        >= {
            "model": deployment.model,
            "version": version,
            "samples_learned": 600,
            "samples_rejected": 0,
            "offsets": {deployment.topic("samples"): {"0": 600}},
        }.items()
    )
    assert ["samples_learned", "600"] in map(
        str.split, deployment.command("status").stdout.splitlines()
    )


def test_shuffle_sends_each_row_once_a_pass(deployment, file):
    assert deployment.command("send", file, "--passes", 2, "--shuffle").returncode == 0
    sent = [json.loads(m.value()) for m in deployment.consume(deployment.topic("samples"), 600)]
    assert SAMPLES != sent[:300] != sent[300:]
    assert sorted(sent[:300], key=str) == sorted(sent[300:], key=str) == sorted(SAMPLES, key=str)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["predict"], 2, "either the features"),
        (["predict", "{age: 3}"], 2, "not JSON"),
        (["send", "missing.jsonl"], 2, "does not exist"),
        (["run", "--role", "both"], 2, "--role"),
        (["status", "--redis", "localhost"], 2, "must be a URL"),
        (["status", "--redis", "redis://:secret@127.0.0.1:PORT"], 1, "cannot use Redis"),
        (["status", "--redis", "redis://secret:12/34@127.0.0.1:PORT"], 2, "percent-encoded"),
        (["status", "--redis", "redis://:secret@127.0.0.1:PORT?tls=1"], 2, "options"),
        (["predict", "{}", "--kafka", "127.0.0.1:PORT"], 1, "cannot reach Kafka"),
    ],
)
def test_failures_name_their_cause(arguments, status, cause):
    arguments = [argument.replace("PORT", str(free_port())) for argument in arguments]
    done = subprocess.run([*LOGITD, *arguments], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert "secret" not in done.stderr
