"""What a value that is no plain feature comes to, by the role of its field."""

import math

from logitd.model.arrays import Bytes
from logitd.model.compiled import kernel
from logitd.model.features import scalars
from logitd.model.features.conversions import LONGEST, hash_number, number_in, seconds_of, time_in
from logitd.model.features.faults import MAX_WEIGHT, Fault
from logitd.model.features.found import Scratch
from logitd.model.features.spec import ABSENT, Spec, look_up, number_spelling
from logitd.model.features.strings import unquote
from logitd.model.features.words import byte_at
from logitd.model.fields import (
    CATEGORY,
    FACTS,
    FEATURES,
    ID,
    LABEL,
    NUMBER,
    TEXT,
    TIME,
    TREATMENT,
    WEIGHT,
)

LETTER_T = ord("t")


@kernel
def convert(
    written: Bytes, kind: int, text_hash: int, value: float, role: int, seed: int, scratch: Scratch
) -> tuple[int, int, float]:
    """A scalar's kind, hash and value, as the type that its role wants. NaN if it is none."""
    treatment, spelling = role & TREATMENT, scratch.spelling
    wants_string = treatment == CATEGORY or treatment == TEXT or role & ID
    if wants_string and kind == scalars.NUMBER and not math.isinf(value):
        return scalars.STRING, hash_number(written, value, seed, spelling), 1.0
    if treatment == NUMBER and kind == scalars.BOOLEAN:
        return scalars.NUMBER, 0, 1.0 if byte_at(written, 0) == LETTER_T else 0.0
    if (treatment == NUMBER or role & TIME) and kind == scalars.STRING:
        length = unquote(written, 0, spelling[:LONGEST])
        if length <= 0:
            return scalars.NUMBER if length else scalars.NULL, 0, math.nan
        value = number_in(spelling[:length], spelling[LONGEST:])
        if role & TIME and math.isnan(value):
            value = time_in(spelling[:length])
        return scalars.NUMBER, 0, value
    return kind, text_hash, value


@kernel
def note_fact(
    role: int, kind: int, text_hash: int, value: float, spec: Spec, scratch: Scratch
) -> bool:
    """False if the value cannot be what its role says. A null states nothing."""
    facts, is_number = scratch.facts[0], kind == scalars.NUMBER
    if kind == scalars.NULL:
        return not role & FEATURES
    if role & LABEL:
        facts.label = look_up(spec.labels, number_spelling(value) if is_number else text_hash)
        return bool(facts.label != ABSENT)
    if role & WEIGHT:
        facts.weight = value
        return is_number and 0 <= value <= MAX_WEIGHT
    if role & ID:
        facts.id = text_hash | 1
        return kind == scalars.STRING
    facts.time = seconds_of(value)
    return role & TIME != 0 and is_number and not math.isnan(facts.time)


@kernel
def fault_of(role: int) -> int:
    """For a fact of the wrong type."""
    fact = role & FACTS
    if fact == LABEL or fact == WEIGHT:
        return Fault.BAD_LABEL.value if fact == LABEL else Fault.BAD_WEIGHT.value
    if fact == ID or fact == TIME:
        return Fault.BAD_ID.value if fact == ID else Fault.BAD_TIME.value
    return Fault.BAD_FEATURES.value
