"""What a commit says about itself. Reading it takes neither NumPy nor Numba."""

from dataclasses import fields

from msgspec import Raw, Struct

from logitd.errors import UnsupportedStateError
from logitd.model.figures import Quality
from logitd.model.settings import ModelSettings
from logitd.state.envelope import decode_strictly
from logitd.state.progress import Progress


class Header(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A commit holds the rows that changed since its parent; a snapshot holds all rows in use."""

    id: str
    parent: str | None = None
    version: int = 0  # given by Redis
    base: int | None = None  # the version of the snapshot it builds on; None in a snapshot
    room: int = 0  # how many more bytes of commits may follow before the next snapshot
    parts: int = 0
    size: int = 0
    note: str = ""  # how it came about, if not by learning
    settings: ModelSettings
    progress: Progress
    quality: Quality | None
    served: Quality | None = None  # of the replies whose labels are known
    occupancy: float
    table_rows: int = 0
    lost_term_count: int = 0

    @property
    def is_snapshot(self) -> bool:
        return self.base is None

    @property
    def snapshot_version(self) -> int:
        return self.version if self.base is None else self.base


class _SettingNames(Struct):
    settings: dict[str, Raw]


_KNOWN_SETTINGS = frozenset(field.name for field in fields(ModelSettings))


def decode_header(payload: Raw) -> Header:
    """Raises `UnsupportedStateError`. msgspec itself would drop a dataclass's unknown keys."""
    if unknown := decode_strictly(payload, _SettingNames).settings.keys() - _KNOWN_SETTINGS:
        raise UnsupportedStateError(f"it has the unknown settings {sorted(unknown)}")
    return decode_strictly(payload, Header)
