"""The settings for fields, as kernels look them up. Each kind of message has a spec."""

import json
import re
from collections.abc import Mapping
from functools import reduce
from secrets import randbits
from typing import NamedTuple, Self

import numpy as np

from logitd.model.arrays import Bytes, Integers
from logitd.model.compiled import entry, kernel
from logitd.model.features.alphabet import alphabet
from logitd.model.features.keys import ENVELOPE, ROOT, mix
from logitd.model.features.strings import CASELESS, VERBATIM, read_string
from logitd.model.fields import (
    BRANCH,
    FEATURES,
    ID,
    IGNORED,
    INHERITED,
    LABEL,
    OPTIONAL_ID,
    TIME,
    WEIGHT,
    FieldSettings,
    Path,
    role_in,
    with_branches,
)
from logitd.model.machine import float_bits

POSITIVE = ("1", "true")
NEGATIVE = ("0", "-1", "false")
ABSENT = -1


class Spec(NamedTuple):
    roles: Integers  # by the hash of a path
    labels: Integers  # by the hash of a spelling
    crosses: Integers  # a row for each: the hash of its name, its fields' bits, and then zeros
    alphabet: Integers  # empty unless a field is text
    root: int  # the path of the message itself
    root_role: int
    features_role: int
    needs: int  # the facts that a message must state
    salt: int  # changes no result; without it, chosen keys could crowd the set that finds repeats

    @classmethod
    def for_features(cls, settings: FieldSettings) -> Self:
        return cls._of(settings, {}, ())

    @classmethod
    def for_standard_samples(cls, settings: FieldSettings) -> Self:
        return cls._of(settings, {("label",): LABEL, ("weight",): WEIGHT}, ("features",))

    @classmethod
    def for_samples(cls, settings: FieldSettings) -> Self:
        facts = settings.facts()
        optional_id = dict.fromkeys(_only(facts, ID), OPTIONAL_ID)
        return cls._of(settings, _only(facts, LABEL | WEIGHT) | optional_id, settings.features_path)

    @classmethod
    def for_events(cls, settings: FieldSettings) -> Self:
        facts = _only(settings.facts(), WEIGHT | ID | TIME)
        return cls._of(settings, facts, settings.features_path)

    @classmethod
    def for_labels(cls, settings: FieldSettings, facts: Mapping[Path, int]) -> Self:
        return cls._of(settings, facts, None)

    @classmethod
    def _of(cls, settings: FieldSettings, facts: Mapping[Path, int], features: Path | None) -> Self:
        inside = settings.feature_roles()
        outside: dict[Path, int] = {(): IGNORED}
        for path, fact in facts.items():
            if features is not None and path[: len(features)] == features:
                inside[path[len(features) :]] = fact
            else:
                outside[path] = fact
        if features:
            outside[features] = FEATURES
        inside, outside = with_branches(inside), with_branches(outside)
        roles = {hash_path(path): role for path, role in inside.items()}
        roles |= {hash_path(path, ENVELOPE): role for path, role in outside.items()}
        labels = _spell(POSITIVE, 1) | _spell(NEGATIVE, 0)
        labels |= _spell(settings.positive_labels, 1) | _spell(settings.negative_labels, 0)
        root = ROOT if features == () else ENVELOPE
        return cls(
            _table(roles),
            _table(labels),
            _crosses(settings),
            alphabet() if settings.text_fields else np.zeros(0, np.int64),
            root,
            roles[root],
            role_in(inside, ()),
            sum(facts.values()) & ~(WEIGHT | OPTIONAL_ID) | FEATURES * bool(features),
            randbits(63) | 1,
        )


@kernel
def look_up(table: Integers, wanted: int) -> int:
    slot = wanted & (len(table) - 1)
    while table[slot, 1] != ABSENT and table[slot, 0] != wanted:
        slot = (slot + 1) & (len(table) - 1)
    return int(table[slot, 1])


@kernel
def role_of(spec: Spec, path: int, parent_role: int) -> int:
    role = look_up(spec.roles, path) if parent_role & BRANCH else ABSENT
    return parent_role & INHERITED if role == ABSENT else role


@entry
def number_spelling(value: float) -> int:
    return mix(~ROOT, float_bits(value + 0.0))


def hash_path(path: Path, root: int = ROOT) -> int:
    return reduce(lambda state, name: _hash(name, state, VERBATIM), path, root)


def _only(facts: Mapping[Path, int], wanted: int) -> dict[Path, int]:
    return {path: fact for path, fact in facts.items() if fact & wanted}


def _table(meanings: Mapping[int, int]) -> Integers:
    """Open addressing, mostly empty."""
    table = np.full((4 << len(meanings).bit_length(), 2), ABSENT, np.int64)
    for key, meaning in meanings.items():
        slot = key % len(table)
        while table[slot, 1] != ABSENT:
            slot = (slot + 1) % len(table)
        table[slot] = key, meaning
    return table


def _crosses(settings: FieldSettings) -> Integers:
    bits = settings.crossed()
    table = np.zeros((len(settings.crosses), 1 + len(bits)), np.int64)
    for row, cross in zip(table, settings.crosses, strict=True):
        words = hash_path((cross,), ENVELOPE), *(bits[name] for name in cross.split("*"))
        row[: len(words)] = words
    return table


def _spell(words: tuple[str, ...], label: int) -> dict[int, int]:
    """A word that reads as a number stands for that number too."""
    hashes = []
    for word in words:
        # The kernel folds the case of ASCII letters only.
        cases = {word, word.lower(), word.upper(), word.title()}
        hashes += [_hash(case, ROOT, CASELESS) for case in cases]
        if re.fullmatch(r"-?\d+(\.\d+)?", word):
            hashes.append(number_spelling(float(word)))
    return dict.fromkeys(hashes, label)


def _hash(text: str, state: int, style: int) -> int:
    return _hash_quoted(np.frombuffer(json.dumps(text).encode(), np.uint8), state, style)


@entry
def _hash_quoted(text: Bytes, state: int, style: int) -> int:
    return read_string(text, 0, state, style)[0]
