"""Every setting, and where it comes from: a flag, a `LOGITD_*` variable or the TOML file."""

import difflib
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, get_origin

import msgspec

from logitd.errors import ConfigError, require
from logitd.join.settings import JoinSettings
from logitd.model.settings import ModelSettings
from logitd.store.settings import StoreSettings
from logitd.wire.schemas.settings import RegistrySettings
from logitd_client.connection import Connection

Role = Literal["all", "learn", "serve"]


@dataclass(frozen=True, kw_only=True)
class Settings(Connection, StoreSettings, RegistrySettings, JoinSettings, ModelSettings):
    role: Role = "all"
    http: str = "127.0.0.1:9464"
    threshold: float = 0.5
    min_samples: int = 0
    start_afresh: bool = False
    accept_new_source: bool = False
    stall_seconds: float = 60  # longer than any one call to Kafka or Redis may block
    window: int = 10_000
    reply_topic_prefixes: tuple[str, ...] = ()
    shadow: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "text"

    def __post_init__(self) -> None:
        Connection.__post_init__(self)
        StoreSettings.__post_init__(self)
        RegistrySettings.__post_init__(self)
        JoinSettings.__post_init__(self)
        ModelSettings.__post_init__(self)
        host, _, port = self.http.rpartition(":")
        require(bool(host) and port.isdecimal() and int(port) < 2**16, "http must be HOST:PORT")
        require(0 <= self.threshold <= 1, "threshold must be from 0 to 1")
        require(self.min_samples >= 0, "min_samples must be 0 or more")
        require(self.stall_seconds >= 2, "stall_seconds must be 2 or more")
        require(self.window >= 20, "window must be 20 or more")
        topics = self.topics()
        require(len(set(topics)) == len(topics), "each topic needs a name of its own")
        others = {*topics} - {self.topic("predictions")}
        require(others.isdisjoint(self.served_topics), "served_topics must be topics of replies")

    def topics(self) -> list[str]:
        return [*Connection.topics(self), *filter(None, [self.events_topic])]

    @property
    def joined_topic(self) -> str:
        """The topic whose events wait for labels."""
        return self.events_topic or self.topic("requests")

    @property
    def scored_topics(self) -> tuple[str, ...]:
        """The topics whose replies are compared with labels."""
        return self.served_topics or (() if self.events_topic else (self.topic("predictions"),))

    @property
    def model_settings(self) -> ModelSettings:
        return ModelSettings(**{f.name: getattr(self, f.name) for f in fields(ModelSettings)})


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """A flag that is not None beats a variable, which beats the file. Raises `ConfigError`."""
    values = _from_file(config) if config else {}
    values |= _from_variables(os.environ)
    values |= {name: value for name, value in flags.items() if value is not None}
    try:
        return msgspec.convert(values, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"bad setting: {error}".replace("`$.", "`")) from None


def _from_file(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ConfigError(f"cannot read {path} as TOML in UTF-8: {error}") from None
    known = [field.name for field in fields(Settings)]
    for name in values:
        if name not in known:
            hint = "".join(
                f"; did you mean {n!r}?" for n in difflib.get_close_matches(name, known, 1)
            )
            raise ConfigError(f"{path} has the unknown key {name!r}{hint}")
    return values


def _from_variables(variables: Mapping[str, str]) -> dict[str, Any]:
    """An empty variable counts as unset. Commas divide a list."""
    values: dict[str, Any] = {}
    for field in fields(Settings):
        if text := variables.get(f"LOGITD_{field.name.upper()}"):
            is_list = get_origin(field.type) is tuple
            values[field.name] = [item.strip() for item in text.split(",")] if is_list else text
    return values
