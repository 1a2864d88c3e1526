import json
import subprocess
from pathlib import Path

from logitd.local.jars import kafka_classpath
from logitd.local.programs import JAVA
from tests.support.tools import require_tool

EXAMPLES = Path(__file__).parents[2] / "clients" / "examples"


def run(deployment, *command):
    deployment.start().ready()
    printed = subprocess.check_output([*command, deployment.kafka, deployment.model], timeout=120)
    assert json.loads(printed)["probability"] >= 0.5
    deployment.learned(1)


def find_java_with_compiler():
    """The `java` on PATH may be a JRE, which cannot run a source file."""
    modules = subprocess.check_output([JAVA.path(), "--list-modules"], text=True)
    return JAVA.path() if "jdk.compiler" in modules else JAVA.install_in_cache()


def test_java(deployment):
    folder = Path(kafka_classpath()).parent
    jars = [*folder.glob("kafka-clients-*"), *folder.glob("slf4j-api-*")]
    run(
        deployment,
        find_java_with_compiler(),
        "-cp",
        ":".join(map(str, jars)),
        EXAMPLES / "Predict.java",
    )


def test_kcat(deployment):
    require_tool("kcat")
    run(deployment, EXAMPLES / "kcat.sh")
