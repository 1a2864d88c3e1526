"""A model's commits in Redis.

The stream `log` has one entry a commit, under its version; the newest is the *tip*. The hash
`index` has the same headers again, so that losing either key loses no version. The hash `rows:ID`
has a commit's parts. Parts are uploaded first and expire unless a commit claims them, so
appending to the log is the one atomic step.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.structs import replace
from redis import Redis, RedisError, ResponseError

from logitd.errors import DamagedStateError
from logitd.state.envelope import seal, unseal
from logitd.state.header import Header, decode_header
from logitd.store.connection import key

UNCLAIMED_SECONDS = 120


class CommitRefusedError(Exception):
    """Someone else has committed meanwhile."""


class Entry(NamedTuple):
    """A commit as the log or the index has it. Its header may be damaged."""

    version: int = 0
    id: str = ""
    sealed: bytes = b""

    def header(self) -> Header | None:
        with suppress(DamagedStateError):
            return replace(decode_header(unseal(self.sealed, Raw)), version=self.version)
        return None


class Commits:
    def __init__(
        self,
        redis: Redis,
        model: str,
        prefix: str = "",
        on_progress: Callable[[], None] = lambda: None,
    ) -> None:
        """`on_progress` is called after each part that is read or written."""
        self._on_progress = on_progress
        self._redis: Any = redis
        self._log, self._index, self._rows = (
            key(model, prefix + name) for name in ("log", "index", "rows:")
        )
        self._append = redis.register_script(files(__package__).joinpath("commit.lua").read_text())

    def tip(self) -> Entry:
        """A blank entry if there is none."""
        return next(_entries(_read(self._redis.xrevrange, self._log, count=1) or []), Entry())

    def head(self) -> Header | None:
        """The newest header that can be read. Raises `DamagedStateError` if none of them can."""
        return self.tip().header() or next(reversed(self.kept()), None)

    def kept(self) -> list[Header]:
        """Every header that can be read, oldest first. Raises `DamagedStateError` if none can."""
        entries = sorted({*self._logged(), *self._indexed()})
        headers = {header.version: header for entry in entries if (header := entry.header())}
        if entries and not headers:
            raise DamagedStateError("every stored header is damaged")
        return list(headers.values())

    def after(self, version: int, timeout: float) -> list[Entry]:
        """The commits after a version. Blocks up to `timeout` seconds for the first."""
        streams = self._redis.xread({self._log: version}, count=100, block=int(timeout * 1000))
        return [entry for _, entries in streams for entry in _entries(entries)]

    def parts(self, header: Header) -> Iterator[bytes]:
        for number in range(header.parts):
            part = _read(self._redis.hget, self._rows + header.id, number)
            if part is None:
                raise DamagedStateError(f"the rows of version {header.version} are missing")
            self._on_progress()
            yield part

    def has_keys_of(self, headers: Sequence[Header]) -> bool:
        keys = [self._index, *(self._rows + header.id for header in headers if header.parts)]
        return bool(self._redis.exists(*keys) == len(keys))

    def has_both_copies_of(self, headers: Sequence[Header]) -> bool:
        return {(header.version, header.id) for header in headers} <= {
            (entry.version, entry.id)
            for entry in {*self._logged()} & {*self._indexed()}
            if entry.header()
        }

    def upload(self, commit_id: str, parts: Iterable[bytearray]) -> int:
        """Store parts for `append` to claim; returns how many there were."""
        rows, count = self._rows + commit_id, 0
        try:
            for count, part in enumerate(parts, start=1):
                with self._redis.pipeline() as together:
                    together.hset(rows, count - 1, memoryview(part))
                    together.expire(rows, UNCLAIMED_SECONDS)
                    together.execute()
                self._on_progress()
        except ResponseError as error:  # as when memory is full, which these would add to
            self._redis.unlink(rows)
            raise RedisError(str(error).rpartition("caused error: ")[2]) from None
        return count

    def append(self, header: Header, tip: Entry) -> Header:
        """Put `header` after `tip`, and give it its version. Raises `CommitRefusedError`."""
        keys = self._log, self._index, self._rows + header.id
        try:
            version = self._append(
                keys, [header.id, tip.id, bytes(seal(header)), header.parts, tip.version + 1]
            )
        except ResponseError:
            if self.tip().id != header.id:
                self._redis.unlink(self._rows + header.id)
            raise
        if version is None:
            raise CommitRefusedError("Redis holds a newer commit than this learner's last")
        return replace(header, version=int(version))

    def forget(self, before: int, but: set[int]) -> None:
        """Rows go first, so that an interruption leaves none that the log does not name."""
        entries = {(version, name) for version, name, _ in (*self._logged(), *self._indexed())}
        if old := [(v, name) for v, name in entries if v < before and v not in but]:
            self._redis.unlink(*(self._rows + name for _, name in old))
            self._redis.xdel(self._log, *(f"{version}-0" for version, _ in old))
            self._redis.hdel(self._index, *(f"{version}:{name}" for version, name in old))

    def _logged(self) -> Iterator[Entry]:
        return _entries(_read(self._redis.xrange, self._log) or [])

    def _indexed(self) -> Iterator[Entry]:
        for field, sealed in (_read(self._redis.hgetall, self._index) or {}).items():
            version, _, name = field.decode(errors="replace").partition(":")
            if version.isdecimal():
                yield Entry(int(version), name, sealed)


def _entries(entries: Iterable[tuple[bytes, dict[bytes, bytes]]]) -> Iterator[Entry]:
    for entry_id, fields in entries:
        name = next(iter(fields.values())).decode(errors="replace")
        yield Entry(int(entry_id.partition(b"-")[0]), name, fields.get(b"header", b""))


def _read(command: Callable[..., Any], *arguments: object, **options: object) -> Any:
    """A key that was overwritten with another type counts as lost."""
    try:
        return command(*arguments, **options)
    except ResponseError as error:
        if not str(error).startswith("WRONGTYPE"):
            raise
        return None
