"""`make deploy-check`: the image and the Compose file, under a Docker engine."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from logitd_client import Client
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[2]
COMPOSE = "docker", "compose", "--project-name=logitd-check", f"--file={ROOT}/deploy/compose.yaml"


def compose(*arguments):
    return subprocess.check_output([*COMPOSE, *arguments], text=True)


def scraped(query):
    with suppress(OSError):
        reply = build_opener(ProxyHandler({})).open(
            f"http://127.0.0.1:9090/api/v1/query?query={query}"
        )
        return [float(series["value"][1]) for series in json.load(reply)["data"]["result"]]


def test_every_port_is_on_loopback():
    services = json.loads(compose("config", "--format=json"))["services"].values()
    assert {port["host_ip"] for service in services for port in service.get("ports", ())} == {
        "127.0.0.1"
    }


def test_the_stack_learns_the_demo_stream_and_answers():
    subprocess.run(
        ["docker", "build", f"--file={ROOT}/deploy/Dockerfile", "--tag=logitd", ROOT], check=True
    )
    try:
        compose("up", "--detach", "--no-build", "feed", "prometheus")
        eventually(lambda: scraped("logitd_log_loss/logitd_baseline_log_loss<0.6"), 300)
        with Client(timeout=60) as client:
            assert client.predict({"device": "laptop"}, explain=True).explanation.contributions
        assert json.loads(compose("exec", "logitd", "logitd", "status", "--json"))[
            "samples_learned"
        ]
        assert compose("exec", "logitd", "id", "-u") == "10001\n"
        probe = "import logitd.model.features.reader as r, logitd; logitd.Model().explain([1]); "
        probe += "print(len(r.read_messages.stats.cache_misses))"
        assert compose("run", "--rm", "--entrypoint=python", "logitd", "-c", probe) == "0\n"
        compose("stop", "logitd")
        assert compose("ps", "--all", "--format={{.ExitCode}}", "logitd") == "0\n"
    finally:
        compose("down", "--volumes")
