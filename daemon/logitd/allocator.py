"""Sets up memory management for a process that works through batches."""

import ctypes
import gc
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def tune_memory() -> None:
    """This affects the whole process, so only commands call it, never the library."""
    # By default the collector would go through Numba's many objects again and again.
    gc.set_threshold(50_000, 10, 10)
    # By default each large buffer is mapped afresh, and its page faults cost more than parsing it.
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 128 * 2**20)
        mallopt(M_ARENA_MAX, 1)
