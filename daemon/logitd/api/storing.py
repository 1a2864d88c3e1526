"""Putting a model into Redis, or into a file."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from logitd.api.model import Model
from logitd.errors import DamagedStateError, LogitdError
from logitd.model.figures import Quality
from logitd.state.file import write_file
from logitd.state.header import Header
from logitd.state.progress import Progress
from logitd.state.rows import Selection, size_of, take_parts, used_rows
from logitd.store.commits import CommitRefusedError, Commits

# Commits may add up to their snapshot's size, or to this, before the next snapshot is due.
LEAST_ROOM = 8 * 2**20
ATTEMPTS = 200


def upload(commits: Commits, model: Model, rows: Selection, **fields: Any) -> Header:
    """Returns the header that claims those rows. Without a `base` they are a snapshot."""
    header = _header(model, rows, **fields)
    return replace(header, parts=commits.upload(header.id, take_parts(rows, model.tables)))


def publish(
    commits: Commits,
    model: Model,
    progress_after: Callable[[Header | None], Progress],
    quality: Quality | None,
    note: str,
) -> Header:
    """Make `model` the newest version, while a learner may be committing. All then load it."""
    rows = used_rows(model.tables)
    header = upload(commits, model, rows, progress=Progress(), quality=quality, note=note)
    for _ in range(ATTEMPTS):
        tip, head = commits.tip(), None
        with suppress(DamagedStateError):
            head = tip.header() or commits.head()
        tip = tip._replace(version=max(tip.version, head.version if head else 0))
        with suppress(CommitRefusedError):
            return commits.append(replace(header, progress=progress_after(head)), tip)
    raise LogitdError("the learner kept committing first; stop it, and try again")


def save(
    path: Path, model: Model, progress: Progress, quality: Quality | None, version: int = 0
) -> None:
    rows, version = used_rows(model.tables), version or time.time_ns() // 10**6
    header = _header(model, rows, progress=progress, quality=quality, version=version)
    write_file(path, header, take_parts(rows, model.tables))


def _header(model: Model, rows: Selection, **fields: Any) -> Header:
    size, usage = size_of(rows, model.tables), model.rule.get_table_usage()
    fields.setdefault("room", max(size, LEAST_ROOM))
    return Header(
        id=uuid.uuid4().hex,
        size=size,
        settings=model.settings,
        occupancy=usage.occupancy,
        table_rows=usage.row_count,
        lost_term_count=usage.lost_term_count,
        **fields,
    )
