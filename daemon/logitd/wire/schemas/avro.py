"""Avro, read with the schema that it was written with."""

import json
from collections.abc import Callable, Iterator, Mapping
from io import BytesIO
from typing import Any

from fastavro import _read_py, parse_schema, schemaless_reader


def avro_reader(schemas: Mapping[str, str]) -> Callable[[bytes], Any]:
    named: dict[str, Any] = {}
    *_, schema = (
        parse_schema(json.loads(text, object_hook=_with_plain_times), named)
        for text in schemas.values()
    )
    # The compiled reader has no limit on depth, so a long chain would overflow the stack.
    recurs = any(_can_hold(name, kind, named, set()) for name, kind in named.items())
    reader: Any = _read_py.schemaless_reader if recurs else schemaless_reader
    if any(_is_endless(part, named) for kind in (schema, *named.values()) for part in _parts(kind)):
        raise ValueError("a few bytes could stand for an array of any length")

    def read(body: bytes) -> Any:
        stream = BytesIO(body)
        value = reader(stream, schema, None)
        if stream.tell() != len(body):
            raise ValueError("bytes are left over")
        return value

    return read


def _with_plain_times(part: dict[str, Any]) -> dict[str, Any]:
    """Dates and times stay numbers. As strings, each would be a category of its own."""
    if part.get("type") in ("int", "long"):
        part.pop("logicalType", None)
    return part


def _parts(kind: Any) -> Iterator[Any]:
    """A type and those inside it. A named one may appear as just its name."""
    yield kind
    if isinstance(kind, dict):
        inner = [
            kind.get("items"),
            kind.get("values"),
            *(f["type"] for f in kind.get("fields", ())),
        ]
        for part in filter(None, inner):
            yield from _parts(part)
    elif isinstance(kind, list):
        for part in kind:
            yield from _parts(part)


def _can_hold(name: str, kind: Any, named: Mapping[str, Any], visited: set[str]) -> bool:
    names = {part for part in _parts(kind) if isinstance(part, str) and part in named} - visited
    visited |= names
    return name in names or any(_can_hold(name, named[other], named, visited) for other in names)


def _is_endless(kind: Any, named: Mapping[str, Any]) -> bool:
    return isinstance(kind, dict) and "items" in kind and _takes_no_bytes(kind["items"], named)


def _takes_no_bytes(kind: Any, named: Mapping[str, Any]) -> bool:
    kind = named.get(kind, kind) if isinstance(kind, str) else kind
    if isinstance(kind, dict) and "fields" in kind:
        return all(_takes_no_bytes(field["type"], named) for field in kind["fields"])
    return bool(kind in ("null", {"type": "null"}))
