"""What defines a model. It is stored with the weights, and cannot change under them."""

import math
from dataclasses import dataclass, fields, replace
from typing import Literal, Self, get_args

from logitd.errors import ConfigError, require
from logitd.model.fields import FieldSettings

RuleName = Literal["auto", "decaying", "constant", "batch"]

AUTO_TABLE_BITS = 20
SGD_TABLE_BITS = 18  # these rules allocate their whole table at the start


@dataclass(frozen=True, kw_only=True)
class ModelSettings(FieldSettings):
    rule: RuleName = "auto"
    horizon: int = 500
    table_bits: int | None = None  # None: the stored model's value, or else the rule's default
    intercept: bool = True
    alpha: float | None = None
    alpha_floor: float | None = None

    def __post_init__(self) -> None:
        FieldSettings.__post_init__(self)
        rules = get_args(RuleName)
        require(self.rule in rules, f"rule must be one of {', '.join(rules)}, not {self.rule!r}")
        require(0 <= self.horizon <= 10**9, "horizon must be from 0 to a billion")
        if (bits := self.table_bits) is not None:
            require(8 <= bits <= 28, f"table_bits must be in [8, 28], got {bits}")
        if self.alpha is not None:
            require(self.rule != "auto", "the rule auto sets alpha itself")
            require(0 < self.alpha < math.inf, "alpha must be above 0")
        if self.alpha_floor is not None:
            require(self.rule == "decaying", "alpha_floor belongs to the rule decaying")
            require(0 <= self.alpha_floor < math.inf, "alpha_floor must be 0 or more")

    @property
    def max_row_count(self) -> int:
        default_bits = AUTO_TABLE_BITS if self.rule == "auto" else SGD_TABLE_BITS
        return 1 << (self.table_bits or default_bits)

    def resolve_defaults(self) -> Self:
        """Return the settings to store, so that a later default cannot change the model."""
        return replace(self, table_bits=self.max_row_count.bit_length() - 1)

    def differences(self, stored: "ModelSettings") -> list[str]:
        return [
            f"{name} is {getattr(self, name)!r} but was {getattr(stored, name)!r}"
            for name in (field.name for field in fields(ModelSettings))
            if getattr(self, name) != getattr(stored, name)
            and (name != "table_bits" or self.table_bits is not None)
        ]

    def check_against(self, stored: "ModelSettings", whose: str = "the stored model") -> None:
        if differences := self.differences(stored):
            raise ConfigError(
                f"{whose} has other settings: {'; '.join(differences)}. "
                "Use those, or learn a new model under another --model name."
            )
