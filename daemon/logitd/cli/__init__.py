"""The command line. A command imports what it needs when it runs, so that each starts quickly."""

import gc
import sys

import typer

from logitd.cli.compile_ import compile_
from logitd.cli.demo import demo
from logitd.cli.doctor import doctor
from logitd.cli.export import export
from logitd.cli.feed import feed
from logitd.cli.import_ import import_
from logitd.cli.local import local
from logitd.cli.predict import predict
from logitd.cli.rollback import rollback
from logitd.cli.run import run
from logitd.cli.send import send
from logitd.cli.status import status
from logitd.cli.train import train
from logitd.cli.versions import versions
from logitd.errors import ConfigError, LogitdError
from logitd.terminal import printable
from logitd_client import DeliveryError, MissingTopicError

app = typer.Typer(
    help="Online logistic regression: learns from Kafka, commits to Redis, serves predictions.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = run, status, send, predict, train, versions, rollback, export, import_, doctor
for command in (*COMMANDS, local, demo, feed, compile_):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="logitd")
    except (LogitdError, MissingTopicError, DeliveryError, ModuleNotFoundError, OSError) as error:
        print(*map(printable, f"logitd: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError | MissingTopicError) else 1)
    finally:
        gc.freeze()  # or Python would search all of Numba for garbage on its way out
