import json
import subprocess

import numpy as np
import pytest
from scipy.special import expit, log_expit
from sklearn.metrics import log_loss

from logitd import Model
from tests.support.deployment import LOGITD
from tests.support.samples import columns, make_samples, model_of

DRAW = np.random.default_rng(0)
X = DRAW.normal(size=(200, 2)).round(4)
Y = (DRAW.random(200) < expit(X @ [2, -1] + 0.5)).astype(int)
DESIGN = np.column_stack([np.ones(200), X])


def logitd(*arguments, status=0, **options):
    command = [*LOGITD, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def train(*arguments, **options):
    return json.loads(logitd("train", *arguments, "--json", **options))


@pytest.fixture
def table(tmp_path):
    np.savetxt(tmp_path / "points.txt", np.column_stack([X, Y]), "%g")
    return tmp_path / "points.txt"


def test_batch_follows_the_formula(table):
    weights = np.ones(3)
    for _ in range(500):
        weights += 0.001 * DESIGN.T @ (Y - expit(DESIGN @ weights))
    report = train(table, "--rule", "batch")
    assert report["weights"] == pytest.approx(weights, abs=1e-9)
    assert report["log_likelihood"] == pytest.approx(
        log_expit((2 * Y - 1) * (DESIGN @ weights)).sum()
    )


def test_decaying_follows_the_formula_for_each_seed(table):
    errors = []
    for seed in (8, 7):
        order, weights = np.random.default_rng(seed), np.ones(2)
        for j in range(5):
            for i, row in enumerate(order.permutation(200)):
                weights += (4 / (1 + j + i) + 0.0001) * (Y[row] - expit(X[row] @ weights)) * X[row]
        errors.insert(0, np.mean((X @ weights > 0) != Y))
    flags = "--rule", "decaying", "--passes", 5, "--seed", 7, "--repeats", 2, "--no-intercept"
    report = train(table, *flags, "--test", table)
    assert report["weights"] == pytest.approx(weights, abs=1e-9)
    assert (report["test_errors"], report["test_error"]) == (errors, pytest.approx(np.mean(errors)))


def test_lag_scores_blocks_before_learning_them_and_the_saved_model_is_the_same(tmp_path):
    samples = make_samples(30_000)
    rows, labels = columns(samples)
    model, ahead = Model(), []
    for start in range(0, len(rows), 7000):
        ahead += model.predict_proba(rows[start : start + 7000]).tolist()
        model.learn(rows[start : start + 7000], labels[start : start + 7000])

    lines = [json.dumps(sample) for sample in samples]
    lines.insert(5, '{"features": {"x": 1}}')
    report = train("-", "--lag", 7000, "--save", tmp_path / "model", input="\n".join(lines))
    assert (report["samples"], report["unlabelled"]) == (30_000, 1)
    assert report["log_loss"] == pytest.approx(log_loss(labels, ahead))
    assert next(iter(report["strongest"])).startswith("x, from -1.")

    asked = logitd(
        "predict", "--from", tmp_path / "model", "--file", "-", input="\n".join(lines[:5])
    )
    replies = [json.loads(line) for line in asked.splitlines()]
    assert [reply["id"] for reply in replies] == [1, 2, 3, 4, 5]
    assert [r["probability"] for r in replies] == model_of(samples).predict_proba(rows[:5]).tolist()


def test_a_test_file_has_the_column_types_of_the_training_file(tmp_path):
    (tmp_path / "test.csv").write_text("children,label\n1,1\n2,0\n")
    rows = "children,label\n" + "1,1\n2,0\n3+,1\n" * 50
    assert train("-", "--test", tmp_path / "test.csv", input=rows)["test_error"] == 0


def test_the_summary_names_features_and_keeps_their_text_harmless(tmp_path):
    (tmp_path / "mail.csv").write_text("word,kind\n" + "[bold]win\x1b[2J,Spam\nlunch,ham\n" * 400)
    flags = "--positive", "spam", "--negative", "ham", "--plot", tmp_path / "out.png"
    summary = logitd("train", tmp_path / "mail.csv", *flags)
    assert r"word = [bold]win\x1b[2J" in summary
    for title in ("error rate", "baseline", "log loss", "AUC", "false positives"):
        assert title in summary
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_failures_name_their_cause_and_overwrite_nothing(table, tmp_path):
    before = table.read_bytes()
    assert "would be overwritten" in logitd("train", table, "--save", table, status=2)
    assert "not a whole saved model" in logitd("predict", "--from", table, "{}", status=1)
    assert "no row with a label" in logitd("train", "-", input="", status=1)
    assert "row 2: the label is not" in logitd("train", "-", input="a,b\n1,0\n2,7\n", status=1)
    assert "lacks the columns ['a']" in logitd(
        "train", "-", "--test", table, input="a,b\n1,0", status=1
    )
    assert table.read_bytes() == before


def test_a_large_file_is_scored_again_only_for_json(tmp_path):
    path = tmp_path / "large.jsonl"
    path.write_text("".join(f"{json.dumps(sample)}\n" for sample in make_samples(60_000)))
    summary, facts = logitd("train", path), train(path)
    assert f"{facts['log_loss']:.4f}" in summary
    assert "on the file" not in summary
    assert facts["log_likelihood"] == pytest.approx(-60_000 * facts["fit"]["log_loss"])


def test_a_last_line_with_no_newline_has_its_features_named():
    lines = '{"features": {"a": "x"}, "label": 0}\n{"features": {"b": "y"}, "label": 1}'
    assert train("-", input=lines)["strongest"].keys() == {"a = x", "b = y"}
