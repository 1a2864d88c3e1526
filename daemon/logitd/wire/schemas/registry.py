"""Asks a schema registry, by Confluent's REST API."""

import ssl
from typing import Any
from urllib.parse import quote

import httpx
from msgspec import DecodeError, Struct, field, json

from logitd.errors import ConfigError
from logitd.wire.schemas.settings import RegistrySettings
from logitd_client.security import read_secret

KINDS = "schemas/types"


class UnknownSchemaError(Exception):
    """The registry itself has said that it has no such schema, or the schema cannot be used."""


class Reference(Struct, frozen=True):
    name: str
    subject: str
    version: int


class Schema(Struct):
    text: str = field(name="schema")
    kind: str = field(name="schemaType", default="AVRO")
    references: list[Reference] | None = None


class Registry:
    """Any failure to get an answer raises `ConnectionError`."""

    def __init__(self, settings: RegistrySettings) -> None:
        try:
            tls = ssl.create_default_context(cafile=settings.registry_ca_file)
            if settings.registry_cert_file:
                tls.load_cert_chain(settings.registry_cert_file, password="")
        except OSError as error:
            raise ConfigError(f"cannot load the registry's certificates, as PEM: {error}") from None
        user, password = settings.registry_username, read_secret(settings, "registry_password")
        self._http = httpx.Client(
            base_url=settings.registry or "",
            auth=(user, password) if user and password else None,
            verify=tls,
            timeout=5,
        )

    def kinds(self) -> list[str]:
        return list(self._get(KINDS, list[str]))

    def with_references(self, path: str) -> dict[str, Schema]:
        """By name, each after those that it refers to. The last, named "", is the one at `path`."""
        found: dict[str, Schema] = {}

        def visit(name: str, path: str) -> None:
            schema = self._get(path, Schema, deleted="true")
            if schema.kind == "PROTOBUF":  # as a descriptor, for which no compiler is needed
                schema = self._get(path, Schema, deleted="true", format="serialized")
            for other in schema.references or ():
                if other.name not in found:
                    subject = quote(other.subject, safe="")
                    visit(other.name, f"subjects/{subject}/versions/{other.version}")
            found[name] = schema

        visit("", path)
        return found

    def close(self) -> None:
        self._http.close()

    def _get(self, path: str, kind: type, **query: str) -> Any:
        problem = f"cannot use the schema registry at {self._http.base_url}"
        try:
            response = self._http.get(path, params=query)
            if response.is_success:
                return json.decode(response.content, type=kind)
        except httpx.HTTPError as error:
            raise ConnectionError(f"{problem}: {error}") from None
        except DecodeError:
            raise ConnectionError(f"{problem}: that is not a registry's reply") from None
        if response.status_code == httpx.codes.NOT_FOUND and path != KINDS:
            self.kinds()  # raises if it is not the registry that says so, but a proxy
            raise UnknownSchemaError(f"the registry has no {path}")
        raise ConnectionError(f"{problem}: {response.status_code} {response.reason_phrase}")
