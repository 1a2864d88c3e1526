"""For settings that give samples a form of their own: between that form and the standard one."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from logitd.model.features.batches import Texts
from logitd.model.fields import WHOLE, FieldSettings
from logitd.wire.files.chunk import Chunk
from logitd_client.encoding import encode

_object = msgspec.json.Decoder(dict[str, msgspec.Raw])


def features_in(message: bytes, form: FieldSettings) -> bytes:
    """Empty if it has none."""
    try:
        for name in form.features_path:
            message = bytes(_object.decode(message)[name])
    except (ValueError, KeyError, RecursionError):
        return b""
    return message


def as_requests(events: Iterable[Chunk], form: FieldSettings) -> Iterator[Chunk]:
    for chunk in events:
        rows = (features_in(message, form) or b"null" for message in chunk.texts.messages())
        yield chunk._replace(texts=Texts.of([b'{"features":%s}' % row for row in rows]))


def as_events(samples: Iterable[Chunk], form: FieldSettings) -> Iterator[Chunk]:
    for chunk in samples:
        events = (_event_of(_object.decode(message), form) for message in chunk.texts.messages())
        yield chunk._replace(texts=Texts.of([*map(encode, events)]))


def _event_of(sample: dict[str, msgspec.Raw], form: FieldSettings) -> dict[str, Any]:
    """A dotted key stands for its path."""
    features, names = sample.pop("features"), {"label": form.label_field}
    names["weight"] = form.weight_field or "weight"
    event = (
        _object.decode(features)
        if form.features_field == WHOLE
        else {form.features_field: features}
    )
    return event | {names[name]: value for name, value in sample.items()}
