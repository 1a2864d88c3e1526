"""Why a message cannot be used. Kernels return these as plain numbers, and 0 for no fault."""

from enum import IntEnum

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 32
MAX_FEATURES = 100_000
MAX_HEADERS = 1000
MAX_WEIGHT = 1e12
MAX_SPREAD = 64  # features of a cross, for each that goes into it


class Fault(IntEnum):
    EMPTY = 1
    MALFORMED = 2
    NOT_AN_OBJECT = 3
    BAD_FEATURES = 4
    REPEATED_KEY = 5
    NOT_FINITE = 6
    UNLABELLED = 7
    BAD_LABEL = 8
    BAD_WEIGHT = 9
    TOO_LARGE = 10
    TOO_DEEP = 11
    TOO_MANY_FEATURES = 12
    UNREADABLE_BATCH = 13
    NOT_A_NUMBER = 14
    BAD_ID = 15
    BAD_TIME = 16
    UNKNOWN_SCHEMA = 17
    UNDECODABLE = 18
    TOO_MANY_HEADERS = 19

    @property
    def reason(self) -> str:
        return self.name.lower()

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Fault.EMPTY: "the message has no value",
    Fault.MALFORMED: "the message is not one JSON value in UTF-8",
    Fault.NOT_AN_OBJECT: "the message is not a JSON object",
    Fault.BAD_FEATURES: "the features are absent, or neither an object nor an array",
    Fault.REPEATED_KEY: "a key occurs twice",
    Fault.NOT_FINITE: "a number is NaN or infinite",
    Fault.UNLABELLED: "the sample has no label",
    Fault.BAD_LABEL: "the label is not a known spelling of positive or negative",
    Fault.BAD_WEIGHT: f"the weight is not a number from 0 to {MAX_WEIGHT:g}",
    Fault.TOO_LARGE: f"the message is larger than {MAX_BYTES >> 20} MiB",
    Fault.TOO_DEEP: f"the message is nested more than {MAX_DEPTH} deep",
    Fault.TOO_MANY_FEATURES: f"there are more than {MAX_FEATURES:,} features, or too many to cross",
    Fault.UNREADABLE_BATCH: "the record batch cannot be unpacked",
    Fault.NOT_A_NUMBER: "a string in one of number_fields is not a number",
    Fault.BAD_ID: "the id is absent, or neither a string nor a number",
    Fault.BAD_TIME: "the time is absent, or neither a Unix time nor as in 2027-01-31T12:00:00Z",
    Fault.UNKNOWN_SCHEMA: "the registry has no usable schema with the message's id",
    Fault.UNDECODABLE: "the message does not fit its schema",
    Fault.TOO_MANY_HEADERS: f"the message has more than {MAX_HEADERS:,} headers",
}
