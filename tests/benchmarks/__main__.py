"""`make bench ARGS="learning serving"`. docs/performance.md gives the method."""

import argparse
import tempfile
from pathlib import Path

from logitd.local.process import free_port
from logitd.local.servers import local_servers
from tests.benchmarks import (
    events,
    interfaces,
    joining,
    latency,
    learning,
    limits,
    operation,
    quality,
    scaling,
    serving,
)
from tests.benchmarks.bench import Bench

SECTIONS = {
    "learning": learning.shapes,
    "producers": learning.producers,
    "events": events.run,
    "joining": joining.run,
    "serving": serving.run,
    "latency": latency.run,
    "operation": operation.run,
    "scaling": scaling.run,
    "interfaces": interfaces.run,
    "limits": limits.run,
    "quality": quality.run,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; default: all")
parser.add_argument("--repeats", type=int, default=3, help="runs behind each median")
parser.add_argument("--scale", type=float, default=1, help="of the number of samples")
parser.add_argument("--only", default="", help="run just the cases whose name has this in it")
arguments = parser.parse_args()
sections = [SECTIONS[name] for name in arguments.sections or SECTIONS]

with (
    tempfile.TemporaryDirectory(prefix="logitd-bench-") as folder,
    local_servers(Path(folder), free_port(), free_port()) as servers,
):
    for section in sections:
        section(Bench(servers, Path(folder), arguments.repeats, arguments.scale, arguments.only))
