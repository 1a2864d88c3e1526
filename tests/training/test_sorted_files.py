"""`train` and `send` on files that are sorted by label."""

import gzip
import json
import subprocess

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from logitd import Model
from logitd.state.file import read_file
from tests.support.deployment import LOGITD, environment
from tests.support.samples import make_samples, state_of

LABELS = np.repeat([0, 1], 500)
POINTS = (np.random.default_rng(7).normal(size=(1000, 2)) - np.outer(LABELS, [2.5, 1])).round(2)
ROWS = [{"x": x, "y": y} for x, y in POINTS.tolist()]
SORTED_CSV = "x,y,label\n" + "".join(
    f"{row['x']},{row['y']},{label}\n" for row, label in zip(ROWS, LABELS, strict=True)
)


@pytest.fixture
def sorted_csv(tmp_path):
    (tmp_path / "sorted.csv").write_text(SORTED_CSV)
    return tmp_path / "sorted.csv"


def run_train(*arguments, **options):
    command = [*LOGITD, "train", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options)


def to_json_lines(samples):
    return "".join(f"{json.dumps(sample)}\n" for sample in samples)


def consume_samples(deployment, count):
    messages = deployment.consume(deployment.topic("samples"), count)
    return [json.loads(message.value()) for message in messages]


def test_train_shuffles_a_sorted_file_and_says_so(sorted_csv):
    process = run_train(sorted_csv, "--json")
    report = json.loads(process.stdout)
    assert (report["grouped_by_label"], report["shuffled"], report["samples"]) == (True, True, 1000)
    assert report["fit"]["auc"] > 0.96
    assert "were shuffled" in process.stderr


def test_the_books_constant_rule_keeps_the_order(sorted_csv):
    report = json.loads(run_train(sorted_csv, "--rule", "constant", "--json").stdout)
    assert (report["grouped_by_label"], report["shuffled"]) == (True, False)


def test_a_large_sorted_file_or_pipe_gives_the_model_of_an_explicit_shuffle(tmp_path):
    samples = sorted(make_samples(60_000), key=lambda sample: sample["label"])
    lines = to_json_lines([{"features": {"x": 1}}, *samples])
    (path := tmp_path / "sorted.jsonl").write_text(lines)
    summaries = [
        run_train(path, "--shuffle", "--save", tmp_path / "explicit").stdout,
        run_train(path, "--save", tmp_path / "file").stdout,
        run_train("-", "--save", tmp_path / "pipe", input=lines).stdout,
    ]
    states = [state_of(Model.load(tmp_path / name)) for name in ("explicit", "file", "pipe")]
    assert states[0] == states[1] == states[2]
    assert summaries[1] == summaries[2]
    assert "Dropped 1 rows" in summaries[1]
    assert "were shuffled" in summaries[1]

    summary = run_train("-", "--no-shuffle", "--save", tmp_path / "ordered", input=lines).stdout
    assert "do not measure the model" in summary
    assert "on the file" in summary
    assert read_file(tmp_path / "ordered").header.quality is None


def test_sorted_flights_give_the_figures_of_the_shuffled_file(data, tmp_path):
    with gzip.open(data / "streams" / "flights.jsonl.gz") as file:
        samples = [json.loads(line) for line, _ in zip(file, range(60_000), strict=False)]
    np.random.default_rng(1).shuffle(samples)
    shuffled, from_sorted = (
        json.loads(run_train("-", "--json", input=to_json_lines(rows)).stdout)
        for rows in (samples, sorted(samples, key=lambda sample: sample["label"]))
    )
    assert (shuffled["shuffled"], from_sorted["shuffled"]) == (False, True)
    for column in ("unseen", "fit"):
        for figure in ("auc", "log_loss"):
            assert from_sorted[column][figure] == pytest.approx(shuffled[column][figure], rel=0.02)


def test_send_shuffles_a_sorted_file_for_the_daemon(deployment, sorted_csv):
    assert "were shuffled" in deployment.command("send", sorted_csv, check=True).stdout
    deployment.start("--role", "learn")
    deployment.learned(1000)
    assert roc_auc_score(LABELS, deployment.stored_model().predict_proba(ROWS)) > 0.96


def test_send_shuffles_a_short_pipe_like_a_file_unless_told_not_to(deployment, sorted_csv):
    deployment.command("send", sorted_csv, check=True)
    deployment.command("send", "-", input=SORTED_CSV, check=True)
    assert "sent in that order" in deployment.command("send", sorted_csv, "--no-shuffle").stderr
    samples = consume_samples(deployment, 3000)
    assert samples[:1000] == samples[1000:2000] != samples[2000:]
    assert [sample["features"] for sample in samples[2000:]] == ROWS
    assert sorted(samples[:1000], key=str) == sorted(samples[2000:], key=str)


def test_send_publishes_a_live_pipe_as_it_arrives_and_reports_its_order(deployment):
    samples = [{"features": {"x": index}, "label": index // 50} for index in range(100)]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = environment(deployment.settings)
    with subprocess.Popen([*LOGITD, "send", "-"], env=env, text=True, **pipes) as process:
        for start, end in ((0, 1), (1, 60)):
            print(to_json_lines(samples[start:end]), end="", file=process.stdin, flush=True)
            assert consume_samples(deployment, end) == samples[:end]
        stdout, stderr = process.communicate(to_json_lines(samples[60:]))
    assert consume_samples(deployment, 100) == samples
    assert "sent 100 samples" in stdout
    assert "sent in that order" in stderr


def test_send_publishes_the_rows_of_a_pipe_that_precede_an_error(deployment):
    lines = to_json_lines(make_samples(3)) + '{"features": {"x": "%s"}, "label": 1}' % ("x" * 10**6)
    process = deployment.command("send", "-", input=lines)
    assert (process.returncode, "3 samples were sent before" in process.stderr) == (1, True)
    assert consume_samples(deployment, 3) == make_samples(3)


def test_send_numbers_later_passes_in_a_header(deployment):
    lines = to_json_lines(make_samples(200))
    deployment.command("send", "-", "--passes", 3, input=lines, check=True)
    messages = deployment.consume(deployment.topic("samples"), 600)
    assert [json.loads(message.value()) for message in messages] == make_samples(200) * 3
    assert [message.headers() for message in messages] == (
        [None] * 200 + [[("logitd_pass", b"2")]] * 200 + [[("logitd_pass", b"3")]] * 200
    )
