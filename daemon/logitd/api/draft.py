"""The learner's model: its last commit, and what has been learned since."""

from collections.abc import Iterator
from copy import deepcopy

from logitd.api.loading import Recovered, recover
from logitd.api.model import Model
from logitd.api.storing import upload
from logitd.errors import DamagedStateError
from logitd.model.figures import Quality
from logitd.model.settings import ModelSettings
from logitd.state.header import Header
from logitd.state.progress import Progress
from logitd.state.rows import changed_rows, open_part, size_of, used_rows
from logitd.store.commits import CommitRefusedError, Commits

LEAST_CHARGE = 2**16  # of a commit against its snapshot's room, which bounds their number


class Draft:
    """With a `repair`, Redis lacks something, and the next commit holds the whole model."""

    def __init__(self, commits: Commits, settings: ModelSettings, blank: bool = False) -> None:
        """Load the newest whole version. Raises `ConfigError` if it has other settings."""
        self.commits = commits
        self._tip = commits.tip()
        self.is_as_loaded = True
        self._attempt: str | None = None
        self._audit: Iterator[None] = iter(())
        found = None if blank else recover(commits)
        self.model, self._chain, self.progress = found or Recovered(
            Model.of(settings), [], Progress()
        )
        settings.check_against(self.model.settings)
        self.repair = "started afresh" if blank else ""
        if self.head and self.head.id != self._tip.id:
            self.repair = f"fell back to version {self.head.version}"
            self._tip = self._tip._replace(version=max(self._tip.version, self.head.version))

    @property
    def head(self) -> Header | None:
        return self._chain[-1] if self._chain else None

    def is_current(self) -> bool:
        """False once someone else has committed. Notices if Redis has lost commits."""
        tip = self.commits.tip()
        if tip.id != self._tip.id:
            if tip.id == self._attempt:
                self.repair = self.repair or "written again: a commit went unconfirmed"
            elif tip.version > self._tip.version:
                return False
            else:
                self.repair = "written back: Redis had lost commits"
            self._tip = tip._replace(version=max(tip.version, self._tip.version))
        return True

    def audit(self) -> None:
        """Notices a lost key at once, and damage in time: each call reads back one more part."""
        if not self.is_current():
            raise CommitRefusedError("Redis holds a newer commit than this learner's last")
        if not self._chain or self.repair:
            return
        try:
            if not self.commits.has_keys_of(self._chain):
                raise DamagedStateError("a key is missing")
            next(self._audit)
        except StopIteration:
            self._audit = self._read_back(self._chain.copy())
        except DamagedStateError as error:
            self.repair = f"written back: {error}"

    def commit(self, quality: Quality | None, served: Quality | None = None) -> Header:
        """Make this the newest version. Raises `CommitRefusedError` unless it `is_current`."""
        if not self.is_current():
            raise CommitRefusedError("Redis holds a newer commit than this learner's last")
        parent, tables, note = self.head, self.model.tables, self.repair
        rows, link = changed_rows(tables), {}
        charge = max(size_of(rows, tables), LEAST_CHARGE)
        if parent and charge <= parent.room and not self.repair:
            link = {"base": parent.snapshot_version, "room": parent.room - charge}
        else:
            rows = used_rows(tables)
        # From here on rows count as saved, so only a snapshot can make up for a failure.
        self.repair = note or "written again: a commit went unconfirmed"
        header = upload(
            self.commits,
            self.model,
            rows,
            parent=parent.id if parent else None,
            progress=deepcopy(self.progress),
            quality=quality or (parent.quality if parent else None),
            served=served or (parent.served if parent else None),
            note=note,
            **link,
        )
        self._attempt = header.id
        header = self.commits.append(header, self._tip)
        self._tip, self.repair = self._tip._replace(version=header.version, id=header.id), ""
        if header.is_snapshot:
            self._chain, self._audit = [], iter(())
        self._chain.append(header)
        return header

    def _read_back(self, chain: list[Header]) -> Iterator[None]:
        if not self.commits.has_both_copies_of(chain):
            raise DamagedStateError("a header is missing or damaged")
        for header in chain:
            for part in self.commits.parts(header):
                open_part(part)
                yield
