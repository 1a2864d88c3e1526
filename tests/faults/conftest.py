import pytest

from tests.support.rig import Rig


@pytest.fixture
def kafka(servers):
    return servers[0]


@pytest.fixture
def rig(kafka, tmp_path):
    with Rig(kafka, tmp_path) as rig:
        yield rig
    print(*(daemon.log for daemon in rig.daemons), sep="\n")
