"""Avro, Protobuf and JSON Schema in Confluent's framing. All become JSON for the one kernel."""
