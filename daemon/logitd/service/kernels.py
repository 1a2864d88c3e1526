"""Loads the kernels that a loop will call.

The first time on a machine that compiles them, which would outlast a lease or a group's session.
"""

import numpy as np
from msgspec import Raw

from logitd.api.model import Model
from logitd.broker.buffers import load_merge_kernels
from logitd.broker.records import Messages
from logitd.join.buffer import EVENT, Buffer
from logitd.join.matching import Frontier, match
from logitd.join.waiting import Waiting
from logitd.model.duplicates import DuplicateFilter
from logitd.model.features.batches import Samples, Texts
from logitd.model.features.lines import find_lines
from logitd.model.quality import Window
from logitd.service.answers import answer
from logitd.settings import Settings
from logitd_client.messages import Request


def load_for_learning(settings: Settings) -> None:
    model, window = Model.of(settings.model_settings), Window(settings.window, settings.threshold)
    texts, samples = Texts.of([b"{}"]), Samples.of_labels(np.ones(1), np.ones(1))
    model.read_samples(texts)
    window.add(samples, model.rule.learn(samples))
    ids = np.ones(1, np.int64)
    DuplicateFilter({}).drop_duplicates(texts, ids, ids, samples.weights)
    Messages.none().hash_header("")
    window.quality()
    load_merge_kernels()
    if settings.label_window:
        buffer, floats, integers = Buffer({}, 1), np.zeros(0), np.zeros(0, np.int64)
        nothing = Waiting(integers, floats, floats, floats, floats, floats, integers)
        buffer.admit(nothing, 0.0, integers)
        buffer.shares()
        find_lines(np.frombuffer(b"", np.uint8))
        frontier = Frontier(0.0, False, floats, floats, 0.0, 0.0, 0.0, 0.0)
        match(buffer.store, nothing, frontier, EVENT, integers, integers)


def load_for_serving(model: Model, settings: Settings) -> None:
    Messages.none().copy_range(0, 0)
    answer([Request(features=Raw(b"[1]"), explain=True)], model, 0, settings)


def load_all() -> None:
    """For either rule, and for lines of a file too."""
    for settings in (Settings(label_window="1s"), Settings(rule="decaying")):
        model = Model.of(settings.model_settings)
        load_for_learning(settings)
        load_for_serving(model, settings)
        model.learn([[1]], [1])
        model.predict_proba([[1]])
