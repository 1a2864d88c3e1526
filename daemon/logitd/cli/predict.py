import sys
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace
from typer import Argument, Exit, Option

from logitd.allocator import tune_memory
from logitd.cli import options
from logitd.errors import ConfigError
from logitd.settings import load_settings
from logitd.wire.files.options import FileOptions
from logitd_client.messages import Refusal, Request


def predict(
    features: Annotated[str | None, Argument(metavar="[JSON]", help="The features.")] = None,
    file: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, allow_dash=True, help="Ask for each of its rows."),
    ] = None,
    saved: Annotated[
        Path | None,
        Option("--from", exists=True, dir_okay=False, help="Answer from a saved model."),
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Say which fields count most.")] = False,
    timeout: Annotated[float, Option(min=0, help="Seconds to wait for each reply.")] = 30,
    label: Annotated[str | None, Option(metavar="COLUMN", help="A label, to leave out.")] = None,
    category: options.Categories = [],
    ignore: options.Ignored = [],
    missing: options.Missing = [],
    header: options.Header = None,
    decimal_comma: options.DecimalComma = None,
    kafka: options.Kafka = None,
    redis: options.Redis = None,
    model: options.ModelName = None,
    config: options.Config = None,
) -> None:
    """Ask for predictions, and print the replies as JSON Lines. Fails if any is an error."""
    tune_memory()
    from logitd.service.asking import ask_saved, ask_servers, requests_in

    settings = load_settings(config, kafka=kafka, redis=redis, model=model)
    if file and features is None:
        reading = FileOptions(
            label, None, category, ignore, missing, header, decimal_comma, False, form=settings
        )
        requests = requests_in(file, reading)
    elif features is not None and not file:
        requests = iter([[Request(1, _json(features))]])
    else:
        raise ConfigError("give either the features as JSON, or --file")
    if explain:
        requests = (
            [replace(r, explain=True) if isinstance(r, Request) else r for r in batch]
            for batch in requests
        )
    failed = False
    for replies in (
        ask_saved(saved, settings, requests) if saved else ask_servers(settings, requests, timeout)
    ):
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(replies))
        sys.stdout.flush()
        failed = failed or any(isinstance(reply, Refusal) for reply in replies)
    raise Exit(int(failed))


def _json(features: str) -> msgspec.Raw:
    try:
        return msgspec.json.decode(features, type=msgspec.Raw)
    except ValueError as error:
        raise ConfigError(f"the features are not JSON: {error}") from None
