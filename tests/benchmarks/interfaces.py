"""The other ways in: `Model`, the commands and the client, on small inputs and large."""

import asyncio
import csv
import os
import subprocess
import sys
from functools import partial
from typing import NamedTuple

from river.linear_model import LogisticRegression

from logitd import Model
from logitd_client import AsyncClient
from tests.benchmarks.bench import table, timed
from tests.benchmarks.peers import VW_FLAGS
from tests.benchmarks.shapes import SHAPES, as_json, as_river, as_vw, click
from tests.support.deployment import LOGITD


class Seconds(NamedTuple):
    value: float


def compare(bench, *functions):
    turns = {n: lambda f=function: Seconds(timed(f)) for n, function in enumerate(functions)}
    return [seconds.value for seconds in bench.in_turn(turns).values()]


def command(*words):
    return partial(subprocess.run, list(map(str, words)), check=True, stdout=subprocess.DEVNULL)


def models(bench):
    row = table(
        "`Model`, in µs a row",
        "shape",
        "learn one",
        "River",
        "predict one",
        "River",
        "learn many",
        "predict many",
    )
    for name, (shape, count) in SHAPES.items():
        samples = list(shape(bench.scaled(count // 100)))
        row(
            name,
            *(f"{1e6 * seconds / len(samples):.1f}" for seconds in time_models(bench, samples)),
        )


def time_models(bench, samples):
    ours, river, (rows, labels) = Model(), LogisticRegression(), zip(*samples, strict=True)
    convert = as_river if any(type(value) is str for value in rows[0].values()) else lambda row: row
    return compare(
        bench,
        lambda: [ours.learn([row], [label]) for row, label in samples],
        lambda: [river.learn_one(convert(row), label) for row, label in samples],
        lambda: [ours.predict_proba([row]) for row in rows],
        lambda: [river.predict_proba_one(convert(row)) for row in rows],
        lambda: ours.learn(rows, labels),
        lambda: ours.predict_proba(rows),
    )


def write_files(folder, samples, with_table):
    paths = [folder / f"samples.{kind}" for kind in ("jsonl", "csv", "vw")]
    with paths[0].open("wb") as lines, paths[1].open("w") as rows, paths[2].open("w") as vw:
        writer = csv.writer(rows, lineterminator="\n")
        for number, (features, label) in enumerate(samples):
            lines.write(as_json(features, label) + b"\n")
            vw.write(as_vw(features, label) + "\n")
            if with_table:
                writer.writerows(
                    [[*features, "label"]] * (number == 0) + [[*features.values(), label]]
                )
    return paths


def training(bench):
    row = table(
        "`train`, in seconds with start-up",
        "shape",
        "rows",
        "JSON Lines",
        "with `--json`",
        "CSV",
        "VW",
    )
    cases = [("click", click, 1000), *((n, s, bench.scaled(c)) for n, (s, c) in SHAPES.items())]
    for name, shape, count in cases:
        lines, rows, vw = write_files(bench.folder, shape(count), with_table=name != "text")
        os.sync()
        runs = [command(*LOGITD, "train", lines, *flags) for flags in ([], ["--json"])]
        runs += [command(*LOGITD, "train", rows)] if rows.stat().st_size else []
        runs.append(command(sys.executable, "-m", "vowpalwabbit", "-d", vw, *VW_FLAGS.split()))
        plain, scored, *tabled, last = (f"{seconds:.2f}" for seconds in compare(bench, *runs))
        row(name, f"{count:,}", plain, scored, *tabled or ["-"], last)


def commands(bench):
    row, count = table("Commands and the client", "", ""), bench.scaled(200_000)
    samples = list(click(count))
    lines, _, _ = write_files(bench.folder, samples, with_table=False)
    few = bench.folder / "few.jsonl"
    few.write_bytes(b"\n".join(as_json(*sample) for sample in samples[:10]))
    rows = [features for features, _ in samples]
    with bench.deployment() as deployment:
        deployment.start().ready()
        logitd, client = partial(deployment.command, check=True), deployment.client()

        def learn():
            for sample in samples:
                client.learn(*sample)
            client.flush()

        async def ask_together():
            async with AsyncClient(deployment.kafka, deployment.model) as other:
                for start in range(0, 20_000, 1000):
                    await asyncio.gather(*map(other.predict, rows[start : start + 1000]))

        following = deployment.enter_context(Model.follow(bench.servers.redis, deployment.model))
        cases = {
            "`--help`": command(*LOGITD, "--help"),
            "`send`, 10 rows": partial(logitd, "send", few),
            f"`send`, {count:,} rows": partial(logitd, "send", lines),
            "`status`": partial(logitd, "status"),
            "`predict`, one row": partial(logitd, "predict", "{}"),
            f"`predict --file`, {count:,} rows": partial(logitd, "predict", "--file", lines),
            f"`Client.learn`, {count:,} rows": learn,
            "`Client.predict`, 1,000 rows in turn": lambda: [*map(client.predict, rows[:1000])],
            f"`Client.predict_many`, {count:,} rows by 1,000": lambda: [
                client.predict_many(rows[start : start + 1000]) for start in range(0, count, 1000)
            ],
            "`AsyncClient.predict`, 20,000 rows, 1,000 at a time": lambda: asyncio.run(
                ask_together()
            ),
            "`Model.follow`, 20,000 rows in turn": lambda: [
                following.predict_proba([row]) for row in rows[:20_000]
            ],
        }
        for name, seconds in zip(cases, compare(bench, *cases.values()), strict=True):
            row(name, f"{seconds:.2f} s")


def run(bench):
    for part in (models, training, commands):
        if bench.only in part.__name__:
            part(bench)
