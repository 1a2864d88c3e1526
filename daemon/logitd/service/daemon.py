"""Runs the loops of a role until they are stopped, or until one of them ends.

Beside a server the learner is a child process, so that replies never wait for its hold on the GIL.
"""

import multiprocessing
import os
import sys
import threading
from contextlib import suppress
from functools import partial
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import NoReturn

import structlog

from logitd.allocator import tune_memory
from logitd.broker.sockets import tune_sockets
from logitd.errors import ConfigError, LogitdError
from logitd.service.events import Report
from logitd.service.logs import configure_logging, log_uncaught_exception
from logitd.service.monitor import Monitor, serving_http
from logitd.service.tasks import COMPILING, IncompleteShutdownError, run_in_threads
from logitd.settings import Settings
from logitd.signals import block_stop_signals, stop_on_signals
from logitd_client import MissingTopicError

log = structlog.get_logger()

USER_ERRORS = LogitdError, MissingTopicError  # whose messages need no stack frames
LEARNER_NICENESS = 10  # when cores are short, replies come first
LOOPS = {
    "learn": ["learner"],
    "serve": ["follower", "server"],
    "all": ["learner", "follower", "server"],
}


def run_daemon(settings: Settings, stop: threading.Event) -> None:
    _prepare_process(settings)
    monitor = Monitor(settings.model, LOOPS[settings.role], settings.stall_seconds)
    tasks = {"learn": [_learn], "serve": [_serve], "all": [_learn_in_child, _serve]}[settings.role]
    try:
        with serving_http(monitor, settings.http):
            log.info("starting", model=settings.model, role=settings.role, http=settings.http)
            run_in_threads([partial(task, settings, stop, monitor.record) for task in tasks], stop)
    except IncompleteShutdownError as shutdown:
        _exit_immediately(shutdown)
    except USER_ERRORS as error:
        if settings.log_format == "text":
            raise  # the command line prints it
        sys.exit(_log_fatal_error(error))
    log.info("stopped")


def _prepare_process(settings: Settings) -> None:
    configure_logging(settings)
    tune_memory()
    tune_sockets()


def _exit_immediately(shutdown: IncompleteShutdownError) -> NoReturn:
    if shutdown.errors:
        os._exit(_log_fatal_error(shutdown.errors[0]))
    write_log = log.info if shutdown.activities == {COMPILING} else log.warning
    write_log("stopped", interrupted=sorted(shutdown.activities))
    os._exit(0)


def _log_fatal_error(error: BaseException) -> int:
    """Return the exit status."""
    if isinstance(error, USER_ERRORS):
        log.error("stopped after an error", error=str(error))
    else:
        log_uncaught_exception(error)
    return 2 if isinstance(error, ConfigError | MissingTopicError) else 1


# The loops are imported late, so that the two processes load Numba side by side.


def _learn(settings: Settings, stop: threading.Event, report: Report) -> None:
    from logitd.service.learner import Learner

    Learner(settings, stop, report).run()


def _serve(settings: Settings, stop: threading.Event, report: Report) -> None:
    from logitd.service.follower import Follower
    from logitd.service.server import Server

    follower = Follower(settings, stop, report)
    run_in_threads([follower.run, Server(settings, stop, report, follower).run], stop)


def _learn_in_child(settings: Settings, stop: threading.Event, report: Report) -> None:
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("spawn").Process(target=_child, args=(settings, theirs))
    resource_tracker.ensure_running()  # `start` would, and unblock the signals in doing so
    with block_stop_signals():
        child.start()
    theirs.close()

    def pass_on_stop() -> None:
        stop.wait()
        with suppress(OSError):
            ours.send(None)

    threading.Thread(target=pass_on_stop, daemon=True).start()
    try:
        with suppress(EOFError, ConnectionError):
            while not isinstance(event := ours.recv(), Exception):
                report(event)
            raise event
    finally:
        stop_was_asked = stop.is_set()
        stop.set()
        child.join()
    if child.exitcode and not (stop_was_asked and child.exitcode < 0):
        raise LogitdError(f"the learner's process ended with status {child.exitcode}")


def _child(settings: Settings, parent: Connection) -> None:
    """Learns until the parent says stop, or dies: either makes the pipe readable."""
    stop = stop_on_signals()
    os.nice(LEARNER_NICENESS)
    _prepare_process(settings)

    def report(event: object) -> None:
        with suppress(OSError):
            parent.send(event)

    def heed_parent() -> None:
        parent.poll(None)
        stop.set()

    threading.Thread(target=heed_parent, daemon=True).start()
    try:
        run_in_threads([partial(_learn, settings, stop, report)], stop)
    except USER_ERRORS as error:
        report(error)
    except IncompleteShutdownError as shutdown:
        report(shutdown)
        os._exit(0)
    except Exception as error:  # multiprocessing would print a traceback
        sys.exit(_log_fatal_error(error))
