import os

# Before Numba is imported, here and in the daemons that the tests start.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
# Brokers start sooner, and leave the cores to the tests.
os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")

import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.deployment import Deployment
from tests.support.servers import real_servers

settings.register_profile(
    "ci", derandomize=True, deadline=None, max_examples=500, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("ci"), derandomize=False, max_examples=3000)
settings.load_profile("ci")


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """The addresses of a real Kafka and a real Redis."""
    with real_servers(tmp_path_factory.mktemp("servers")) as addresses:
        yield addresses


@pytest.fixture
def deployment(servers, tmp_path):
    """A model of its own on those servers."""
    with Deployment(*servers, f"test-{uuid.uuid4().hex[:8]}", tmp_path) as deployment:
        yield deployment
    print(*(daemon.log for daemon in deployment.daemons), sep="\n")


@pytest.fixture(scope="session")
def data():
    """A folder of public data sets, described in docs/development.md."""
    if "LOGITD_DATA" not in os.environ:
        pytest.skip("LOGITD_DATA does not name a folder of data sets")
    return Path(os.environ["LOGITD_DATA"])
