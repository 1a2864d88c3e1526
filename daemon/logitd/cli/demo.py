from typing import Annotated

from typer import Option

from logitd.cli.options import Rule
from logitd.errors import needs_extra
from logitd.signals import exit_on_signals


def demo(
    seconds: Annotated[float, Option(min=1, help="How long the stream runs.")] = 40,
    rule: Rule = None,
) -> None:
    """Watch logitd learn a stream whose rule changes half-way, on real Kafka and Redis."""
    exit_on_signals()
    with needs_extra("local"):
        from logitd.demo.show import run_demo

    run_demo(seconds, rule or "auto")
