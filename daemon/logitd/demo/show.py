"""Starts the servers and the daemon, and plays the shop's stream through them."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from rich.console import Console
from rich.live import Live

from logitd.demo.shop import Shop
from logitd.demo.view import Moment, View
from logitd.local.process import HOST, Process, free_port
from logitd.local.servers import Servers, local_servers
from logitd_client import Client

SAMPLES_PER_SECOND = 1000
TICK_SECONDS = 0.1
WINDOW = 1000

NEXT_STEPS = """
To do the same with your own data, write one sample a line, such as
  {{"features": {{"age": 31, "plan": "pro"}}, "label": 1}}
and run these, the first two in terminals of their own:
  {logitd} local
  {logitd} run
  {logitd} send samples.jsonl
  {logitd} predict '{{"age": 40, "plan": "pro"}}'
  {logitd} status"""


def run_demo(seconds: float, rule: str) -> None:
    notes = Console(stderr=True, highlight=False, soft_wrap=True)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="logitd-demo-")))
        notes.print("Starting Apache Kafka and Redis ...")
        servers = stack.enter_context(local_servers(folder, free_port(), free_port()))
        http = f"{HOST}:{free_port()}"
        daemon = stack.enter_context(_start_daemon(servers, http, rule, folder))
        notes.print("Starting the daemon (the first start compiles its kernels) ...")
        _wait_until_ready(daemon, http)
        notes.print(f"Kafka {servers.kafka}, Redis {servers.redis}, http://{http}/metrics")

        client = stack.enter_context(Client(servers.kafka, "demo"))
        console = Console()
        view = View(console, seconds)
        with suppress(SystemExit), Live(view, console=console):
            for moment in _play(client, http, seconds):
                view.add(moment)
    print(NEXT_STEPS.format(logitd=_command_name()))


def _start_daemon(servers: Servers, http: str, rule: str, folder: Path) -> Process:
    flags = {"kafka": servers.kafka, "redis": servers.redis, "http": http, "rule": rule}
    command = [sys.executable, "-m", "logitd", "run", "--model=demo"]
    command += [f"--{name}={value}" for name, value in flags.items()]
    env = {name: value for name, value in os.environ.items() if not name.startswith("LOGITD_")}
    return Process("logitd", command, folder / "logitd.log", env | {"LOGITD_WINDOW": str(WINDOW)})


def _wait_until_ready(daemon: Process, http: str) -> None:
    while True:
        daemon.check()
        with suppress(ConnectionError):
            if _get(http, "/readyz") == "ok\n":
                return
        time.sleep(TICK_SECONDS)


def _play(client: Client, http: str, seconds: float) -> Iterator[Moment]:
    """Each tick sends the samples that are due, asks for a prediction and reads the metrics."""
    shop, sent, changed = Shop(seed=1), 0, False
    client.predict({})  # connects
    started = time.monotonic()
    while (now := time.monotonic() - started) < seconds:
        if now > seconds / 2 and not changed:
            shop.change_tastes()
            changed = True
        while sent < (now + TICK_SECONDS) * SAMPLES_PER_SECOND:
            client.learn(*shop.visit())
            sent += 1
        time.sleep(TICK_SECONDS)
        features, bought = shop.visit()
        prediction = client.predict(features)
        yield Moment(now + TICK_SECONDS, changed, _scrape(http), features, bought, prediction)


def _scrape(http: str) -> dict[str, float]:
    families = text_string_to_metric_families(_get(http, "/metrics"))
    return {s.name.removeprefix("logitd_"): s.value for f in families for s in f.samples}


def _get(http: str, path: str) -> str:
    with closing(HTTPConnection(http, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()


def _command_name() -> str:
    """How this program was called, as from an environment that is not activated."""
    return "logitd" if shutil.which("logitd") or sys.argv[0].endswith(".py") else sys.argv[0]
