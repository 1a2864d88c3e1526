"""Every module imports, and every command builds, on the installed dependency versions."""

import importlib
import pkgutil
import subprocess

import pytest

from logitd.cli import app
from tests.support.deployment import LOGITD


@pytest.mark.parametrize("package_name", ["logitd", "logitd_client"])
def test_every_module_imports(package_name):
    package = importlib.import_module(package_name)
    modules = [*pkgutil.walk_packages(package.__path__, f"{package_name}.")]
    assert modules
    for module in modules:
        importlib.import_module(module.name)


def test_help_lists_every_command():
    output = subprocess.check_output([*LOGITD, "--help"], text=True)
    assert [command.name for command in app.registered_commands if command.name not in output] == []
