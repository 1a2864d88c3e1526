import os
import subprocess
import sys

import pytest

PROGRAM = """
import numpy
from logitd.model.logistic import probabilities_of
print(probabilities_of(numpy.zeros(1))[0], probabilities_of.stats.cache_hits.total())
"""


def run_with_cache(folder):
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    return subprocess.check_output([sys.executable, "-c", PROGRAM], env=env, text=True).split()


def test_a_second_process_loads_what_the_first_compiled(tmp_path):
    assert [run_with_cache(tmp_path) for _ in range(2)] == [["0.5", "0"], ["0.5", "1"]]


def test_a_cache_folder_that_cannot_be_made_costs_only_time(tmp_path):
    (tmp_path / "file").touch()
    assert run_with_cache(tmp_path / "file") == ["0.5", "0"]


CORRUPTIONS = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "one bit flipped": lambda content: content[:-99] + bytes([content[-99] ^ 1]) + content[-98:],
}


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_corrupt_cache_file_is_recompiled_and_replaced(tmp_path, pattern):
    run_with_cache(tmp_path)
    [path] = tmp_path.rglob(pattern)
    for name, corrupt in CORRUPTIONS.items():
        path.write_bytes(corrupt(path.read_bytes()))
        assert run_with_cache(tmp_path) == ["0.5", "0"], name
    assert run_with_cache(tmp_path) == ["0.5", "1"]
