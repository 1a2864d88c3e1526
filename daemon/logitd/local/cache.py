"""Folders in the user's cache that are either complete or absent."""

from collections.abc import Callable
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder `name`, after `fill` has once run to its end on it."""
    folder = user_cache_path("logitd") / name
    folder.mkdir(parents=True, exist_ok=True)
    complete = folder / ".complete"
    with FileLock(folder / ".lock"):
        if not complete.exists():
            fill(folder)
            complete.touch()
    return folder
