"""Log loss beside Vowpal Wabbit's and River's, each at its default and at its best in hindsight."""

import os
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from river import linear_model, optim, preprocessing
from vowpalwabbit import Workspace

from tests.benchmarks.bench import table
from tests.support import streams
from tests.support.losses import PUBLIC_STREAMS, log_loss, loss, parse, public_stream

VW_GRID = [
    "",
    *(f"-l {rate}" for rate in (0.03, 0.1, 2, 10, 30)),
    *(f"--power_t 0 -l {rate}" for rate in (0.02, 0.1, 0.5, 2, 5, 20)),
    *(f"--ftrl --ftrl_alpha {alpha}" for alpha in (0.03, 0.1, 0.3, 1, 3)),
    "--coin",
    "--pistol",
]
RIVER_GRID = [
    lambda: None,
    lambda: optim.SGD(0.1),
    lambda: optim.SGD(0.003),
    lambda: optim.AdaGrad(0.1),
    lambda: optim.AdaGrad(0.5),
    optim.FTRLProximal,
]

# The constants of `auto` were chosen with other seeds than this.
SEED = 2027
MADE_UP = {
    "click log": lambda: streams.clicks(10_000, SEED),
    "tf-idf text": lambda: streams.tfidf(5000, SEED, words=10_000),
    "short messages": lambda: streams.messages(4000, SEED),
    "heavy-tailed counts": lambda: streams.counts(30_000, SEED),
    "0.1% positives": lambda: streams.rare(100_000, SEED),
    "linear": lambda: streams.linear(30_000, SEED),
    "event log": lambda: streams.events(40_000, SEED),
    "sensors": lambda: streams.sensors(20_000, SEED),
}


def one_hot(features):
    numbers = {name: v for name, v in features.items() if not isinstance(v, str | bool)}
    return numbers, {f"{name}={v}": 1 for name, v in features.items() if name not in numbers}


def vw_losses(folder, stream, lag, grid):
    """Each block is shown without its labels first. Names are spelled so that none can clash."""
    ids, lines, scored = {}, [], []
    for start in range(0, len(stream), lag):
        block = []
        for features, label in stream[start : start + lag]:
            numbers, categories = one_hot(features)
            pairs = (numbers | categories).items()
            block.append((label, " ".join(f"f{ids.setdefault(n, len(ids))}:{v}" for n, v in pairs)))
        lines += [f"| {text}\n" for _, text in block]
        lines += [f"{2 * label - 1} | {text}\n" for label, text in block]
        scored += [True] * len(block) + [False] * len(block)
    source, output = folder / "samples.vw", folder / "predictions"
    source.write_text("".join(lines))
    for flags in grid:
        common = "--quiet -b 22 --loss_function logistic --link logistic"
        Workspace(f"-d {source} -p {output} {common} {flags}").finish()
        yield log_loss(np.loadtxt(output)[scored], [label for _, label in stream])


def river_losses(stream, lag):
    """Categories are one-hot. Numbers are standardised, unless they are words."""
    rows, scaler = [one_hot(features) for features, _ in stream], preprocessing.StandardScaler()
    sparse = len({name for numbers, _ in rows for name in numbers}) > 1000
    scale = (lambda numbers: numbers) if sparse else scaler.transform_one
    models = [linear_model.LogisticRegression(optimizer()) for optimizer in RIVER_GRID]
    probabilities = []
    for start in range(0, len(stream), lag):
        for numbers, categories in rows[start : start + lag]:
            x = scale(numbers) | categories
            probabilities.append([model.predict_proba_one(x)[True] for model in models])
        for number in range(start, min(start + lag, len(stream))):
            (numbers, categories), label = rows[number], stream[number][1]
            scaler.learn_one(numbers)
            x = scale(numbers) | categories
            for model in models:
                model.learn_one(x, label)
    return [
        log_loss(column, [label for _, label in stream]) for column in np.transpose(probabilities)
    ]


def compare(bench, title, named_streams):
    for lag, horizon in ((500, 500), (1, 0)):
        columns = "logitd", "VW default", "River default", "best tuned", "logitd over best"
        row, ratios = table(f"{title}: lag {lag}, horizon {horizon}", "stream", *columns), []
        for name, stream in named_streams.items():
            if len(stream) > 5 * lag:
                ours = loss(parse(stream), lag, horizon=horizon)
                vw, river = (
                    [*vw_losses(bench.folder, stream, lag, VW_GRID)],
                    river_losses(stream, lag),
                )
                best = np.nanmin(vw + river)
                ratios.append(ours / best)
                row(
                    name, *(f"{x:.4f}" for x in (ours, vw[0], river[0], best)), f"{ours / best:.3f}"
                )
        row("geometric mean", "", "", "", "", f"{geometric_mean(ratios):.3f}")


def long_lags(bench, public):
    row = table("Labels later than the horizon", "stream", "lag", "logitd", "VW default", "ratio")
    cases = [(name, stream, 5000) for name, stream in public.items() if len(stream) > 40_000]
    for memory in (1_000_000, 200_000, 50_000, 20_000):
        stream = list(streams.drifting(1_000_000, SEED, memory))
        cases.append((f"drift that forgets in {memory:,}", stream, 50_000))
    for name, stream, lag in cases:
        ours, [theirs] = loss(parse(stream), lag), vw_losses(bench.folder, stream, lag, [""])
        row(name, f"{lag:,}", f"{ours:.4f}", f"{theirs:.4f}", f"{ours / theirs:.3f}")


def run(bench):
    public = {}
    if data := os.environ.get("LOGITD_DATA"):
        public = {name: public_stream(Path(data), name) for name in PUBLIC_STREAMS}
    if public and bench.only in "public":
        compare(bench, "Public streams", public)
    if bench.only in "made-up":
        compare(bench, "Made-up streams", {name: list(make()) for name, make in MADE_UP.items()})
    if bench.only in "late":
        long_lags(bench, public)
