"""Online logistic regression: learns from Kafka, commits to Redis, serves predictions."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logitd.api.model import Model

__all__ = ["Model"]


def __getattr__(name: str) -> object:
    """Import Numba on first use: commands that need no model start sooner."""
    if name != "Model":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from logitd.api.model import Model

    return Model
