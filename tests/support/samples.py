"""Seeded samples, and ways to compare the models that have learned them."""

import hashlib
import math
import random

from logitd import Model


def make_samples(count, seed=0):
    draw = random.Random(seed)
    samples = []
    for _ in range(count):
        x, city, member = draw.gauss(0, 1), draw.randrange(50), draw.random() < 0.5
        score = 1.5 * x + city % 5 - 2 + member / 2
        features = {"x": round(x, 6), "city": f"c{city}", "member": member}
        features["user"] = f"u{draw.randrange(20_000)}"
        label = int(draw.random() < 1 / (1 + math.exp(-score)))
        samples.append({"features": features, "label": label})
    return samples


def columns(samples):
    return [sample["features"] for sample in samples], [sample["label"] for sample in samples]


def model_of(samples, **settings):
    model = Model(**settings)
    model.learn(*columns(samples))
    return model


def state_of(model):
    """Equal only for models whose every bit is equal."""
    tables = model.rule.tables.items()
    return {name: hashlib.sha256(table.rows.data).hexdigest() for name, table in tables}
