"""Rolling back, exporting and importing a stored model. Each works on a live system too."""

import time
from pathlib import Path

from msgspec.structs import replace

from logitd.api.loading import restore
from logitd.api.model import Model
from logitd.api.storing import publish, save
from logitd.durations import seconds_in
from logitd.errors import ConfigError, LogitdError
from logitd.state.file import Saved
from logitd.state.header import Header
from logitd.state.progress import Progress
from logitd.state.source import Source
from logitd.store.commits import Commits


def find_version(commits: Commits, wanted: str) -> Header:
    """By its number, or the newest that has at least an age such as `90m`."""
    if (age := seconds_in(wanted)) is not None:
        latest = (time.time() - age) * 1000
        fitting = [header for header in commits.kept() if header.version <= latest]
    elif wanted.isdecimal():
        fitting = [header for header in commits.kept() if header.version == int(wanted)]
    else:
        raise ConfigError(f"{wanted!r} is neither a version nor an age such as 90m, 2h or 1d")
    if not fitting:
        raise LogitdError(f"no kept version fits {wanted}; `logitd versions` lists them")
    return fitting[-1]


def roll_back(commits: Commits, to: Header, skip: bool) -> Header:
    """The samples that were learned since are skipped for good, or else learned again."""

    def progress_after(head: Header | None) -> Progress:
        later = (head or to).progress
        return to.progress.skipping_to(later) if skip else to.progress.with_skips_of(later)

    note = f"rolled back to {to.version}, {'skipping' if skip else 'learning again'}"
    return publish(commits, restore(commits, to), progress_after, to.quality, note)


def export_model(commits: Commits, path: Path, version: str | None) -> Header:
    if not (header := find_version(commits, version) if version else commits.head()):
        raise LogitdError("Redis holds no model of that name")
    save(path, restore(commits, header), header.progress, header.quality, header.version)
    return header


def import_model(commits: Commits, saved: Saved, force: bool, keep_offsets: bool) -> Header:
    """Reading goes on from the file's offsets, or with `keep_offsets` from the stored model's.

    The model is bound to no source, so the next learner binds it to its own.
    """
    theirs = saved.header.progress

    def progress_after(head: Header | None) -> Progress:
        ours = head.progress if head else Progress()
        if not force and (ours.samples_learned if head else commits.tip().id):
            raise LogitdError("Redis holds a trained model of that name; --force replaces it")
        if keep_offsets:  # labels are read again, since the file's buffer is of another time
            cursors = {topic: cursor for topic, cursor in ours.cursors.items() if cursor.is_learned}
            progress = replace(theirs, cursors=cursors, join=None)
        else:
            progress = theirs.with_skips_of(ours)
        return replace(progress, source=Source(), source_moves=[])

    model = Model.of_file(saved)
    if keep_offsets:
        model.optional_tables.clear()
    return publish(commits, model, progress_after, saved.header.quality, "imported")
