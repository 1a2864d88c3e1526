"""Failures whose message is meant for the user. A command prints it without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager


class LogitdError(Exception):
    """A command exits with status 1."""


class ConfigError(LogitdError):
    """Bad usage or configuration: a command exits with status 2."""


class BadFileError(LogitdError):
    """A file of rows cannot be read as it stands."""


class LostModelError(LogitdError):
    """There was a model of this name, but Redis has no whole version of it."""


class DamagedStateError(LogitdError):
    """Stored state is incomplete, or fails its checksum."""


class UnsupportedStateError(LogitdError):
    """Stored state is intact, but has a format, key, value or table that this version lacks."""

    def __str__(self) -> str:
        return f"this logitd cannot read the stored state: {self.args[0]}. Upgrade logitd."


def require(condition: bool, message: str) -> None:
    """For checking a setting."""
    if not condition:
        raise ValueError(message)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Explains the failure of imports that an optional part of the distribution provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        advice = f'install logitd with its extra, as in pip install ".[{extra}]"'
        raise LogitdError(f"{error.name} is missing: {advice}") from None
