"""The names behind the hashes of a sample's fields."""

import json
from collections.abc import Container, Iterator
from itertools import chain
from typing import Any

from logitd.model.features.keys import ENVELOPE, FIELD_NAME, ROOT
from logitd.model.features.spec import hash_path
from logitd.model.fields import WHOLE, FieldSettings

LONGEST_KEY = 200  # characters; the rest is left out of a name


def named_values(
    features: bytes, settings: FieldSettings, wanted: Container[int]
) -> dict[int, tuple[str, Any]]:
    """The name and JSON value of each field whose `FIELD_NAME` bits are wanted."""
    crosses = (((cross,), hash_path((cross,), ENVELOPE), None) for cross in settings.crosses)
    members = _members(json.loads(features, parse_int=float, object_pairs_hook=tuple), (), ROOT)
    return {
        path & FIELD_NAME: (".".join(keys) if keys else WHOLE, value)
        for keys, path, value in chain(crosses, members)
        if path & FIELD_NAME in wanted
    }


def _members(
    value: Any, keys: tuple[str, ...], path: int
) -> Iterator[tuple[tuple[str, ...], int, Any]]:
    """The value itself, and all that is in it. An object is a tuple of pairs."""
    yield keys, path, value
    if isinstance(value, tuple | list):
        for key, member in value if isinstance(value, tuple) else enumerate(value):
            inner = hash_path(tuple(str(key).split(".")), path)
            yield from _members(member, (*keys, str(key)[:LONGEST_KEY]), inner)
