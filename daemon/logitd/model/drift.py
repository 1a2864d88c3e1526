"""Notices when the loss has risen, by cumulative sums over blocks of samples (Page, 1954).

Each block adds by how many standard errors its mean loss exceeds the usual one, less an allowance.
A block holds enough of each label for that mean to be about normal. Where a label is rare, the
number of its samples makes most of the noise, so its own loss has a second sum.
"""

import math

import numpy as np

from logitd.model.arrays import Record
from logitd.model.compiled import kernel

SMALLEST_BLOCK, LARGEST_BLOCK, OF_EACH_LABEL = 200, 100_000, 20  # samples
RARE = 0.1  # of the samples
WARM_UP, MEMORY = 10, 50  # blocks
ALLOWANCE, LARGEST_STEP, ALARM = 1.0, 4.0, 8.0  # standard errors
SMALLEST_ERROR = 0.05  # of the usual loss

SUM = np.dtype(
    [
        *((name, "f8") for name in ("count", "weight", "loss", "scatter")),  # of this block
        ("blocks", "f8"),
        ("usual_loss", "f8"),
        ("usual_scatter", "f8"),  # for one sample
        ("evidence", "f8"),
    ]
)
BOTH = 2  # beside the sums for the labels 0 and 1
STATE = np.dtype([("sums", SUM, 3), ("alarms", "i8")])


@kernel
def observe(state: Record, label: int, weight: float, loss: float) -> None:
    _add(state.sums[label], weight, loss)
    _add(state.sums[BOTH], weight, loss)
    count, rarer = state.sums[BOTH].count, min(state.sums[0].count, state.sums[1].count)
    if count < (SMALLEST_BLOCK if rarer >= OF_EACH_LABEL else LARGEST_BLOCK):
        return
    has_risen = False
    for place in range(BOTH + 1):
        block = state.sums[place]
        if place == BOTH or OF_EACH_LABEL <= block.count < RARE * count:
            has_risen |= _judge(block)
        block.count = block.weight = block.loss = block.scatter = 0
    if has_risen:
        state.alarms += 1
        for place in range(BOTH + 1):
            state.sums[place].evidence = state.sums[place].blocks = 0


@kernel
def _add(block: Record, weight: float, loss: float) -> None:
    block.count += 1
    block.weight += weight
    block.loss += weight * loss
    block.scatter += (weight * (loss - block.usual_loss)) ** 2


@kernel
def _judge(block: Record) -> bool:
    rise = block.loss / block.weight - block.usual_loss
    if block.blocks >= WARM_UP:
        least = max(SMALLEST_ERROR * block.usual_loss, 1e-9)
        error = max(math.sqrt(block.usual_scatter / block.count), least)
        block.evidence = max(block.evidence + min(rise / error, LARGEST_STEP) - ALLOWANCE, 0.0)
    scatter = block.count * block.scatter / block.weight**2
    block.blocks += 1
    rate = 1 / min(block.blocks, MEMORY)
    block.usual_loss += rate * rise
    block.usual_scatter += rate * (scatter - block.usual_scatter)
    return bool(block.evidence >= ALARM)
