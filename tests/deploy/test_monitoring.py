"""The alerts and the dashboard, with a real Prometheus."""

import json
import math
import re
import subprocess
from pathlib import Path

import yaml

from tests.support.prometheus import prometheus
from tests.support.samples import make_samples
from tests.support.tools import require_tool
from tests.support.waiting import eventually

DEPLOY, CASES = Path(__file__).parents[2] / "deploy", Path(__file__).with_name("alerts.yml")
[GROUP] = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"]


def test_each_alert_has_a_test_case():
    cases = yaml.safe_load(CASES.read_text())["tests"]
    assert [f"Logitd{case['name']}" for case in cases] == [rule["alert"] for rule in GROUP["rules"]]


def test_each_alert_fires_for_its_fault_alone():
    subprocess.run([require_tool("promtool"), "test", "rules", CASES], check=True)


def test_every_expression_has_data_from_a_running_daemon(deployment):
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    expressions = [
        target["expr"].replace("$model", ".*").replace("$__rate_interval", "1m")
        for panel in panels
        for target in panel["targets"]
    ]
    expressions += (
        re.fullmatch(r"(.*) [<>]=? [\d.]+\n?", rule["expr"], re.S)[1] for rule in GROUP["rules"]
    )
    daemon, samples = deployment.start(label_window="1h").ready(), make_samples(300)
    with prometheus(deployment.folder, daemon.http) as query:
        eventually(lambda: query("logitd_samples_learned_total"))
        deployment.produce("samples", [*samples, "bad"])
        deployment.produce("requests", [*({"id": n} | s for n, s in enumerate(samples)), "bad"])
        deployment.produce(
            "labels", ({"id": n, "label": s["label"]} for n, s in enumerate(samples))
        )
        for expression in expressions:
            print(expression)
            eventually(lambda e=expression: any(map(math.isfinite, query(e))))
