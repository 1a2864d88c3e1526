"""`make fuzz`: the property tests of all that reads outside bytes, on new cases, for a while."""

import argparse
import itertools
import subprocess
import sys
import time

TESTS = (
    "model/test_reader",
    "model/test_fields",
    "broker/test_records",
    "broker/test_batches",
    "wire/test_requests",
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=float, default=10)
minutes, started = parser.parse_args().minutes, time.monotonic()

for rounds in itertools.count(1):
    options = "-q", "-x", "-m", "hypothesis", "--hypothesis-profile", "fuzz"
    paths = (f"tests/{name}.py" for name in TESTS)
    if status := subprocess.call([sys.executable, "-m", "pytest", *options, *paths]):
        sys.exit(status)
    if (elapsed := (time.monotonic() - started) / 60) >= minutes:
        print(f"No difference found in {rounds} rounds and {elapsed:.1f} minutes.")
        break
