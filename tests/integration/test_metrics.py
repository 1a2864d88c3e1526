import subprocess

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from sklearn.metrics import log_loss, roc_auc_score

from logitd import Model
from tests.support.prometheus import prometheus
from tests.support.samples import columns, make_samples
from tests.support.tools import require_tool
from tests.support.waiting import eventually


def test_prometheus_gets_the_figures_of_predictions_made_before_learning(deployment):
    samples = make_samples(15_000)
    daemon = deployment.start(horizon=0).ready()
    deployment.produce("samples", samples)

    model, (rows, labels) = Model(horizon=0), columns(samples)
    p = np.empty(len(rows))
    for index, (row, label) in enumerate(zip(rows, labels, strict=True)):
        [p[index]] = model.predict_proba([row])
        model.learn([row], [label])
    wrong = (p > 0.5) != labels

    with prometheus(deployment.folder, daemon.http) as query:
        eventually(lambda: query("logitd_samples_learned_total") == [15_000])
        eventually(lambda: query("logitd_mistakes_total") == [wrong.sum()])
        labels, p = labels[-10_000:], p[-10_000:]
        assert query("logitd_error_rate") == [pytest.approx(wrong[-10_000:].mean())]
        assert query("logitd_log_loss") == [pytest.approx(log_loss(labels, p), rel=1e-5)]
        assert query("logitd_auc") == [pytest.approx(roc_auc_score(labels, p), abs=1e-3)]
        assert query("sum(logitd_outcomes_total)") == [15_000]
        eventually(lambda: query("logitd_consumer_lag") == [0])

    text = daemon.get("/metrics")[1]
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    assert {sample.labels["model"] for sample in samples} == {deployment.model}


def test_the_metrics_pass_promtool(deployment):
    check = [require_tool("promtool"), "check", "metrics"]
    daemon = deployment.start(label_window="1h").ready()
    deployment.produce("samples", make_samples(100))
    deployment.client().predict({})
    eventually(lambda: daemon.metric("samples_learned_total") == 100)
    text = daemon.get("/metrics")[1]
    lint = subprocess.run(check, input=text, capture_output=True, text=True, check=False)
    assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
