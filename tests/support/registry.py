"""The part of a schema registry's REST API that Confluent's serializers and logitd use.

It stands in for a real registry, of which no build is at hand.
"""

import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class Registry(ThreadingHTTPServer):
    """While `failure` is a status and a body, that is the reply to everything."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects, self.failure, self.authorizations = [], {}, None, set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def register(self, subject, body):
        schema = {key: body[key] for key in ("schema", "schemaType", "references") if body.get(key)}
        if schema.get("schemaType") == "AVRO":
            del schema["schemaType"]
        if schema not in self.schemas:
            self.schemas.append(schema)
        number, versions = self.schemas.index(schema) + 1, self.subjects.setdefault(subject, [])
        if number not in versions:
            versions.append(number)
        return self.described(number) | {"subject": subject, "version": versions.index(number) + 1}

    def described(self, number):
        return self.schemas[number - 1] | {"id": number, "guid": str(uuid.UUID(int=number))}

    def find(self, path):
        if found := re.fullmatch(r"/schemas/ids/(\d+)", path):
            number = int(found[1])
        elif found := re.fullmatch(r"/schemas/guids/(.+)", path):
            number = uuid.UUID(found[1]).int
        else:
            _, _, subject, _, version = path.split("/")
            number = self.subjects[unquote(subject)][int(version) - 1]
        return self.described(number) if 0 < number <= len(self.schemas) else None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        subject = unquote(urlsplit(self.path).path.split("/")[2])
        self._reply(200, self.server.register(subject, body))

    def do_GET(self):
        url = urlsplit(self.path)
        self.server.authorizations.add(self.headers["Authorization"])
        if self.server.failure:
            self._reply(*self.server.failure)
        elif url.path == "/schemas/types":
            self._reply(200, ["AVRO", "JSON", "PROTOBUF"])
        elif "-2121-" in url.path:  # as from a registry that is too old to know of GUIDs
            self._reply(404, {"error_code": 404, "message": "HTTP 404 Not Found"})
        elif not (schema := self.server.find(url.path)):
            self._reply(404, {"error_code": 40403, "message": "Schema not found"})
        elif schema.get("schemaType") == "PROTOBUF" and "format" not in parse_qs(url.query):
            self._reply(200, schema | {"schema": 'syntax = "proto3"; ...'})
        else:
            self._reply(200, schema)

    def _reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
