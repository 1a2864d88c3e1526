"""Helm, and values that use every part of the chart."""

import json
import subprocess
from pathlib import Path

from logitd.local.programs import Program

HELM = Program("helm", range(3, 5), "kubernetes-helm", "4")
CHART = Path(__file__).parents[2] / "deploy" / "chart"
VALUES = {
    "settings": {"label_buffer": 5_000_000},
    "secretSettings": {"redis_password": {"name": "redis", "key": "password"}},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "models": [
        {"name": "default"},
        {
            "name": "Click_rate",
            "settings": {
                "table_bits": 20,
                "crosses": ["a*b"],
                "intercept": False,
                "threshold": 0.1,
            },
            "secretFiles": ["kafka"],
            "learner": {"replicas": 1},
            "server": {"scaleOnLag": {"enabled": True, "authenticationRef": "kafka"}},
        },
    ],
}


def helm(*arguments, values=VALUES):
    command = [HELM.path(), *arguments, CHART, "--values", "-"]
    return subprocess.run(
        command, input=json.dumps(values), capture_output=True, text=True, check=False
    )
