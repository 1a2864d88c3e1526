import pytest
import yaml

from logitd.settings import load_settings
from tests.support.chart import VALUES, helm


@pytest.mark.parametrize("values", [{}, VALUES])
def test_it_passes_lint(values):
    done = helm("lint", "--strict", values=values)
    assert done.returncode == 0, done.stdout


def test_each_model_gets_its_settings_and_its_deployments(tmp_path):
    objects = [*filter(None, yaml.safe_load_all(helm("template", "shop").stdout))]
    settings = {}
    for text in (found["data"]["logitd.toml"] for found in objects if found["kind"] == "ConfigMap"):
        (tmp_path / "logitd.toml").write_text(text)
        own = load_settings(tmp_path / "logitd.toml")
        settings[own.model] = (
            own.kafka,
            own.label_buffer,
            own.table_bits,
            own.crosses,
            own.intercept,
        )
    assert settings == {
        "default": ("kafka:9092", 5_000_000, None, (), True),
        "Click_rate": ("kafka:9092", 5_000_000, 20, ("a*b",), False),
    }
    specs = {
        found["metadata"]["name"]: found["spec"]
        for found in objects
        if found["kind"] == "Deployment"
    }
    assert [spec.get("replicas") for spec in specs.values()] == [2, 2, 1, None]
    [scaled] = (found["spec"] for found in objects if found["kind"] == "ScaledObject")
    assert "replicas" not in specs[scaled["scaleTargetRef"]["name"]]
    [variable] = specs["shop-default-server"]["template"]["spec"]["containers"][0]["env"]
    assert variable["name"] == "LOGITD_REDIS_PASSWORD"


def test_servers_can_be_upgraded_before_learners():
    rendered = helm("template", values={"image": "old", "server": {"image": "new"}}).stdout
    images = {
        found["metadata"]["name"].rpartition("-")[2]: container["image"]
        for found in yaml.safe_load_all(rendered)
        if found and found["kind"] == "Deployment"
        for container in found["spec"]["template"]["spec"]["containers"]
    }
    assert images == {"learner": "old", "server": "new"}


@pytest.mark.parametrize("secret", [{"kafka_password": "x"}, {"redis": "redis://:x@redis"}])
def test_a_password_is_kept_out_of_the_config_map(secret):
    assert "schema" in helm("template", values={"settings": secret}).stderr
