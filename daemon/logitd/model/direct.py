"""From lines of JSON to a rule in one compiled call.

For a row or two, handing arrays back and forth costs Python more than the work itself. So the
state and the specs travel in a `Box`, which crosses as one pointer.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numba import typeof, types
from numba.experimental import structref
from numba.extending import overload

from logitd.model.arrays import Floats
from logitd.model.compiled import entry
from logitd.model.features.batches import Samples
from logitd.model.features.lines import find_lines
from logitd.model.features.reader import read_messages
from logitd.model.features.spec import Spec
from logitd.model.logistic import probabilities_of
from logitd.model.rules import auto, book

_RULES = {auto.State: auto, book.State: book}


@structref.register
class _BoxType(types.StructRef):  # type: ignore[misc]
    pass


class Box(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.define_proxy(Box, _BoxType, ["state", "samples", "features"])


@entry
def pack(state: Any, samples: Spec, features: Spec) -> Box:
    return Box(state, samples, features)


@entry
def learn_lines(box: Box, lines: bytes) -> int:
    """Return the number of lines learned, which is lower if a table must be resized first."""
    return len(_learn(box.state, read_lines(lines, box.samples)).scores)


@entry
def predict_lines(box: Box, lines: bytes) -> Floats:
    return probabilities_of(_score(box.state, read_lines(lines, box.features)))


class FusedKernels:
    """Those two for one state of a rule, without Numba's type dispatch in every call."""

    def __init__(self, state: Any, samples_spec: Spec, features_spec: Spec) -> None:
        self.state = state
        self._box = pack(state, samples_spec, features_spec)

    @cached_property
    def learn_lines(self) -> Callable[[bytes], int]:
        return self._bind(learn_lines)

    @cached_property
    def predict_lines(self) -> Callable[[bytes], Floats]:
        return self._bind(predict_lines)

    def _bind(self, function: Any) -> Callable[[bytes], Any]:
        return partial(function.compile((typeof(self._box), typeof(b""))), self._box)


class BadLineError(Exception):
    """Its arguments are the line's index and its `Fault`."""


@entry
def read_lines(lines: bytes, spec: Spec) -> Samples:
    samples = read_messages(find_lines(np.frombuffer(lines, np.uint8))[0], spec).samples
    for index, fault in enumerate(samples.faults):
        if fault:
            raise BadLineError(index, fault)
    return samples


def _learn(state: Any, samples: Samples) -> Any:
    """The `learn` of the rule whose state this is."""


def _score(state: Any, samples: Samples) -> Any:
    """The `score` of the rule whose state this is."""


def _choose(name: str) -> Any:
    def choose(state, samples):  # type: ignore[no-untyped-def]  # Numba inspects the signature
        function = getattr(_RULES[state.instance_class], name)
        return lambda state, samples: function(state, samples)

    return choose


overload(_learn)(_choose("learn"))
overload(_score)(_choose("score"))
