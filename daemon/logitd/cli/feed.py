from typing import Annotated

from typer import Option

from logitd.cli.options import Config, Kafka, ModelName
from logitd.settings import load_settings
from logitd.signals import stop_on_signals


def feed(
    rate: Annotated[int, Option(min=1, help="Samples a second.")] = 1000,
    change: Annotated[float, Option(min=1, help="Seconds between changes of rule.")] = 300,
    kafka: Kafka = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """Send the demo's made-up samples and requests, until SIGINT or SIGTERM."""
    stop = stop_on_signals()
    from logitd.demo.feeding import keep_feeding

    keep_feeding(load_settings(config, kafka=kafka, model=model), rate, change, stop)
