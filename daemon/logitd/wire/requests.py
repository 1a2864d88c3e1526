"""Reading a request, and saying why one gets no prediction."""

import json
from contextlib import suppress

import msgspec

from logitd.model.features.faults import MAX_BYTES, Fault
from logitd_client.messages import UNDELIVERABLE, Error, Refusal, Request, RequestId

MAX_INSTANCES = 10_000
MAX_EXPLAINED, MAX_EXPLAINED_BYTES = 100, 2**18
MAX_ID_LENGTH = 1000
MAX_CHEAP_INSTANCES, MAX_CHEAP_BYTES = 256, 2**18

_NOT_FOR_REQUESTS = (
    *(Fault.UNLABELLED, Fault.BAD_LABEL, Fault.BAD_WEIGHT, Fault.BAD_ID, Fault.BAD_TIME),
    *(Fault.NOT_AN_OBJECT, Fault.UNKNOWN_SCHEMA, Fault.UNDECODABLE),
)
ERROR_CODES = (
    *("bad_request", "bad_route", "expired", "too_many_instances", UNDELIVERABLE),
    *(fault.reason for fault in Fault if fault not in _NOT_FOR_REQUESTS),
)

_decoder = msgspec.json.Decoder(Request)


def read_request(message: bytes | None, now: float) -> Request | Refusal:
    if not message or len(message) > MAX_BYTES:
        return refusal_for(None, Fault.TOO_LARGE if message else Fault.EMPTY)
    try:
        request = _decoder.decode(message)
    except msgspec.ValidationError as error:
        return refusal(_salvage_id(message), "bad_request", str(error))
    except (msgspec.DecodeError, UnicodeError) as error:
        return refusal(_salvage_id(message), Fault.MALFORMED.reason, str(error))
    except RecursionError:
        return refusal_for(None, Fault.TOO_DEEP)
    if len(str(request.id)) > MAX_ID_LENGTH:
        return refusal(None, "bad_request", f"the id is longer than {MAX_ID_LENGTH} characters")
    if bool(request.features) == (request.instances is not None):
        return refusal(request.id, "bad_request", "a request has either features or instances")
    if request.instances and len(request.instances) > (
        most := MAX_EXPLAINED if request.explain else MAX_INSTANCES
    ):
        return refusal(request.id, "too_many_instances", f"the limit is {most:,}")
    if request.explain and len(message) > MAX_EXPLAINED_BYTES:
        return refusal(request.id, Fault.TOO_LARGE.reason, "with explain, the limit is 256 KiB")
    if request.ids is not None and (
        len(request.ids) != len(request.instances or ()) or not all(map(_is_id, request.ids))
    ):
        return refusal(request.id, "bad_request", "ids must have one id for each instance")
    if request.deadline is not None and now > request.deadline:
        return refusal(request.id, "expired", f"{now - request.deadline:.3f} s past the deadline")
    return request


def read_cheap_request(message: bytes, now: float) -> Request | Refusal | None:
    """Like `read_request`, but return None for a request that is expensive to answer."""
    if MAX_CHEAP_BYTES < len(message) <= MAX_BYTES:
        return None
    request = read_request(message, now)
    is_expensive = isinstance(request, Request) and (
        request.explain or len(request.instances or ()) > MAX_CHEAP_INSTANCES
    )
    return None if is_expensive else request


def refusal(request_id: RequestId, code: str, message: str) -> Refusal:
    return Refusal(request_id, Error(code, message))


def refusal_for(request_id: RequestId, fault: Fault, where: str = "") -> Refusal:
    return refusal(request_id, fault.reason, where + fault.explanation)


def _is_id(value: object) -> bool:
    return isinstance(value, RequestId) and len(str(value)) <= MAX_ID_LENGTH


def _salvage_id(message: bytes) -> RequestId:
    """The id of a request that a laxer parser can read, such as one with a NaN in it."""
    with suppress(ValueError, RecursionError, AttributeError):
        request_id: RequestId = json.loads(message.decode(errors="replace")).get("id")
        if _is_id(request_id):
            msgspec.json.encode(request_id)  # refuses half a surrogate pair
            return request_id
    return None
