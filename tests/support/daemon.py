"""`logitd run`, as its operator sees it."""

import signal
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection

import psutil
from prometheus_client.parser import text_string_to_metric_families

from logitd.local.process import free_port
from tests.support.waiting import eventually


class Daemon:
    def __init__(self, command, env, log_path):
        self.http = f"127.0.0.1:{free_port()}"
        self._log_path = log_path
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "--http", self.http], env=env, stderr=log, start_new_session=True
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def get(self, path):
        """The status and body; the status is 0 while nothing listens."""
        assert self.process.poll() is None, f"the daemon has ended:\n{self.log}"
        with suppress(ConnectionError), closing(HTTPConnection(self.http, timeout=30)) as http:
            http.request("GET", path)
            response = http.getresponse()
            return response.status, response.read().decode()
        return 0, ""

    def ready(self):
        eventually(lambda: self.get("/readyz")[0] == 200)
        return self

    def metric(self, name, **labels):
        """The sum of the series of that name that have those labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [s for family in families for s in family.samples if s.name == f"logitd_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def family(self):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.process.pid)
            return [parent, *parent.children(recursive=True)]
        return []

    def learner(self):
        """The process that learns, under `--role all`."""
        return next(p for p in self.family() if "--multiprocessing-fork" in p.cmdline())

    def signal_all(self, number):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def kill(self):
        if self.process.poll() is None:
            self.signal_all(signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)
