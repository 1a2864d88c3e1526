"""What a message means, in plain Python on the standard library's parser.

It spells out the hash too: were that to change, stored models would lose their features.
"""

import json
import math
from decimal import ROUND_DOWN, Context

WORD = 2**64 - 1
ROOT, NUMBER, CATEGORY = 0x243F6A8885A308D3, 0x13198A2E03707344, 0x452821E638D01377
LABELS = {1: 1, 0: 0, -1: 0, "1": 1, "true": 1, "0": 0, "-1": 0, "false": 0}


class RefusedError(Exception):
    pass


class Members(list):
    """An object's keys and values, with any repeats."""


def read_sample(message):
    """Features as {key: value}, label and weight; or None for a message to reject."""
    try:
        value = json.loads(
            message.decode(), object_pairs_hook=Members, parse_int=number, parse_float=number
        )
        check_text(value, depth=0)
        insist(isinstance(value, Members))
        fields = [(name, v) for name, v in value if name in ("features", "label", "weight")]
        insist(len(dict(fields)) == len(fields))
        features, label, weight = map(dict(fields).get, ("features", "label", "weight"))
        insist(isinstance(features, list))
        return flatten(features), read_label(label), read_weight(weight)
    except (ValueError, RecursionError, RefusedError):
        return None


def number(text):
    """Digits past the 18th are ignored, which matters only next to a tie between two doubles."""
    rough = float(text)
    return (
        float(Context(18, ROUND_DOWN).create_decimal(text)) if 0 < abs(rough) < math.inf else rough
    )


def insist(condition):
    if not condition:
        raise RefusedError


def check_text(value, depth):
    if isinstance(value, str):
        value.encode()  # refuses half a surrogate pair
    elif isinstance(value, list):
        insist(depth < 32)
        for name, member in members(value):
            name.encode()
            check_text(member, depth + 1)


def members(container):
    if isinstance(container, Members):
        return container
    return [(str(position), item) for position, item in enumerate(container)]


def read_label(label):
    if isinstance(label, str | bool):
        label = str(label).encode().lower().decode()
    insist(isinstance(label, str | float) and label in LABELS)
    return LABELS[label]


def read_weight(weight):
    insist(weight is None or (isinstance(weight, float) and 0 <= weight <= 1e12))
    return 1.0 if weight is None else weight


def flatten(features):
    found, paths = {}, set()

    def visit(container, parent):
        for name, value in members(container):
            path = (*parent, *name.split("."))
            insist(path not in paths)
            paths.add(path)
            if isinstance(value, list):
                visit(value, path)
            elif isinstance(value, float):
                insist(math.isfinite(value))
                found[mix(path_hash(path), NUMBER) | 1] = value
            elif value is not None:
                in_set = isinstance(value, str) and not isinstance(container, Members)
                text = value if isinstance(value, str) else json.dumps(value)
                seed = path_hash(parent if in_set else path) ^ CATEGORY
                found[mix(text_hash(seed, text), CATEGORY) & ~1] = 1.0

    visit(features, ())
    return found


def path_hash(path):
    state = ROOT
    for name in path:
        state = text_hash(state, name)
    return state


def text_hash(state, text):
    data = text.encode()
    while len(data) >= 8:
        state, data = mix(state, int.from_bytes(data[:8], "little")), data[8:]
    return mix(state, int.from_bytes(data, "little") | (len(data) + 1) << 56)


def mix(state, word):
    product = (state ^ word) * 0x5851F42D4C957F2D
    return (product ^ product >> 64) & WORD
