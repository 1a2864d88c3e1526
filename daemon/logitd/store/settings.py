"""How to reach Redis, and how much to keep there."""

from dataclasses import dataclass, field

from logitd.errors import require
from logitd_client.security import read_secret


@dataclass(frozen=True, kw_only=True)
class StoreSettings:
    redis: str = field(default="redis://127.0.0.1:6379/0", repr=False)
    redis_password: str | None = field(default=None, repr=False)
    redis_password_file: str | None = None
    sentinel_password: str | None = field(default=None, repr=False)
    sentinel_password_file: str | None = None
    history_hours: float = 24
    history_megabytes: int = 256

    def __post_init__(self) -> None:
        require(self.history_hours >= 0, "history_hours must be 0 or more")
        require(self.history_megabytes >= 0, "history_megabytes must be 0 or more")
        read_secret(self, "redis_password")
        read_secret(self, "sentinel_password")
