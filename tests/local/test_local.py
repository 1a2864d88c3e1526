import re
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import psutil
import pytest
from redis import Redis

from logitd.errors import LogitdError
from logitd.local.jars import download
from logitd.local.process import free_port, is_free
from logitd_client import Client
from tests.support.deployment import LOGITD, Deployment
from tests.support.waiting import eventually


@contextmanager
def running(*arguments):
    """Yields the process and its first line. Its children must end with it."""
    command = [*LOGITD, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            first_line = process.stdout.readline()
            children = psutil.Process(process.pid).children(recursive=True)
            yield process, first_line
            process.wait(120)
        finally:
            process.kill()
    assert len(children) >= 2
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in children))


def test_local_keeps_its_data_and_leaves_no_process(tmp_path):
    kafka, redis = free_port(), free_port()
    arguments = "local", "--dir", tmp_path / "é x", "--kafka-port", kafka, "--redis-port", redis
    with running(*arguments) as (process, line):
        assert line.startswith("ready")
        Redis(port=redis).set("kept", "yes")
        with Client(f"127.0.0.1:{kafka}") as client:
            client.learn({"a": 1}, 1)
        sockets = [c for p in psutil.Process(process.pid).children() for c in p.net_connections()]
        assert {c.laddr.ip.removeprefix("::ffff:") for c in sockets} == {"127.0.0.1"}
        process.send_signal(signal.SIGINT)
    assert (process.returncode, is_free(kafka), is_free(redis)) == (0, True, True)

    with running(*arguments) as (process, _):
        with Deployment(
            f"127.0.0.1:{kafka}", f"redis://127.0.0.1:{redis}", "default", tmp_path
        ) as d:
            assert d.redis.get("kept") == b"yes"
            assert d.consume(d.topic("samples"), 1)[0].value() == b'{"features":{"a":1},"label":1}'
        process.kill()


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        command = [*LOGITD, "local", "--dir", tmp_path, "--kafka-port", str(port)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert f"port {port} is taken; choose another with --kafka-port" in done.stderr


def test_a_jar_with_another_sum_is_not_kept(tmp_path, monkeypatch):
    mirror, jars = tmp_path / "mirror", tmp_path / "jars"
    (mirror / "org/example/1").mkdir(parents=True)
    (mirror / "org/example/1/example-1.jar").write_bytes(b"tampered")
    jars.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=mirror)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("LOGITD_MAVEN_MIRROR", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(LogitdError, match="pinned SHA-256"):
            download(jars, "org:example:1", "0" * 64)
        server.shutdown()
    assert not list(jars.iterdir())


def test_in_the_demo_the_error_rate_falls_jumps_and_recovers(monkeypatch):
    monkeypatch.delenv("NUMBA_BOUNDSCHECK")  # as users run it
    with running("demo", "--seconds", 30) as (process, _):
        output = process.stdout.read()
    assert process.returncode == 0
    before, after = (
        [float(rate) for rate in re.findall(r"error rate +([\d.]+)%", half)]
        for half in output.split("tastes have changed")
    )
    assert before[0] > before[-1] + 10
    assert max(after) > max(before[-1], after[-1]) + 10
    assert "\x1b" not in output
    assert "logitd send samples.jsonl" in output
