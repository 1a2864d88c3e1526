"""Whatever goes wrong, the daemon's log has one structured line for it."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys

import pytest

from logitd.broker import records
from tests.support.waiting import eventually

FAILING_PROGRAM = """
import logging, sys, threading, warnings
from logitd.service.logs import configure_logging
from logitd.settings import Settings

def raise_error(text):
    raise ValueError(text)

class FailingFinalizer:
    def __del__(self):
        raise_error("in a finalizer")

configure_logging(Settings(log_format=sys.argv[1]))
for target in (sys.exit, raise_error):
    thread = threading.Thread(target=target, args=["in a thread\\nsecond line"])
    thread.start()
    thread.join()
FailingFinalizer()
warnings.warn("in a warning")
logging.getLogger("library").error("in a library")
raise_error("in the main thread")
"""


def parse_json_log(daemon):
    return [json.loads(line) for line in daemon.log.splitlines()]


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_each_uncaught_exception_or_library_message_is_one_line(log_format):
    command = [sys.executable, "-c", FAILING_PROGRAM, log_format]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    causes = ["a thread", "a finalizer", "a warning", "a library", "the main thread"]
    assert result.returncode == 1
    for line, cause in zip(result.stderr.splitlines(), causes, strict=True):
        assert f"in {cause}" in line
        assert log_format == "text" or json.loads(line)["level"] in ("error", "warning")


def test_a_scraper_that_disconnects_is_one_line(deployment):
    daemon = deployment.start("--role", "serve", log_format="json").ready()
    line_count = len(parse_json_log(daemon))
    host, port = daemon.http.split(":")
    with socket.create_connection((host, int(port))) as scraper:
        scraper.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))  # RST
        scraper.sendall(b"GET /metrics HTTP/1.1\r\n")
    [line] = eventually(lambda: parse_json_log(daemon)[line_count:])
    assert line["event"] == "HTTP client disconnected"
    assert daemon.get("/metrics")[0] == 200


def test_a_fatal_error_is_a_json_line(deployment):
    daemon = deployment.start(samples_topic="absent", log_format="json")
    assert daemon.process.wait(120) == 2
    assert "absent" in parse_json_log(daemon)[-1]["error"]


@pytest.mark.parametrize("role", ["all", "learn", "serve"])
def test_sigterm_during_the_first_compile(deployment, tmp_path, monkeypatch, role):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    daemon = deployment.start("--role", role, log_format="json")
    # Every role compiles this module's kernel first, and then the slow ones without a pause.
    eventually(lambda: any((tmp_path / "kernels").rglob(f"{records.__name__}/*.nbc")))
    processes = daemon.family()
    assert daemon.stop() == 0
    lines = parse_json_log(daemon)
    [stopped] = [line for line in lines if line["event"] == "stopped"]
    assert (stopped["level"], stopped["interrupted"]) == ("info", ["compiling kernels"])
    assert "Kafka" not in daemon.log
    eventually(lambda: not any(p.is_running() and p.status() != "zombie" for p in processes))


def test_sigint_while_the_learner_process_starts(deployment):
    daemon = deployment.start(log_format="json")

    def is_learner_importing():
        children = [p for p in daemon.family() if "--multiprocessing-fork" in p.cmdline()]
        return children and sum(children[0].cpu_times()[:2]) >= 0.05

    eventually(is_learner_importing, interval=0.005)
    os.killpg(daemon.process.pid, signal.SIGINT)
    assert daemon.process.wait(120) == 0
    assert parse_json_log(daemon)[-1]["event"] == "stopped"
