"""The outcome of one check."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    level: Literal["ok", "warning", "error"]
    text: str
    fix: str = ""
