"""Made-up streams of many kinds, on which the constants of `auto` were chosen.

Each yields (features, label). Most draw their own shape from the seed.
"""

import numpy as np
from scipy.signal import lfilter


def _labels(rng, score):
    return (rng.random(len(score)) < 1 / (1 + np.exp(-score))).astype(int).tolist()


def _zipf(rng, size, n, power=1.1):
    p = np.arange(1.0, size + 1) ** -power
    return rng.choice(size, n, p=p / p.sum())


def _rows(columns, labels):
    """Columns by name to samples; NaN is missing."""
    for values, label in zip(
        zip(*(c.tolist() for c in columns.values()), strict=True), labels, strict=True
    ):
        yield {k: v for k, v in zip(columns, values, strict=True) if v == v}, label


def _table(x, labels):
    return _rows({f"x{j}": x[:, j] for j in range(x.shape[1])}, labels)


def clicks(n=60_000, seed=1):
    """13 heavy-tailed integers, some often missing, and 26 Zipf categories."""
    rng = np.random.default_rng(seed)
    columns, score = {}, np.zeros(n)
    for j in range(13):
        x = np.floor(rng.lognormal(rng.uniform(0, 4), rng.uniform(1, 2.5), n))
        present = rng.random(n) > (0, 0.2, 0.6)[j % 3]
        score += present * rng.normal(0, 0.3) * np.log1p(x) / np.log1p(x).std()
        columns[f"i{j}"] = np.where(present, x, np.nan)
    for j in range(26):
        size = int(10 ** rng.uniform(0.5, 5.5))
        c = _zipf(rng, size, n)
        score += rng.normal(0, rng.choice([0.03, 0.15, 0.4]), size)[c]
        columns[f"c{j}"] = c.astype(str)
    return _rows(columns, _labels(rng, score - score.mean() - 1.5))


def tfidf(n=15_000, seed=2, words=50_000):
    """Unit-length tf-idf documents drawn from 20 topics, half of which are positive."""
    rng = np.random.default_rng(seed)
    base = 1 / (np.arange(words) + 3.0)
    topics = base * np.exp(rng.normal(0, 1.2, (20, words)) * (rng.random((20, words)) < 0.25))
    topics = np.cumsum(topics / topics.sum(1, keepdims=True), 1)
    idf = -np.log1p(-np.exp(-60 * base / base.sum())) + 1
    for _ in range(n):
        topic = rng.integers(20)
        draws = rng.random(int(rng.lognormal(3.8, 0.6)) + 3)
        ids, counts = np.unique(np.searchsorted(topics[topic, :-1], draws), return_counts=True)
        x = (1 + np.log(counts)) * idf[ids]
        label = int(topic % 2) ^ int(rng.random() < 0.02)
        yield (
            dict(zip((f"w{i}" for i in ids), (x / np.linalg.norm(x)).tolist(), strict=True)),
            label,
        )


def tfidf_linear(n=20_000, seed=10):
    """The same documents, with a truth that is linear in a fifth of the words."""
    rng = np.random.default_rng(seed)
    w = rng.normal(0, 10, 20_000) * (rng.random(20_000) < 0.2)
    for x, _ in tfidf(n, seed, words=20_000):
        yield x, _labels(rng, np.array([sum(w[int(k[1:])] * v for k, v in x.items())]))[0]


def counts(n=30_000, seed=3):
    """20 related Pareto counts, often zero; the truth is linear in their logarithms."""
    rng = np.random.default_rng(seed)
    x = np.floor(rng.pareto(1.0, (n, 20)) * rng.lognormal(0, 1, 20) * rng.lognormal(0, 0.7, (n, 1)))
    score = np.log1p(x) @ rng.normal(0, 0.4, 20)
    return _table(x, _labels(rng, score - score.mean()))


def rare(n=200_000, seed=4):
    """About 0.1% positives."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 5))
    columns, score = {f"x{j}": x[:, j] for j in range(5)}, x @ [1, -0.7, 0.5, 0, 0]
    for size in (5, 50, 2000):
        c = _zipf(rng, size, n)
        score += rng.normal(0, 0.6, size)[c]
        columns[f"c{size}"] = c.astype(str)
    return _rows(columns, _labels(rng, score + np.log(0.001 / np.exp(score).mean())))


def linear(n=30_000, seed=5, width=21, strength=3.0):
    """Independent normal columns and a purely linear truth."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, width))
    return _table(x.round(4), _labels(rng, x @ rng.normal(0, strength / width**0.5, width)))


def wide(n=6_000, seed=6):
    return linear(n, seed, width=1000)


def correlated(n=30_000, seed=7):
    """30 columns that share 3 factors; half of the signal is in what they do not share."""
    rng = np.random.default_rng(seed)
    factors, own = rng.normal(size=(n, 3)), rng.normal(size=(n, 30))
    x = factors @ rng.normal(size=(3, 30)) + 0.3 * own
    return _table(x, _labels(rng, factors @ [1, -1, 0.5] + own @ rng.normal(0, 0.3, 30)))


def drifting(n=600_000, seed=8, memory=200_000):
    """6 numbers and 3 categories whose weights wander, forgetting over `memory` samples."""
    rng = np.random.default_rng(seed)
    w, keep = rng.normal(size=96), np.exp(-100 / memory)
    for _ in range(n // 100):
        w = keep * w + np.sqrt(1 - keep**2) * rng.normal(size=96)
        x, c = rng.normal(size=(100, 6)), rng.integers(30, size=(100, 3))
        score = 0.6 * (x @ w[:6] + w[6 + c + [0, 30, 60]].sum(1))
        columns = {f"x{j}": x[:, j] for j in range(6)} | {
            f"c{j}": c[:, j].astype(str) for j in range(3)
        }
        yield from _rows(columns, _labels(rng, score))


def flipping(n=1_020_000, seed=9, at=1_000_000, numbers=10, categories=0, levels=20, redraw=False):
    """At sample `at` every weight changes sign, or with `redraw` is drawn again."""
    rng = np.random.default_rng(seed)
    x, c = rng.normal(size=(n, numbers)), rng.integers(levels, size=(n, categories))

    def truth():
        w = rng.normal(size=numbers + categories * levels) * 4 / (numbers + categories) ** 0.5
        return x @ w[:numbers] + w[numbers + c + levels * np.arange(categories)].sum(1)

    before = truth()
    score = np.where(np.arange(n) < at, before, truth() if redraw else -before)
    columns = {f"x{j}": x[:, j] for j in range(numbers)}
    columns |= {f"c{j}": c[:, j].astype("U4") for j in range(categories)}
    return _rows(columns, _labels(rng, score))


def _between(rng, low, high):
    """Log-uniform. The generators below draw their own shape from the seed with it."""
    return low * (high / low) ** rng.random()


def _wander(rng, n, memory, width=1):
    """Columns of unit variance that forget over `memory` samples."""
    keep = np.exp(-1 / memory)
    start = keep * rng.normal(size=(1, width))
    return lfilter(
        [(1 - keep**2) ** 0.5], [1, -keep], rng.normal(size=(n, width)), axis=0, zi=start
    )[0]


def _scales(rng, n, width=1):
    """Wandering on a short, a middling and a long time scale at once."""
    parts = zip(rng.dirichlet([1.5] * 3), ((2, 30), (30, 1000), (1000, 30_000)), strict=True)
    return sum(share**0.5 * _wander(rng, n, _between(rng, *span), width) for share, span in parts)


def sensors(n=20_000, seed=0):
    """Related readings with a daily cycle and a hidden state, so that labels come in runs."""
    rng = np.random.default_rng(seed)
    width, day = rng.integers(3, 13), int(_between(rng, 12, 400))
    hour = np.arange(n) % day / day
    cycle = np.sin(2 * np.pi * (hour[:, None] + rng.random(width))) * rng.random(width)
    x = _scales(rng, n, width) + cycle + _scales(rng, n, 2) @ rng.normal(0, 0.7, (2, width))
    score = x @ rng.normal(size=width)
    score = score / score.std() + rng.uniform(0, 0.5) * np.sin(4 * np.pi * hour)
    score += _between(rng, 0.15, 1.5) * _scales(rng, n)[:, 0]
    x = np.where(rng.random(width) < 0.3, np.exp(x / 2), x) * 10 ** rng.uniform(-2, 2, width)
    return _table(np.c_[x, hour], _labels(rng, _between(rng, 1, 8) * (score - rng.uniform(0, 1))))


def regimes(n=20_000, seed=0):
    """Hidden regimes come and go; each shifts the readings, the weights and the base rate."""
    rng = np.random.default_rng(seed)
    width, count = rng.integers(3, 11), rng.integers(2, 9)
    regime = rng.integers(count, size=n)[np.cumsum(rng.random(n) < 1 / _between(rng, 50, 5000))]
    x = _wander(rng, n, _between(rng, 1, 100), width)
    x += rng.normal(0, _between(rng, 0.2, 1.5), (count, width))[regime]
    w = rng.normal(size=width) + rng.normal(0, _between(rng, 0.1, 1), (count, width))
    score = (x * w[regime]).sum(1) / width**0.5 + rng.normal(0, _between(rng, 0.2, 1.5), count)[
        regime
    ]
    return _table(x, _labels(rng, _between(rng, 1, 5) * (score - score.mean())))


def machines(n=20_000, seed=0):
    """A state that persists for many samples, and readings that hint at it."""
    rng = np.random.default_rng(seed)
    spells = rng.exponential(_between(rng, 5, 300) * np.tile([1, rng.uniform(0.2, 1)], n))
    state = np.searchsorted(np.cumsum(np.ceil(spells)), np.arange(n)) % 2
    width = rng.integers(3, 11)
    x = _scales(rng, n, width) + state[:, None] * rng.normal(0, _between(rng, 0.2, 1), width)
    return _table(x, (state ^ (rng.random(n) < _between(rng, 0.001, 0.05))).tolist())


def alarms(n=20_000, seed=0):
    """The label says that a blend of readings is above a limit, which follows its recent level."""
    rng = np.random.default_rng(seed)
    width, rate = rng.integers(2, 11), 1 / _between(rng, 10, 3000)
    x = _scales(rng, n, width)
    level = x @ (rng.normal(size=width) * rng.exponential(size=width))
    excess = level - lfilter([rate], [1, rate - 1], level)
    score = _between(rng, 3, 50) * (excess / excess.std() - rng.random())
    return _table(x, _labels(rng, score))


def events(n=40_000, seed=0):
    """A log of categories, with seasons and shocks that an hour, a day or a level shares."""
    rng = np.random.default_rng(seed)
    hour = (np.arange(n) / _between(rng, 4, 200)).astype(int)
    day, shock = hour // 24, _between(rng, 0.2, 1)
    days = day[-1] + 1
    score = shock * (
        _wander(rng, 24 * days, _between(rng, 1, 12))[hour, 0] + rng.normal(size=days)[day]
    )
    score += rng.uniform(0, 0.7) * np.sin(2 * np.pi * (day / _between(rng, 30, 400) + rng.random()))
    score += rng.uniform(0, 1) * np.sin(2 * np.pi * hour / 24) + rng.normal(0, 0.2, 7)[day % 7]
    columns = {
        "hour": (hour % 24).astype(rng.choice([str, float])),
        "weekday": (day % 7).astype(str),
    }
    if rng.random() < 0.5:
        columns["month"] = (day // 30 % 12).astype(str)
    for j in range(rng.integers(2, 8)):
        size = int(_between(rng, 3, 5000))
        c = _zipf(rng, size, n, rng.uniform(0.3, 1.3))
        score += rng.normal(0, _between(rng, 0.05, 0.8), size)[c]
        score += (
            shock * rng.uniform(0, 0.6) * _wander(rng, days, _between(rng, 0.3, 30), size)[day, c]
        )
        columns[f"c{j}"] = c.astype(str)
    columns["amount"] = rng.lognormal(4, 1, n).round()
    score += rng.normal(0, 0.3) * np.log1p(columns["amount"])
    return _rows(columns, _labels(rng, score - score.mean() - rng.uniform(0, 3)))


def census(n=15_000, seed=0):
    """Related categories and numbers, with thresholds, humps, spikes at zero and missing cells."""
    rng = np.random.default_rng(seed)
    factors, columns, score = rng.normal(size=(n, 3)), {}, np.zeros(n)
    for j in range(rng.integers(6, 17)):
        z = factors @ rng.normal(0, 0.5, 3) + rng.normal(size=n)
        z /= z.std()
        kind = rng.choice(["category", "level", "amount", "spike"], p=[0.4, 0.25, 0.2, 0.15])
        if kind == "category":
            x = np.searchsorted(np.sort(rng.normal(size=int(_between(rng, 1, 60)))), z)
            effect, x = rng.normal(size=60)[x], x.astype(str)
        elif kind == "spike":
            x = (z > rng.uniform(0.3, 1.8)) * rng.lognormal(6, 1, n).round(-1)
            effect = rng.normal() * (x > 0) + rng.normal(0, 3) * (x > _between(rng, 200, 1500))
        else:
            x = (z * _between(rng, 1, 15) + 50 if kind == "level" else np.exp(z + 5)).round()
            x[rng.random(n) < rng.choice([0, 0, 0.2])] = np.nan
            effect = (z, z + rng.normal(0, 0.5) * z * z, 2.0 * (z > rng.normal()))[rng.integers(3)]
        columns[f"{kind}{j}"] = x
        score += rng.normal() * rng.choice([0.1, 1, 1]) * effect
    return _rows(
        columns,
        _labels(rng, _between(rng, 1, 5) * ((score - score.mean()) / score.std() - rng.random())),
    )


def messages(n=6_000, seed=0):
    """Short bags of words, as flags, ones or counts, in two nearly separable classes."""
    rng = np.random.default_rng(seed)
    words, share, noise = (
        int(_between(rng, 2000, 40_000)),
        _between(rng, 0.05, 0.5),
        _between(rng, 0.001, 0.03),
    )
    tastes = rng.normal(0, rng.uniform(0.7, 1.8), (2, 1, words)) + rng.normal(0, 0.8, (2, 5, words))
    topics = np.exp(tastes) / (np.arange(words) + 10.0)
    topics = np.cumsum(topics / topics.sum(2, keepdims=True), 2)
    lengths, repeats = _between(rng, 6, 30) * rng.lognormal(0, 0.3, 2), rng.uniform(0, 0.2)
    value, sent = (lambda count: True, lambda count: 1.0, float)[seed % 3], []
    for _ in range(n):
        label = int(rng.random() < share)
        draws = rng.random(1 + int(lengths[label] * rng.lognormal(0, 0.6)))
        ids, seen = np.unique(
            np.searchsorted(topics[label, rng.integers(5), :-1], draws), return_counts=True
        )
        fresh = (
            {f"w{i}": value(c) for i, c in zip(ids, seen, strict=True)},
            label ^ int(rng.random() < noise),
        )
        sent.append(sent[rng.integers(len(sent))] if sent and rng.random() < repeats else fresh)
    return iter(sent)


def ratings(n=1_200, seed=0):
    """A small table of related answers on scales of two to five steps."""
    rng = np.random.default_rng(seed)
    width = rng.integers(4, 25)
    z = rng.normal(size=(n, 2)) @ rng.normal(0, 0.7, (2, width)) + rng.normal(size=(n, width))
    x = np.stack([np.searchsorted(np.sort(rng.normal(size=rng.integers(1, 5))), c) for c in z.T], 1)
    steps = (rng.normal(size=width) + rng.normal(0, rng.uniform(0, 1), (5, width))).cumsum(0)
    score = steps[x, np.arange(width)] @ rng.exponential(size=width)
    return _table(
        x.astype(float), _labels(rng, _between(rng, 1, 8) * (score - score.mean()) / score.std())
    )
