import json
import random
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)

from logitd.model.features.faults import Fault
from logitd.wire.schemas.decoder import Decoder
from logitd.wire.schemas.settings import RegistrySettings
from tests.support.formats import avro, json_schema, protobuf, record
from tests.support.mutations import mutate
from tests.support.registry import Registry

FILES = {
    "place.proto": "package geo; message Place { string city = 1; int32 zip = 2; }",
    "event.proto": """
        package shop; import "place.proto"; import "google/protobuf/timestamp.proto";
        import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
        message Other {}
        message Outer { message Event {
          enum Plan { FREE = 0; PRO = 1; }
          int64 big = 1; bool clicked = 2; Plan plan = 3; optional double price = 4;
          geo.Place place = 5; repeated string tags = 6; map<string, int32> counts = 7;
          google.protobuf.Timestamp at = 8; google.protobuf.Int32Value age = 9;
          google.protobuf.Struct extra = 10; oneof choice { string a = 11; string b = 12; }
          Event inner = 13;
        } }""",
}


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


@pytest.fixture
def decode(registry):
    settings = RegistrySettings(registry=registry.url, registry_username="u", registry_password="p")
    decoder = Decoder(settings)

    def decode(value, headers=()):
        texts, [fault] = decoder.decode([(value, headers)])
        return Fault(fault) if fault else json.loads(texts.message(0))

    with closing(decoder.registry):
        yield decode


def test_avro_types_become_what_json_would_have(registry, decode):
    schema = record(
        "Event",
        at={"type": "long", "logicalType": "timestamp-millis"},
        price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
        plan={"type": "enum", "name": "Plan", "symbols": ["FREE", "PRO"]},
        note=["null", "string"],
        place=["null", record("Place", city="string")],
        counts={"type": "map", "values": "long"},
    )
    plain = {"plan": "PRO", "note": None, "place": {"city": "Łódź"}, "counts": {"a": 2**62}}
    rich = {"at": datetime(2027, 1, 1, tzinfo=UTC), "price": Decimal("12.50")}
    message = avro(registry.url, schema)(plain | rich)
    assert decode(message) == plain | {"at": 1798761600000, "price": 12.5}
    assert registry.authorizations == {"Basic dTpw"}


def test_avro_references_are_followed(registry, decode):
    place = Schema(json.dumps(record("Place", city="string")), "AVRO")
    SchemaRegistryClient({"url": registry.url}).register_schema("geo/place", place)
    references = [SchemaReference("Place", "geo/place", 1)]
    schema = Schema(json.dumps(record("Event", home="Place", work="Place")), "AVRO", references)
    event = {"home": {"city": "a"}, "work": {"city": "b"}}
    assert decode(avro(registry.url, schema)(event)) == event


def test_protobuf_keeps_its_zeros_and_its_numbers(registry, decode, tmp_path):
    write = protobuf(registry.url, tmp_path, FILES, "shop.Outer.Event")
    blank = {"big": 0, "clicked": False, "plan": "FREE", "tags": [], "counts": {}}
    assert decode(write({})) == blank
    event = {
        **{"big": 2**62 + 1, "clicked": True, "plan": "PRO", "price": 0, "tags": ["x"], "age": 0},
        **{"place": {"city": "", "zip": 7}, "counts": {"k": 1}, "extra": {"e": [1]}, "b": "y"},
        "inner": blank,
    }
    assert decode(write(event | {"at": "2027-01-01T00:00:00.5Z"})) == event | {"at": 1798761600.5}


def test_the_frame_may_be_a_guid_in_a_header(registry, decode, tmp_path):
    config = {"schema.id.serializer": header_schema_id_serializer}
    for write in (
        avro(registry.url, record("Event", zip="int", city="string"), **config),
        protobuf(registry.url, tmp_path, {"p.proto": FILES["place.proto"]}, "geo.Place", **config),
    ):
        event, headers = {"zip": 0, "city": ""}, []
        assert decode(write(event, headers), headers) == event
        assert headers[0][1][0] == 1


def test_json_passes_with_a_frame_or_without(registry, decode):
    assert decode(json_schema(registry.url)({"a": 1})) == decode(b'{"a": 1}') == {"a": 1}


def test_bad_messages_have_their_faults(registry, decode):
    write = avro(registry.url, record("Event", x="double"))
    good = write({"x": 1})
    assert decode(good[:-1]) == decode(good + b"!") == Fault.UNDECODABLE
    assert decode(write({"x": float("nan")})) == Fault.NOT_FINITE
    assert decode(b"\0\0\0\0\x63" + good[5:]) == Fault.UNKNOWN_SCHEMA
    assert decode(b"\1" + b"!" * 20) == Fault.UNKNOWN_SCHEMA
    registry.register("broken", {"schema": "{"})
    assert decode(b"\0\0\0\0\x02") == Fault.UNKNOWN_SCHEMA


def test_avro_that_nests_or_repeats_without_end_is_refused(registry, decode):
    chain = avro(registry.url, record("Link", next=["null", "Link"]))({"next": None})
    assert decode(chain[:5] + b"\2\2\0") == {"next": {"next": {"next": None}}}
    assert decode(chain[:5] + b"\2" * 900_000 + b"\0") == Fault.UNDECODABLE
    nulls = avro(registry.url, record("Nulls", all={"type": "array", "items": "null"}))({"all": []})
    assert decode(nulls[:5] + b"\xfe" * 8 + b"\1\0") == Fault.UNKNOWN_SCHEMA


def test_damaged_messages_are_read_or_refused(registry, tmp_path):
    schema = record("Event", tags={"type": "array", "items": "string"}, x=["null", "double"])
    messages = [
        avro(registry.url, schema)({"tags": ["a", "bc"], "x": 1.5}),
        protobuf(registry.url, tmp_path, FILES, "shop.Outer.Event")({"tags": ["a"], "big": 5}),
    ]
    draw, decoder = random.Random(0), Decoder(RegistrySettings(registry=registry.url))
    damaged = [m[:5] + mutate(m[5:], draw) for m in messages for _ in range(5000)]
    texts, faults = decoder.decode((message, []) for message in damaged)
    assert 0 < (faults == 0).sum() < len(damaged)
    for text, fault in zip(texts.messages(), faults, strict=True):
        assert fault or isinstance(json.loads(text), dict)


@pytest.mark.parametrize("failure", [(500, {}), (401, {}), (404, "no such page"), (200, "welcome")])
def test_a_registry_that_fails_is_an_outage_and_not_a_verdict(registry, decode, failure):
    write = avro(registry.url, record("Event", x="long"))
    message, registry.failure = write({"x": 1}), failure
    with pytest.raises(ConnectionError, match="schema registry"):
        decode(message)
    registry.failure = None
    assert decode(message) == {"x": 1}
