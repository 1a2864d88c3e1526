"""The docs say what the code does."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from logitd import Model
from logitd.local.process import free_port
from logitd.model.features.batches import Texts
from logitd.model.features.faults import Fault
from logitd.service.monitor import Monitor
from logitd.settings import Settings, load_settings
from logitd.wire.requests import ERROR_CODES
from tests.support.chart import helm
from tests.support.deployment import LOGITD, environment
from tests.support.samples import make_samples, model_of
from tests.support.tools import require_tool
from tests.support.waiting import eventually

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(text, language):
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found
    return found


def first_cells(text):
    """The code spans in the first column of a page's tables."""
    return {
        name
        for cell in re.findall(r"^\|(.*?)\|", text, re.M)
        for name in re.findall("`(.*?)`", cell)
    }


def test_every_setting_is_listed_and_the_example_loads(tmp_path):
    text = page("configuration")
    others = page("security") + page("events") + page("labels").split("## How it works")[0]
    assert first_cells(text.split("## Settings", 1)[1]) | {
        name for name in first_cells(others) if re.fullmatch("[a-z_]+", name)
    } == {field.name for field in fields(Settings)}
    (tmp_path / "example.toml").write_text(blocks(text, "toml")[0])
    assert load_settings(tmp_path / "example.toml").model == "spam"


def test_every_series_is_listed():
    families = Monitor("default", ["learner", "server"], 60).series.registry.collect()
    names = {family.name + "_total" * (family.type == "counter") for family in families}
    assert first_cells(page("metrics").split("## Quality")[1]) == names


def test_every_reason_and_error_code_is_listed():
    listed = first_cells(page("messages").split("## What is refused")[1])
    assert listed == {*ERROR_CODES, *(fault.reason for fault in Fault)}


def test_links_lead_somewhere():
    for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", path.read_text()):
            assert (path.parent / target).exists(), (path, target)
            if anchor:
                titles = re.findall(r"^#+ (.*)", (path.parent / target).read_text(), re.M)
                assert anchor in [
                    re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles
                ]


def test_every_alert_is_listed_and_the_charts_example_is_valid():
    alerts = re.findall(r"alert: (\w+)", (ROOT / "deploy/alerts.yml").read_text())
    assert {name for name in first_cells(page("deployment")) if "Logitd" in name} == {*alerts}
    [values] = blocks(page("deployment"), "yaml")
    assert "ScaledObject" in helm("template", values=yaml.safe_load(values)).stdout


def test_the_prometheus_configuration_is_valid():
    command = [require_tool("promtool"), "check", "config", ROOT / "deploy/prometheus.yml"]
    subprocess.run(command, check=True)


def test_the_python_examples_run(deployment):
    deployment.start().ready()
    for code in blocks(page("python") + page("labels"), "python"):
        code = code.replace("127.0.0.1:9092", deployment.kafka).replace("default", deployment.model)
        code = code.replace("redis://127.0.0.1:6379/0", deployment.settings["redis"])
        assert "0." in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_example_of_an_event_is_read_as_the_page_says():
    [event], [settings] = blocks(page("events"), "json"), blocks(page("events"), "toml")
    model = Model.of(Settings(rule="constant", **tomllib.loads(settings)).model_settings)
    model.rule.learn(model.read_samples(Texts.of([event.encode()])))
    fields = {part.field for part in model.explain(json.loads(event)).contributions}
    assert fields == {"amount", "zip", "shop", "note", "shop*zip"}


def shell(deployment, script):
    """Runs a page's commands on the test's servers, and leaves none of them running."""
    settings = {"kafka": deployment.kafka, "redis": deployment.settings["redis"]}
    env = environment(settings | {"http": f"127.0.0.1:{free_port()}"})
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    script = script.replace("127.0.0.1:9092", deployment.kafka)
    command = require_tool("bash"), "-euo", "pipefail", "-c", script
    with (deployment.folder / "printed").open("w+") as printed:
        bash = subprocess.Popen(
            command, cwd=deployment.folder, env=env, stdout=printed, process_group=0
        )
        deployment.callback(end_group, bash.pid)
        assert bash.wait() == 0
        printed.seek(0)
        return printed.read()


def end_group(number):
    with suppress(ProcessLookupError):
        os.killpg(number, signal.SIGKILL)


def test_the_click_model_learns_what_the_page_says(deployment):
    require_tool("kcat")
    (deployment.folder / "clicks.toml").write_text(blocks(page("labels"), "toml")[0])
    printed = shell(deployment, "".join(blocks(page("labels"), "sh")))
    assert "ad*site: cross" in printed
    assert json.loads(re.search("^{.*", printed, re.M)[0])["probability"] == pytest.approx(
        0.5, abs=0.05
    )
    assert re.search(r"labelled +2000\s+implied_negative +18000", printed)


def test_a_challenger_is_promoted_with_no_request_unanswered(deployment):
    other, samples = f"{deployment.model}-challenger", make_samples(6000)
    text = page("understanding").replace('"challenger"', f'"{other}"')
    [challenger] = blocks(text.replace("logitd.default", f"logitd.{deployment.model}"), "toml")
    (deployment.folder / "challenger.toml").write_text(challenger)
    crosses = challenger.splitlines()[-1]
    (deployment.folder / "default.toml").write_text(f'model = "{deployment.model}"\n{crosses}')
    start, promote = blocks(text, "sh")

    learner, client = deployment.start("--role", "learn"), deployment.client()
    deployment.start("--role", "serve").ready()
    deployment.produce("samples", samples[:3000])
    replies, stop = [], threading.Event()

    def keep_asking():
        while not stop.wait(0.02):
            replies.append(client.predict(samples[0]["features"]))

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(keep_asking)
        try:
            shell(deployment, start)
            [shadowed] = deployment.consume(f"logitd.{other}.predictions", 1)
            assert json.loads(shadowed.value()).keys() >= {"probability"}
            eventually(lambda: deployment.json_of("status", model=other)["samples_learned"] == 3000)
            learner.stop()
            shell(deployment, promote)
            deployment.produce("samples", samples[3000:])
            version = deployment.learned(6000).version
            eventually(lambda: replies[-1].version == version or asking.done())
        finally:
            stop.set()
        asking.result()
    expected = model_of(samples, crosses=["city*member"])
    assert replies[-1].probability == expected.predict_proba([samples[0]["features"]])[0]
    assert {reply.model for reply in replies} == {deployment.model}


def test_the_books_commands_print_what_the_page_shows(data, tmp_path):
    shutil.copytree(data / "book", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o700)
    for block in blocks(page("book"), "console"):
        command, *expected = block.splitlines()
        printed = subprocess.check_output(
            [*LOGITD, *shlex.split(command)[2:]], cwd=tmp_path, text=True
        )
        assert [line for line in expected if line not in printed] == []
    assert (tmp_path / "ascent.png").read_bytes().startswith(b"\x89PNG")
