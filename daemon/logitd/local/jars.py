"""Apache Kafka's own jars, fetched from Maven Central and checked against pinned sums."""

import hashlib
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from pathlib import Path

from jgo.maven import MavenContext
from rich.console import Console
from rich.progress import track

from logitd.errors import LogitdError
from logitd.local.cache import cached

_LISTING = files(__package__).joinpath("kafka-jars.txt").read_text()
PINS = dict(line.split() for line in _LISTING.splitlines() if not line.startswith("#"))


def kafka_classpath() -> str:
    name = f"kafka-{hashlib.sha256(_LISTING.encode()).hexdigest()[:12]}"
    return str(cached(name, _download_all) / "*")


def _download_all(folder: Path) -> None:
    with ThreadPoolExecutor(8) as pool:
        downloads = pool.map(partial(download, folder), PINS, PINS.values())
        for _ in track(downloads, "Downloading Kafka", len(PINS), console=Console(stderr=True)):
            pass


def download(folder: Path, coordinate: str, sha256: str) -> None:
    """Put a jar in `folder`, only if it has the right sum."""
    group, name, version = coordinate.split(":")
    mirror = os.environ.get("LOGITD_MAVEN_MIRROR")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        maven = MavenContext(
            repo_cache=Path(scratch),
            remote_repos={"mirror": mirror} if mirror else None,
            timeout=60,
        )
        try:
            jar = maven.project(group, name).at_version(version).artifact().resolve()
        except (OSError, RuntimeError) as error:
            raise LogitdError(f"cannot download {coordinate}: {error}") from error
        if hashlib.sha256(jar.read_bytes()).hexdigest() != sha256:
            raise LogitdError(f"{coordinate} does not have its pinned SHA-256 sum")
        jar.replace(folder / jar.name)
