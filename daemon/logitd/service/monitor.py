"""Turns the loops' events into metrics and health, and serves both over HTTP."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

import structlog
from prometheus_client import MetricsHandler

from logitd.errors import LogitdError
from logitd.service.events import Answered, Committed, Event, Failed, Learning, Loaded, Pulse
from logitd.service.health import Health
from logitd.service.logs import describe_exception
from logitd.service.metrics import CommonMetrics, LearnerMetrics, ServerMetrics
from logitd.service.series import Series

log = structlog.get_logger()


class Monitor:
    def __init__(self, model: str, loops: Sequence[str], stall_seconds: float) -> None:
        self.health = Health(loops, time.monotonic(), stall_seconds)
        self.series = Series(model)
        self._common = CommonMetrics(self.series, loops)
        self._serves = "server" in loops
        if "learner" in loops:
            self._learner = LearnerMetrics(self.series)
        if self._serves:
            self._server = ServerMetrics(self.series)

    def record(self, event: Event) -> None:
        match event:
            case Answered():
                self._server.count(event)
            case Pulse():
                self.health.record(event, time.monotonic())
            case Failed(loop):
                self._common.setbacks[loop].inc()
            case Learning():
                self._learner.show_standing(event)
            case Loaded("follower", head):
                self._common.version.set(head.version)
            case Loaded(_, head) | Committed(head):
                if not self._serves:
                    self._common.version.set(head.version)
                self._learner.show_head(head)
                if isinstance(event, Committed):
                    self._learner.count(event)


class _HttpServer(ThreadingHTTPServer):
    def handle_error(self, request: Any, client_address: Any) -> None:
        """Log one line, where the base class prints a traceback."""
        error, client = sys.exception(), client_address[0]
        if isinstance(error, ConnectionError):
            log.info("HTTP client disconnected", client=client, error=str(error))
        elif error:
            log.error("HTTP request failed", client=client, **describe_exception(error))


@contextmanager
def serving_http(monitor: Monitor, address: str) -> Iterator[None]:
    checks = {"/healthz": monitor.health.stalls, "/readyz": monitor.health.problems}

    class Handler(MetricsHandler):
        registry = monitor.series.registry
        timeout = 10

        def do_GET(self) -> None:
            path = urlsplit(self.path).path
            if path == "/metrics":
                super().do_GET()
            elif path in checks:
                self._send_verdict(checks[path](time.monotonic()))
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _send_verdict(self, problems: list[str]) -> None:
            self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write("".join(f"{line}\n" for line in problems or ["ok"]).encode())

    host, _, port = address.rpartition(":")
    try:
        server = _HttpServer((host, int(port)), Handler)
    except OSError as error:
        raise LogitdError(f"cannot listen on {address}: {error.strerror}; try --http") from None
    with server:
        threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
