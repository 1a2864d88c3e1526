"""Logs go to stderr, as text or as JSON Lines."""

import logging
import sys
import threading
import traceback

import structlog

from logitd.settings import Settings

log = structlog.get_logger()

MAX_LOGGED_FRAMES = 12


def configure_logging(settings: Settings) -> None:
    plain = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), repr_native_str=True)
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.JSONRenderer() if settings.log_format == "json" else plain,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    is_debug = settings.log_level == "debug"
    logging.basicConfig(level="INFO" if is_debug else "WARNING", handlers=[_StructlogHandler()])
    logging.captureWarnings(True)
    if not is_debug:
        # kafka-python logs each failed attempt; the loops log each problem once.
        logging.getLogger("kafka").setLevel(logging.CRITICAL)
    sys.excepthook = lambda _, error, __: log_uncaught_exception(error)
    threading.excepthook = lambda arguments: log_uncaught_exception(arguments.exc_value)
    sys.unraisablehook = lambda arguments: log_uncaught_exception(arguments.exc_value)


def log_uncaught_exception(error: BaseException | None) -> None:
    """Log one line in place of a traceback. `SystemExit` ends a thread normally."""
    if error and not isinstance(error, SystemExit):
        thread_name = threading.current_thread().name
        log.error("uncaught exception", thread=thread_name, **describe_exception(error))


def describe_exception(error: BaseException) -> dict[str, object]:
    """Return log fields with the error's type and message, and its innermost stack frames."""
    frames = traceback.extract_tb(error.__traceback__, -MAX_LOGGED_FRAMES)
    return {
        "error": f"{type(error).__name__}: {error}",
        "frames": [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames],
    }


class _StructlogHandler(logging.Handler):
    """Gives the log records and warnings of libraries the format of the daemon's own."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        fields = describe_exception(error) if error else {}
        level = min(max(record.levelno // 10 * 10, logging.DEBUG), logging.CRITICAL)
        log.log(level, "library message", library=record.name, text=record.getMessage(), **fields)
