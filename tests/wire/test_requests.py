import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from logitd.wire.requests import ERROR_CODES, MAX_INSTANCES, read_request
from logitd_client.messages import Refusal, Request

NOW = 1000.0


@pytest.mark.parametrize(
    ("message", "request_id", "code"),
    [
        (None, None, "empty"),
        (b"{", None, "malformed"),
        (b'{"id": "\xff", "features": {}}', "\ufffd", "malformed"),
        (b'{"id": "r", "features": {"a": NaN}}', "r", "malformed"),
        (rb'{"id": "\ud800", "features": {}}', None, "malformed"),
        (b"[]", None, "bad_request"),
        (b'{"id": 7}', 7, "bad_request"),
        (b'{"id": [], "features": {}}', None, "bad_request"),
        (b'{"id": "r", "features": {}, "instances": []}', "r", "bad_request"),
        (b'{"id": "r", "instances": {}}', "r", "bad_request"),
        (json.dumps({"id": "r" * 1001, "features": {}}).encode(), None, "bad_request"),
        (
            json.dumps({"instances": [{}] * (MAX_INSTANCES + 1)}).encode(),
            None,
            "too_many_instances",
        ),
        (json.dumps({"features": ["x" * 2**18], "explain": True}).encode(), None, "too_large"),
        # Since Python 3.14 the recursion limit of C code depends on the size of the stack.
        (b'{"features": ' + b"[" * 4_000_000, None, "too_deep"),
        (b'{"id": "r", "features": {}, "deadline": 999.5}', "r", "expired"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals_keep_the_id_where_they_can(message, request_id, code):
    refusal = read_request(message, NOW)
    assert (refusal.id, refusal.error.code) == (request_id, code)


def test_an_id_is_optional_and_other_fields_are_ignored():
    request = read_request(b'{"features": [1], "deadline": 1001, "label": 1}', NOW)
    assert (request.id, bytes(request.features)) == (None, b"[1]")


@given(st.binary(max_size=10), st.integers(0, 45))
def test_any_bytes_give_a_request_or_a_refusal_that_can_be_sent(patch, at):
    good = b'{"id": "r1", "instances": [{"a": 1}, [2, "b"]]}'
    outcome = read_request(good[:at] + patch + good[at + 1 :], NOW)
    if not isinstance(outcome, Request):
        sent = msgspec.json.decode(msgspec.json.encode(outcome), type=Refusal)
        assert sent.error.code in ERROR_CODES
