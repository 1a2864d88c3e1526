"""Events written by Confluent's own serializers."""

import json
import subprocess
import sys

from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import ParseDict
from google.protobuf.message_factory import GetMessageClass

NAMING = {"subject.name.strategy": topic_subject_name_strategy}


def _writer(serializer, prepare=lambda event: event):
    def write(event, headers=None):
        return serializer(
            prepare(event), SerializationContext("events", MessageField.VALUE, headers)
        )

    return write


def avro(url, schema, **config):
    schema = json.dumps(schema) if isinstance(schema, dict) else schema
    return _writer(AvroSerializer(SchemaRegistryClient({"url": url}), schema, conf=NAMING | config))


def json_schema(url):
    schema = json.dumps({"title": "Event", "type": "object"})
    return _writer(JSONSerializer(schema, SchemaRegistryClient({"url": url}), conf=NAMING))


def protobuf(url, folder, files, name, **config):
    """`files` has the text of each by its name, and `name` is that of a message in the last."""
    for file, text in files.items():
        (folder / file).write_text(f'syntax = "proto3"; {text}')
    command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports", "-oset", file]
    subprocess.run(command, cwd=folder, check=True)
    pool = DescriptorPool()
    for described in FileDescriptorSet.FromString((folder / "set").read_bytes()).file:
        pool.Add(described)
    kind = GetMessageClass(pool.FindMessageTypeByName(name))
    serializer = ProtobufSerializer(kind, SchemaRegistryClient({"url": url}), NAMING | config)
    return _writer(serializer, lambda event: ParseDict(event, kind()))


def record(name, **fields):
    members = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}
