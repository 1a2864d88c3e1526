"""Getting a model out of Redis: a given version, or the newest that is whole."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from logitd.api.model import Model
from logitd.errors import DamagedStateError
from logitd.state.header import Header
from logitd.state.progress import Progress
from logitd.store.commits import Commits


class Recovered(NamedTuple):
    model: Model
    chain: list[Header]  # a snapshot, and the commits that build on it
    progress: Progress  # to go on from


def restore(commits: Commits, header: Header) -> Model:
    """The model as of `header`. Raises `DamagedStateError` rather than return part of one."""
    up_to = [other for other in commits.kept() if other.version <= header.version]
    chain = next(_chains(up_to), [])
    if not chain or chain[-1].id != header.id:
        raise DamagedStateError(f"a commit that version {header.version} builds on is missing")
    model = Model.of(header.settings)
    for link in chain:
        model.apply(map(model.decode_part, commits.parts(link)))
    return model


def recover(commits: Commits, newer_than: int = 0) -> Recovered | None:
    """The newest whole version that no rollback has ruled out; None if nothing is stored.

    Raises `DamagedStateError` if there are versions, but no such one.
    """
    if not (kept := commits.kept()):
        return None
    latest = kept[-1].progress
    for chain in _chains([h for h in kept if not h.progress.has_learned_skips_of(latest)]):
        if chain[-1].version <= newer_than:
            break
        model, whole = Model.of(chain[0].settings), []
        with suppress(DamagedStateError):
            for header in chain:
                # A later commit is applied in full or not at all; a snapshot has no fallback.
                parts = map(model.decode_part, commits.parts(header))
                model.apply(parts if header.is_snapshot else [*parts])
                whole.append(header)
        if whole and whole[-1].version > newer_than:
            return Recovered(model, whole, whole[-1].progress.with_skips_of(latest))
    raise DamagedStateError(f"no {'newer ' * (newer_than > 0)}version in Redis is whole")


def _chains(headers: Sequence[Header]) -> Iterator[list[Header]]:
    """Each snapshot with the unbroken run of commits after it, newest first."""
    chains: list[list[Header]] = []
    for header in headers:
        if header.is_snapshot:
            chains.append([header])
        elif chains and header.parent == chains[-1][-1].id:
            chains[-1].append(header)
    return reversed(chains)
