"""`make soak`: random faults under load, after which nothing may be lost or repeated."""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support import faults
from tests.support.rig import Rig, broker
from tests.support.waiting import eventually

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=100)
parser.add_argument("--samples", type=int, default=10_000_000)
parser.add_argument("--seed", type=int, default=random.randrange(10**6))
arguments = parser.parse_args()
draw, struck, started = random.Random(arguments.seed), Counter(), time.monotonic()
print(f"seed {arguments.seed}")

with (
    tempfile.TemporaryDirectory(prefix="logitd-soak-") as folder,
    broker(Path(folder, "kafka")).start() as kafka,
    Rig(kafka.address, Path(folder)) as rig,
):
    rig.broker = kafka
    try:
        load = rig.begin(daemons=2, rate=40_000).load
        for number in range(1, arguments.faults + 1):
            # The load never pauses, so it may go beyond its share.
            eventually(lambda: load.samples >= arguments.samples * (number - 1) / arguments.faults)  # noqa: B023
            fault = draw.choice(
                [*faults.PROCESS_FAULTS, *faults.REDIS_FAULTS, faults.kafka_restarts]
            )
            seconds = time.monotonic() - started
            print(
                f"{number:>4} {seconds:>5.0f} s {load.samples:>12,}  {fault.__name__}", flush=True
            )
            fault(rig, draw)
            rig.recovered()
            struck[fault.__name__] += 1
        eventually(lambda: load.samples >= arguments.samples)
        load.verify()
    except BaseException:
        print(*(daemon.log[-3000:] for daemon in rig.daemons[-3:]), sep="\n")
        raise

print(
    f"Survived {struck.total()} faults of {len(struck)} kinds. {load.samples:,} samples were each "
    f"learned once, to the same bits as without faults; {load.bad:,} bad messages were each "
    f"rejected; {load.requests:,} requests were each answered."
)
