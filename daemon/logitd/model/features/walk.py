"""Walks a message into features and facts. A value's *path* hashes the keys that lead to it."""

import math

import numpy as np

from logitd.model.arrays import Bytes
from logitd.model.compiled import kernel
from logitd.model.features import memo
from logitd.model.features.faults import MAX_DEPTH, MAX_FEATURES, Fault
from logitd.model.features.found import Found, Scratch, is_new, put
from logitd.model.features.keys import (
    ROOT,
    category_key,
    category_seed,
    field_of,
    number_key,
    position_path,
)
from logitd.model.features.roles import convert, fault_of, note_fact
from logitd.model.features.scalars import NULL, NUMBER, STRING, read_scalar
from logitd.model.features.spec import Spec, role_of
from logitd.model.features.strings import CASELESS, DOTTED, QUOTE, VERBATIM, read_string
from logitd.model.features.text import put_words
from logitd.model.features.words import byte_at, skip_space
from logitd.model.fields import (
    CATEGORY,
    FACTS,
    FEATURES,
    FIRST_CROSSED,
    LABEL,
    OPTIONAL_ID,
    PLAIN,
    TEXT,
    TREATMENT,
)
from logitd.model.machine import likely

OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY, COMMA, COLON = b"{}[],:"


@kernel
def is_container(byte: int) -> bool:
    return byte | 0x20 == OPEN_OBJECT


@kernel
def walk(text: Bytes, at: int, spec: Spec, scratch: Scratch, found: Found) -> tuple[int, int]:
    """Walks the container at `at`: where it ends, and its number of features or a fault negated."""
    stack, facts = scratch.stack, scratch.facts[0]
    parent, parent_role, closer, position = spec.root, spec.root_role, byte_at(text, at) + 2, 0
    at, depth, count, members, used = at + 1, 0, 0, 0, 0
    while count >= 0:
        byte, at = skip_space(text, at)
        if byte == closer:
            if depth == 0:
                return at + 1, count
            at, depth = at + 1, depth - 1
            parent, parent_role = stack[depth, 0], stack[depth, 1]
            closer, position = stack[depth, 2], stack[depth, 3]
            continue

        entry = scratch.memo[np.uint64(members & (len(scratch.memo) - 1))]
        context = parent + (position > 0)
        if closer == CLOSE_OBJECT and memo.matches(entry, context, text, at):
            path, role, at = entry.path, entry.role, at + entry.length
        else:
            start = at
            path, role, at = _next_member(text, at, spec, parent, parent_role, closer, position)
            if at < 0:
                return 0, -Fault.MALFORMED.value
            if closer == CLOSE_OBJECT and found.stamp % memo.EVERY == 1:
                memo.remember(entry, context, path, role, text, start, at)
        byte, at = skip_space(text, at)
        position, members = position + 1, members + 1
        if likely(role & TREATMENT != 0):
            used += 1
            if used > MAX_FEATURES:
                return 0, -Fault.TOO_MANY_FEATURES.value
            if not is_new(found, path):
                return 0, -Fault.REPEATED_KEY.value
        elif facts.stated & role & FACTS:
            return 0, -Fault.REPEATED_KEY.value
        else:
            facts.stated |= role

        if is_container(byte):
            if depth + 1 == MAX_DEPTH or role & FACTS & ~FEATURES:
                return 0, -(Fault.TOO_DEEP.value if depth + 1 == MAX_DEPTH else fault_of(role))
            stack[depth, 0], stack[depth, 1] = parent, parent_role
            stack[depth, 2], stack[depth, 3] = closer, position
            parent, parent_role = (ROOT, spec.features_role) if role & FEATURES else (path, role)
            closer, position, at, depth = byte + 2, 0, at + 1, depth + 1
            continue

        in_set = closer == CLOSE_ARRAY and _is_set_member(role & TREATMENT, byte)
        value = text, byte, at, parent if in_set else path, in_set, spec, scratch, found, count
        # With the role as a constant, the compiler drops all that a plain feature does not need.
        at, count = (
            _read_value(PLAIN, *value) if likely(role == PLAIN) else _read_value(role, *value)
        )
    return 0, count


@kernel
def _next_member(
    text: Bytes, at: int, spec: Spec, path: int, role: int, closer: int, position: int
) -> tuple[int, int, int]:
    """Steps over a comma, a key and a colon: the member's path and role, and the end or -1."""
    byte = byte_at(text, at)
    if position > 0:
        if byte != COMMA:
            return 0, 0, -1
        byte, at = skip_space(text, at + 1)
    if closer == CLOSE_ARRAY:
        path = position_path(path, position)
        return path, role_of(spec, path, role), at
    if byte != QUOTE:
        return 0, 0, -1
    while True:  # once for each part of a dotted key
        path, end = read_string(text, at, path, DOTTED)
        if end < 0:
            return 0, 0, -1
        role, at = role_of(spec, path, role), end - 1
        if likely(byte_at(text, at) == QUOTE):
            byte, at = skip_space(text, end)
            return path, role, at + 1 if byte == COLON else -1


@kernel
def _is_set_member(treatment: int, byte: int) -> bool:
    return treatment == CATEGORY or treatment == TEXT or (treatment == PLAIN and byte == QUOTE)


@kernel
def _read_value(
    role: int,
    text: Bytes,
    byte: int,
    start: int,
    path: int,
    in_set: bool,
    spec: Spec,
    scratch: Scratch,
    found: Found,
    before: int,
) -> tuple[int, int]:
    """Where a scalar ends, and the new number of features or a fault negated."""
    seed, count = ROOT if role & FACTS else category_seed(path), before
    style = CASELESS if role & LABEL else VERBATIM
    kind, text_hash, value, end = read_scalar(text, byte, start, seed, style)
    if end < 0:
        return 0, -Fault.MALFORMED.value
    if not likely(role == PLAIN):
        kind, text_hash, value = convert(
            text[start:end], kind, text_hash, value, role, seed, scratch
        )
        if not role & TREATMENT:
            if role & OPTIONAL_ID and (kind == NUMBER or (kind == STRING and end > start + 2)):
                scratch.facts[0].id = 1
            is_sound = not role & FACTS or note_fact(role, kind, text_hash, value, spec, scratch)
            return end, count if is_sound else -fault_of(role)
        if role & TREATMENT == TEXT and byte == QUOTE:
            kind, count = NULL, put_words(text, start, path, spec.alphabet, found, count)

    if kind != NULL:
        if not likely(abs(value) < math.inf):
            return 0, -(Fault.NOT_FINITE if math.isinf(value) else Fault.NOT_A_NUMBER).value
        key = number_key(path) if kind == NUMBER else category_key(text_hash)
        if not in_set or is_new(found, key):
            count = put(found, count, key, value, field_of(path, key))
    if not likely(role < FIRST_CROSSED):
        row = scratch.crossed[scratch.facts[0].crossed]
        row[0], row[1], row[2] = role, before, count
        scratch.facts[0].crossed += 1
    return end, count
