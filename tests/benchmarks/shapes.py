"""Seeded samples in five shapes. Each generator yields (features, label)."""

from collections import Counter

import numpy as np
from msgspec.json import encode

BLOCK = 10_000


def _blocks(count):
    draw = np.random.default_rng(0)
    return ((draw, min(BLOCK, count - start)) for start in range(0, count, BLOCK))


def _labels(draw, scores):
    return (draw.logistic(size=len(scores)) < scores).astype(int).tolist()


def _effect(ids):
    return np.sin(ids * 12.9898)


def click(count):
    """13 heavy-tailed integers, and 26 categories with from 3 to 10 million Zipf values."""
    names = [f"i{n}" for n in range(13)] + [f"c{n}" for n in range(26)]
    sizes = np.geomspace(3, 1e7, 26).astype(np.int64)
    for draw, size in _blocks(count):
        integers = draw.lognormal(np.linspace(0, 4, 13), 1.5, (size, 13)).astype(int)
        ids = draw.zipf(1.2, (size, 26)) % sizes + np.arange(26) * 10**7
        digits = (ids * 2654435761 % 2**32).astype(">u4").tobytes().hex(" ", 4).split()
        scores = 0.3 * _effect(ids).sum(1) + 0.2 * np.log1p(integers[:, :3]).sum(1) - 2
        for n, (row, label) in enumerate(
            zip(integers.tolist(), _labels(draw, scores), strict=True)
        ):
            yield dict(zip(names, row + digits[26 * n : 26 * n + 26], strict=True)), label


def floats(count, width, digits=5):
    names = [f"x{n}" for n in range(width)]
    for draw, size in _blocks(count):
        x = draw.normal(size=(size, width))
        labels = _labels(draw, 3 * x @ _effect(np.arange(1, width + 1)) / width**0.5)
        for row, label in zip((x.round(digits) if digits else x).tolist(), labels, strict=True):
            yield dict(zip(names, row, strict=True)), label


def text(count):
    """About 100 different words of a Zipf vocabulary of 100,000, each with its count."""
    words = np.array([f"{n * 2654435761 % 16 ** (3 + n % 6):x}" for n in range(100_000)], object)
    for draw, size in _blocks(count):
        ids = draw.zipf(1.1, (size, 125)) % len(words)
        for row, label in zip(words[ids], _labels(draw, 0.3 * _effect(ids).sum(1)), strict=True):
            yield dict(Counter(row)), label


# Each with a number of samples that takes some seconds to learn.
SHAPES = {
    "click": (click, 2_000_000),
    "dense": (lambda count: floats(count, 21), 3_000_000),
    "text": (text, 500_000),
    "tiny": (lambda count: floats(count, 2), 5_000_000),
    "wide": (lambda count: floats(count, 1000), 50_000),
}


def as_json(features, label):
    return encode({"features": features, "label": label})


def as_vw(features, label=None):
    """Vowpal Wabbit's text format, as short as it goes: a value of 1 is left out."""
    words = [
        f"{name}={value}" if type(value) is str else name if value == 1 else f"{name}:{value}"
        for name, value in features.items()
    ]
    return f"{'' if label is None else 2 * label - 1} | {' '.join(words)}"


def as_river(features):
    return {
        (f"{name}={value}" if type(value) is str else name): (1 if type(value) is str else value)
        for name, value in features.items()
    }
