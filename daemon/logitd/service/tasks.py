"""Runs tasks in threads that stop together."""

import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait

SHUTDOWN_TIMEOUT_SECONDS = 8
SHUTDOWN_POLL_SECONDS = 1
COMPILING = "compiling kernels"
ACTIVITY_BY_PACKAGE = {
    "numba": COMPILING,
    "kafka": "waiting for Kafka",
    "redis": "waiting for Redis",
}


class IncompleteShutdownError(Exception):
    """Threads are still running, so the process must end with `os._exit`.

    That loses nothing: what has not been committed is read again.
    """

    def __init__(self, activities: set[str], errors: list[BaseException]) -> None:
        super().__init__(activities, errors)
        self.activities = activities  # of the running threads
        self.errors = errors  # of the tasks that have ended


def run_in_threads(tasks: list[Callable[[], None]], stop: threading.Event) -> None:
    """Block until `stop` is set or a task ends, which sets it; then raise what any task raised.

    Raises `IncompleteShutdownError` if a task outlasts `SHUTDOWN_TIMEOUT_SECONDS`, and sooner if
    the only ones left are compiling kernels, which cannot be interrupted.
    """
    threads = dict(_start_task(task, stop) for task in tasks)
    while not stop.wait(1):  # wakes to run a signal's handler, whichever thread it reached
        pass
    deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
    while running := wait(threads, SHUTDOWN_POLL_SECONDS).not_done:
        activities = {_get_activity(threads[future]) for future in running}
        nested_activities, errors = _collect_errors(threads.keys() - running)
        if time.monotonic() > deadline or (activities == {COMPILING} and not errors):
            raise IncompleteShutdownError(activities | nested_activities, errors)
    activities, errors = _collect_errors(threads)
    if activities:
        raise IncompleteShutdownError(activities, errors)
    if errors:
        raise errors[0]


def _start_task(
    task: Callable[[], None], stop: threading.Event
) -> tuple[Future[None], threading.Thread]:
    future: Future[None] = Future()

    def run_task() -> None:
        try:
            task()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)
        stop.set()

    thread = threading.Thread(target=run_task)
    thread.start()
    return future, thread


def _collect_errors(futures: Iterable[Future[None]]) -> tuple[set[str], list[BaseException]]:
    """Return the activities of tasks that were themselves cut short, and the errors of all."""
    activities: set[str] = set()
    errors: list[BaseException] = []
    for error in filter(None, (future.exception() for future in futures)):
        if isinstance(error, IncompleteShutdownError):
            activities |= error.activities
            errors += error.errors
        else:
            errors.append(error)
    return activities, errors


def _get_activity(thread: threading.Thread) -> str:
    """Name what the thread is doing, by the libraries on its stack."""
    frame = sys._current_frames().get(thread.ident or 0)
    for caller, _ in traceback.walk_stack(frame) if frame else ():
        package = caller.f_globals.get("__name__", "").partition(".")[0]
        if package in ACTIVITY_BY_PACKAGE:
            return ACTIVITY_BY_PACKAGE[package]
    return "finishing its work"
