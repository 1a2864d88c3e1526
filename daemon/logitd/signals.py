"""Stopping in good order."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def stop_on_signals() -> threading.Event:
    """An event that SIGINT and SIGTERM set."""
    stop = threading.Event()
    for number in STOP_SIGNALS:
        # From a new thread, as the interrupted one may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    return stop


@contextmanager
def block_stop_signals() -> Iterator[None]:
    """A process started in this context gets no SIGINT or SIGTERM before `stop_on_signals`."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def exit_on_signals() -> None:
    """Make SIGINT, SIGTERM and SIGHUP unwind the main thread once, and exit with status 0."""
    numbers = *STOP_SIGNALS, signal.SIGHUP

    def unwind(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(0)

    for number in numbers:
        signal.signal(number, unwind)
