"""A copy of the model that Redis holds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from logitd.api.loading import recover
from logitd.api.model import Model
from logitd.errors import DamagedStateError
from logitd.state.header import Header
from logitd.store.commits import Commits


class Replica:
    """Follows commits in one thread while others predict, always from one whole version."""

    def __init__(self, model: Model, header: Header | None) -> None:
        self.model = model
        self.header = header
        self._lock = threading.Lock()

    @classmethod
    def of(cls, commits: Commits) -> Self:
        found = recover(commits)
        return cls(found.model, found.chain[-1]) if found else cls(Model(), None)

    @property
    def samples_learned(self) -> int:
        return self.header.progress.samples_learned if self.header else 0

    @property
    def version(self) -> int:
        return self.header.version if self.header and self.samples_learned else 0

    @contextmanager
    def held(self) -> Iterator[tuple[Model, int]]:
        """The model and its version, which stay as they are meanwhile."""
        with self._lock:
            yield self.model, self.version

    def catch_up(self, commits: Commits, timeout: float) -> None:
        """Wait up to `timeout` seconds for newer commits, and take them. It never goes back."""
        newest = self.header.version if self.header else 0
        entries = commits.after(newest, timeout)
        if all(self._advance(commits, entry.header()) for entry in entries):
            return
        if found := recover(commits, newer_than=self.header.version if self.header else 0):
            with self._lock:
                self.model, self.header = found.model, found.chain[-1]

    def _advance(self, commits: Commits, header: Header | None) -> bool:
        """False unless it is whole, and builds on this version. A snapshot has its changes too."""
        if not (header and self.header and header.parent == self.header.id):
            return False
        try:
            parts = list(map(self.model.decode_part, commits.parts(header)))
        except DamagedStateError:
            return False
        with self._lock:
            self.model.apply(parts)
            self.header = header
        return True
