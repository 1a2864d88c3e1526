"""Learning from a team's own events, beside the same rows as standard samples."""

from contextlib import ExitStack
from functools import partial

from msgspec.json import encode

from tests.benchmarks.bench import table
from tests.benchmarks.learning import logitd, preload
from tests.benchmarks.shapes import as_json, click, text
from tests.support.formats import avro, json_schema, protobuf, record
from tests.support.registry import Registry

FLAT = {"features_field": ".", "label_field": "clicked"}
TREATED = {"category_fields": "i0,i1,i2", "ignore_fields": "c24,c25", "crosses": "c0*c1,c2*i3"}
POOL = 50_000  # rows, which repeat, since the serializers are slow


def flat(features, label):
    return features | {"clicked": label}


def click_cases(url, folder):
    [(row, _)] = click(1)
    types = {
        name: "string" if type(value) is str else "int" for name, value in flat(row, 0).items()
    }
    members = (
        f"{kind.replace('int', 'int32')} {name} = {n};"
        for n, (name, kind) in enumerate(types.items(), 1)
    )
    writers = {
        "JSON Schema": (json_schema(url), 1_000_000),
        "Avro": (avro(url, record("Event", **types)), 200_000),
        "Protobuf": (
            protobuf(url, folder, {"e.proto": f"message E {{ {' '.join(members)} }}"}, "E"),
            300_000,
        ),
    }
    return {
        "standard": (as_json, 2_000_000, {}),
        "flat": (lambda *sample: encode(flat(*sample)), 2_000_000, FLAT),
        "flat; 3 categories, 2 ignored, 2 crosses": (
            lambda *s: encode(flat(*s)),
            2_000_000,
            FLAT | TREATED,
        ),
    } | {
        name: (lambda *sample, write=write: write(flat(*sample)), count, FLAT | {"registry": url})
        for name, (write, count) in writers.items()
    }


TEXT_CASES = {
    "words in an array": (lambda words, label: as_json({"t": [*words]}, label), 500_000, {}),
    "raw text": (
        lambda words, label: as_json({"t": " ".join(words)}, label),
        500_000,
        {"text_fields": "t"},
    ),
}


def race(bench, row, shape, cases):
    samples, contestants = list(shape(POOL)), {}
    with ExitStack() as stack:
        for name, (write, usual_count, settings) in cases.items():
            deployment, count = stack.enter_context(bench.deployment()), bench.scaled(usual_count)
            topic, pool = deployment.topic("samples"), [write(*sample) for sample in samples]
            preload(deployment, topic, (pool[number % POOL] for number in range(count)))
            contestants[name] = partial(logitd, bench, topic, count, **settings)
        speeds = bench.in_turn(contestants)
    first = next(iter(speeds.values()))
    for name, (rate, cpu, megabytes) in speeds.items():
        row(
            shape.__name__,
            name,
            f"{rate:,.0f}",
            f"{cpu:.2f}",
            f"{megabytes:.0f}",
            f"{rate / first.rate:.2f}",
        )


def run(bench):
    row = table("Events", "shape", "form", "samples/s", "CPU µs", "MB", "rate over the first's")
    with Registry() as registry:
        race(bench, row, click, click_cases(registry.url, bench.folder))
    race(bench, row, text, TEXT_CASES)
