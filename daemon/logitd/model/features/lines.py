"""Finds the lines of a text, each of which is a message."""

import numpy as np

from logitd.model.arrays import Bytes, Integers
from logitd.model.compiled import entry, kernel
from logitd.model.features.batches import Texts
from logitd.model.features.words import count_unflagged, flag_below, skip_space, word_at

LINE_FEED, CARRIAGE_RETURN = b"\n\r"


@entry
def find_lines(data: Bytes) -> tuple[Texts, Integers, int]:
    """The lines that are not blank, their numbers, and how many lines there are in all."""
    starts, ends, numbers = np.empty((3, len(data) // 2 + 1), np.int64)
    count, lines = _find(data, starts, ends, numbers)
    return Texts(data, starts[:count], ends[:count]), numbers[:count], lines


@kernel
def _find(data: Bytes, starts: Integers, ends: Integers, numbers: Integers) -> tuple[int, int]:
    count = lines = at = 0
    while at < len(data):
        start = at
        while at < len(data) and data[at] != LINE_FEED and data[at] != CARRIAGE_RETURN:
            at += max(count_unflagged(flag_below(word_at(data, at), 0x20)), 1)
        lines += 1
        if skip_space(data[:at], start)[1] < at:
            starts[count], ends[count], numbers[count] = start, at, lines
            count += 1
        at += 2 if word_at(data, at) & 0xFFFF == CARRIAGE_RETURN | LINE_FEED << 8 else 1
    return count, lines
