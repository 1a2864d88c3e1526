"""Command-line tools that the tests use but cannot install."""

import os
import shutil

import pytest


def require_tool(name):
    """Return the tool's path. Without it, skip the test, or fail if REQUIRE_TEST_TOOLS is set."""
    if path := shutil.which(name):
        return path
    if os.environ.get("REQUIRE_TEST_TOOLS"):
        pytest.fail(f"{name} is not on PATH, and REQUIRE_TEST_TOOLS is set")
    pytest.skip(f"{name} is not on PATH")
