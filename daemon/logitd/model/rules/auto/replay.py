"""Replays one long run of a label during the next, so that a sorted stream teaches the features.

Within a run the intercept alone explains every label, and the other weights learn nothing. So a
run that is too long to be chance is recorded, and interleaved with the following run if that one
is long too. Any other run clears the buffer, which is therefore empty on an ordinary stream.

The buffer holds 64-bit words: the previous run, and then the current one. A sample is its feature
count, its weight, its keys and its values.
"""

import numpy as np

from logitd.model.arrays import Floats, Integers, Record
from logitd.model.compiled import kernel, subroutine
from logitd.model.machine import float_bits
from logitd.model.table import CHANGED, Table

# A run is long once the other label was expected this often in it. It or the last recorded run
# must also be this fraction of the stream, so that mere autocorrelation does not count.
MIN_EXPECTED_COUNT = 16
MIN_STREAM_RATIO = 1 / 16
MAX_REPLAYS_PER_SAMPLE = 4
MAX_RUN_WORDS = 1_000_000  # beyond this, every second sample is dropped
HEADER_WORDS = 2

WORD = np.dtype("i8")
STATE = np.dtype(
    [
        ("label_counts", "i8", 2),
        ("label", "i8"),  # of the current run
        ("length", "i8"),
        ("previous_length", "i8"),
        ("previous_end", "i8"),  # position in the buffer
        ("end", "i8"),
        ("stride_mask", "i8"),  # a sample is recorded if `length & stride_mask` is 0
        ("max_feature_count", "i8"),  # of the recorded samples
        ("cursor", "i8"),  # position of the next sample to replay
        ("replays_due", "f8"),
    ]
)


@kernel
def get_required_length(run: Record, buffer: Table, label: int, feature_count: int) -> int:
    """Return the length that `buffer` must have before `observe_sample` is called."""
    length = run.length + 1 if label == run.label else 1
    if not _is_long(run, label, length):
        return len(buffer.rows) if run.end else 0
    required = max(len(buffer.rows), 1024)
    while required < run.end + HEADER_WORDS + 2 * feature_count:
        required *= 2
    return required


@kernel
def observe_sample(
    run: Record, buffer: Table, keys: Integers, values: Floats, label: int, weight: float
) -> None:
    """Count a sample. If it is in a long run, record it and add to `run.replays_due`."""
    if run.end and label != run.label:
        _rotate_runs(run, buffer)
    run.length, run.label = run.length + 1 if label == run.label else 1, label
    is_long = _is_long(run, label, run.length)
    run.label_counts[label] += 1
    if is_long:
        _record_sample(run, buffer, keys, values, weight)
        if run.previous_end:  # at the ratio of the runs' lengths, which keeps scores calibrated
            run.replays_due += min(run.previous_length / run.length, MAX_REPLAYS_PER_SAMPLE)


@kernel
def pop_replay(run: Record, buffer: Table) -> tuple[int, int]:
    """Return where the keys of the previous run's next sample start, and their count."""
    start, count = run.cursor + HEADER_WORDS, buffer.rows[run.cursor]
    run.cursor, run.replays_due = (start + 2 * count) % run.previous_end, run.replays_due - 1
    return start, count


@kernel
def _is_long(run: Record, label: int, length: int) -> bool:
    """The first run is long, since nothing shows yet how common the other label is."""
    other_count, total = run.label_counts[1 - label], run.label_counts[0] + run.label_counts[1]
    is_unlikely = length * other_count > MIN_EXPECTED_COUNT * total
    is_large = max(length, run.previous_length) > MIN_STREAM_RATIO * total
    return bool(other_count == 0 or (is_unlikely and is_large))


@subroutine
def _record_sample(
    run: Record, buffer: Table, keys: Integers, values: Floats, weight: float
) -> None:
    if run.length & run.stride_mask:
        return
    start, count = run.end + HEADER_WORDS, len(keys)
    buffer.rows[start - 2], buffer.rows[start - 1] = count, float_bits(weight)
    for index in range(count):
        buffer.rows[start + index] = keys[index]
        buffer.rows[start + count + index] = float_bits(values[index])
    buffer.marks[run.end : start + 2 * count] = CHANGED
    run.end, run.max_feature_count = start + 2 * count, max(run.max_feature_count, count)
    if run.end - run.previous_end > MAX_RUN_WORDS:
        run.end = _move_samples(buffer, run.previous_end, run.end, run.previous_end, 2)
        run.stride_mask = 2 * run.stride_mask + 1


@subroutine
def _rotate_runs(run: Record, buffer: Table) -> None:
    """Make what was recorded of the run that has ended the previous run."""
    run.end = run.previous_end = _move_samples(buffer, run.previous_end, run.end, 0, 1)
    run.previous_length = run.length
    if not run.end:
        run.previous_length = run.max_feature_count = 0
    run.stride_mask, run.cursor, run.replays_due = 0, 0, 0.0


@subroutine
def _move_samples(buffer: Table, source: int, end: int, target: int, step: int) -> int:
    """Move every `step`-th sample down to `target`, and zero the rest. Return the new end."""
    words, sample_index = buffer.rows, 0
    buffer.marks[target:end] = CHANGED
    while source < end:
        size = HEADER_WORDS + 2 * words[source]
        if sample_index % step == 0:
            for offset in range(size):
                words[target + offset] = words[source + offset]
            target += size
        source, sample_index = source + size, sample_index + 1
    words[target:end] = 0
    return target
