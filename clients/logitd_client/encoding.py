"""The one way in which Python values become message bytes."""

import json
from collections.abc import Mapping
from typing import Any

import msgspec


class NotFiniteError(ValueError):
    """JSON has no NaN or infinity."""


def _plain(value: Any) -> Any:
    """NumPy scalars and arrays, pandas series and other mappings, as built-in types."""
    if isinstance(value, msgspec.Raw):  # JSON already; only the check for NaN asks about it
        return None
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError(f"a {type(value).__name__} cannot be written as JSON")


_encoder = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number")
_strict = json.JSONEncoder(allow_nan=False)


def encode(value: Any) -> bytes:
    """JSON text. Raises `ValueError` for NaN and infinities."""
    text = _encoder.encode(value)
    if text.find(b"null") >= 0:
        _check_finite(value)
    return text


def encode_lines(values: list[Any]) -> bytes:
    """Like `encode`, with a line for each value."""
    text = _encoder.encode_lines(values)
    if text.find(b"null") >= 0:
        _check_finite(values)
    return text


def _check_finite(value: Any) -> None:
    """msgspec writes NaN and infinities as null, which would pass for "missing"."""
    try:
        _strict.encode(msgspec.to_builtins(value, enc_hook=_plain))
    except ValueError:
        raise NotFiniteError("a number is NaN or infinite; a missing value is None") from None
