"""A real Prometheus that scrapes one target, with the configuration and alerts in deploy/."""

import json
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import yaml

from logitd.local.process import Process, free_port
from logitd.local.programs import Program

PROMETHEUS = Program("prometheus", range(2, 100), "prometheus", "2")
DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"


@contextmanager
def prometheus(folder, target):
    """Yields a function that runs a query and returns its values."""
    address = f"127.0.0.1:{free_port()}"
    settings = yaml.safe_load((DEPLOY_DIRECTORY / "prometheus.yml").read_text())
    settings["rule_files"] = [str(DEPLOY_DIRECTORY / name) for name in settings["rule_files"]]
    [job] = settings["scrape_configs"]
    job |= {"scrape_interval": "1s", "static_configs": [{"targets": [target]}]}
    config = folder / "prometheus.yml"
    config.write_text(json.dumps(settings))
    command = [PROMETHEUS.path(), f"--config.file={config}", f"--web.listen-address={address}"]
    command.append(f"--storage.tsdb.path={folder / 'prometheus'}")

    def query(expression):
        url = f"http://{address}/api/v1/query?{urlencode({'query': expression})}"
        with build_opener(ProxyHandler({})).open(url) as response:
            return [float(series["value"][1]) for series in json.load(response)["data"]["result"]]

    with Process("Prometheus", command, folder / "prometheus.log") as process:
        process.wait_for("Server is ready to receive web requests")
        yield query
