"""Child processes that cannot outlive this one, and the ports that they listen on."""

import os
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from logitd.errors import LogitdError

HOST = "127.0.0.1"
PORTS = range(20_000, 32_000)  # below those that outgoing connections may take at any moment

# However we end, even by SIGKILL, our end of the pipe closes and the subshell stops the group.
_TETHER = 'exec 3<&0; (read _ <&3; kill 0) & exec "$@" </dev/null 3<&-'


class Process:
    """Runs a command in a session of its own, with its output in a log file."""

    def __init__(
        self, name: str, command: Sequence[str | Path], log: Path, env: dict[str, str] | None = None
    ) -> None:
        self.name = name
        self.log = log
        self._stopped = False
        with log.open("wb") as output:
            self._popen = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )

    @property
    def pid(self) -> int:
        return self._popen.pid

    def check(self) -> None:
        """Raise if the process has ended."""
        if self._popen.poll() is not None:
            raise self._failure(f"ended with status {self._popen.returncode}")

    def wait_for(self, text: str, timeout: float = 120) -> None:
        """Block until the process has logged `text`."""
        deadline = time.monotonic() + timeout
        while text.encode() not in self.log.read_bytes():
            self.check()
            if time.monotonic() > deadline:
                raise self._failure(f"did not start within {timeout:g} s")
            time.sleep(0.05)

    def stop(self) -> None:
        """Ask the process to end, and kill it if it has not after half a minute."""
        if self._stopped:
            return
        self._stopped = True
        with self._popen:
            self._popen.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._popen.wait(30)
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _failure(self, what: str) -> LogitdError:
        lines = self.log.read_text(errors="replace").splitlines()[-15:]
        return LogitdError("\n".join([f"{self.name} {what}. The end of {self.log}:", *lines]))


def is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


def free_port() -> int:
    return next(filter(is_free, iter(lambda: secrets.choice(PORTS), None)))
