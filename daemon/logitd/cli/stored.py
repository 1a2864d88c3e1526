"""What the commands that work on a stored model share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from logitd.errors import ConfigError, LogitdError
from logitd.settings import Settings

if TYPE_CHECKING:
    from logitd.store.commits import Commits


@contextmanager
def commits_of(settings: Settings) -> Iterator["Commits"]:
    from logitd.store.commits import Commits
    from logitd.store.connection import REDIS_ERRORS, open_redis

    try:
        with open_redis(settings) as redis:
            yield Commits(redis, settings.model)
    except REDIS_ERRORS as error:
        raise LogitdError(f"cannot use Redis: {error}") from None


def time_of(version: int) -> datetime:
    return datetime.fromtimestamp(version / 1000, UTC)


def check_output(path: Path, force: bool) -> None:
    """Before the work, so that none is lost to a slip."""
    if not path.resolve().parent.is_dir():
        raise ConfigError(f"the folder of {path} does not exist")
    if path.exists() and not force:
        raise ConfigError(f"{path} exists; --force replaces it")
