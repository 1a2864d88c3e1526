"""Send samples to logitd and ask it for predictions."""

from importlib import import_module
from typing import TYPE_CHECKING

from logitd_client.errors import DeliveryError, MissingTopicError, ReplyError
from logitd_client.messages import Contribution, Explanation, Prediction, Predictions

if TYPE_CHECKING:
    from logitd_client.async_client import AsyncClient
    from logitd_client.client import Client

__all__ = [
    "AsyncClient",
    "Client",
    "Contribution",
    "DeliveryError",
    "Explanation",
    "MissingTopicError",
    "Prediction",
    "Predictions",
    "ReplyError",
]


def __getattr__(name: str) -> object:
    """Import Kafka on first use: code that only needs the message types starts sooner."""
    if not (module := {"AsyncClient": "async_client", "Client": "client"}.get(name)):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{module}"), name)
