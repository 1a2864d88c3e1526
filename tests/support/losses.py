"""Scoring `Model` on a stream of (features, label)."""

import gzip
import json

import numpy as np
from scipy.special import expit

from logitd import Model
from logitd.model.features.batches import Texts
from logitd.training.scoring import learn_late
from logitd_client.encoding import encode

PUBLIC_STREAMS = "phishing", "sms", "weather", "elec", "adult", "flights"


def public_stream(data, name):
    with gzip.open(data / "streams" / f"{name}.jsonl.gz") as lines:
        return [(sample["features"], sample["label"]) for sample in map(json.loads, lines)]


def parse(stream):
    messages = [encode({"features": features, "label": label}) for features, label in stream]
    samples = Model().read_samples(Texts.of(messages)).compact()
    assert not samples.faults.any()
    return samples


def predictions(samples, lag, **settings):
    """Each block of `lag` samples is predicted first, and learned afterwards."""
    steps = learn_late(Model(**settings).rule, [samples], lag)
    return expit(np.concatenate([step.scores for _, step in steps]))


def log_loss(probabilities, labels):
    p = np.clip(probabilities, 1e-7, 1 - 1e-7)
    return -np.log(np.where(labels, p, 1 - p)).mean()


def loss(samples, lag, **settings):
    return log_loss(predictions(samples, lag, **settings), samples.labels)
