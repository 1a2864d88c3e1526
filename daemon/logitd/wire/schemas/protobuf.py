"""Protobuf, read with its descriptor.

Protobuf's own mapping to JSON would not do: it leaves out zeros, and quotes 64-bit numbers.
"""

from base64 import b64decode
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any

from google.protobuf import (  # noqa: F401  # so that the default pool has these well-known files
    any_pb2,
    descriptor_pool,
    duration_pb2,
    empty_pb2,
    field_mask_pb2,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.json_format import MessageToDict
from google.protobuf.message_factory import GetMessageClass
from kafka.record.util import decode_varint

Convert = Callable[[Any], Any]


def protobuf_reader(schemas: Mapping[str, str]) -> Callable[[bytes], Any]:
    pool: Any = descriptor_pool.DescriptorPool()
    added: set[str] = set()

    def add(name: str, serialized: bytes) -> FileDescriptorProto:
        file = FileDescriptorProto.FromString(serialized)
        file.name = name
        for other in file.dependency:
            if other not in added:  # a registry need not list the well-known files
                add(other, descriptor_pool.Default().FindFileByName(other).serialized_pb)
        if name not in added:
            added.add(name)
            pool.Add(file)
        return file

    *_, main = (add(name or "main", b64decode(text)) for name, text in schemas.items())

    @cache
    def reader_of(indexes: tuple[int, ...]) -> Callable[[bytes], Any]:
        names, siblings = [main.package] * bool(main.package), main.message_type
        for index in indexes:
            names, siblings = [*names, siblings[index].name], siblings[index].nested_type
        kind = pool.FindMessageTypeByName(".".join(names))
        parse, convert = GetMessageClass(kind).FromString, _message_converter(kind)
        return lambda body: convert(parse(body))

    def read(body: bytes) -> Any:
        """A list of indexes says which of the file's messages it is. An empty one, the first."""
        (count, at), indexes = decode_varint(body), []
        for _ in range(count):
            index, at = decode_varint(body, at)
            indexes.append(index)
        return reader_of(tuple(indexes or [0]))(body[at:])

    return read


@lru_cache(1000)
def _message_converter(kind: Any) -> Convert:
    match kind.file.name:
        case "google/protobuf/wrappers.proto":
            return lambda message: message.value
        case "google/protobuf/timestamp.proto" | "google/protobuf/duration.proto":
            return lambda message: message.seconds + message.nanos / 1e9
        case "google/protobuf/struct.proto":
            return lambda message: MessageToDict(message)
    plan = [(field.name, field.has_presence, _field_converter(field)) for field in kind.fields]
    return lambda message: {
        name: convert(getattr(message, name)) if convert else getattr(message, name)
        for name, may_be_absent, convert in plan
        if not may_be_absent or message.HasField(name)
    }


def _field_converter(field: Any) -> Convert | None:
    if field.message_type and field.message_type.GetOptions().map_entry:
        each = _value_converter(field.message_type.fields_by_name["value"]) or (lambda same: same)
        return lambda pairs: {str(key): each(pairs[key]) for key in sorted(pairs)}
    convert = _value_converter(field)
    if not field.is_repeated:
        return convert
    return (lambda items: [*map(convert, items)]) if convert else list


def _value_converter(field: Any) -> Convert | None:
    if field.enum_type:
        names = {value.number: value.name for value in field.enum_type.values}
        return lambda number: names.get(number, str(number))
    if field.message_type:  # looked up late, since a message can hold its own kind
        return lambda message: _message_converter(field.message_type)(message)
    return None
