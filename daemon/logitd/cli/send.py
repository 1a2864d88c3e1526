import sys
from typing import Annotated

from typer import Option

from logitd.allocator import tune_memory
from logitd.cli import options
from logitd.cli.progress import counting
from logitd.settings import load_settings
from logitd.wire.files.options import FileOptions


def send(
    file: options.File,
    passes: Annotated[int, Option(min=1, help="How often to send the file.")] = 1,
    shuffle: Annotated[
        bool | None, Option(help="A new random order each pass.  [default: if sorted by label]")
    ] = None,
    seed: Annotated[int, Option(min=0, help="For that order.")] = 0,
    label: options.Label = None,
    weight: options.Weight = None,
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
    """Publish a file's rows as samples."""
    tune_memory()
    from logitd.service.sending import send_file

    settings = load_settings(config, kafka=kafka, redis=redis, model=model)
    reading = FileOptions(
        label, weight, category, ignore, missing, header, decimal_comma, form=settings
    )
    if shuffle is None and settings.rule != "auto":  # the book defines the order of its rules
        shuffle = False
    with counting("Sending") as advance:
        sent = send_file(settings, file, reading, passes, shuffle, seed, advance)
    print(f"sent {sent.count:,} sample{'s' * (sent.count != 1)} to {settings.topic('samples')}")
    if sent.unlabelled:
        print(f"dropped {sent.unlabelled:,} rows without a label")
    if sent.label_order.is_grouped and sent.is_shuffled:
        print("the rows are sorted or grouped by label, and were shuffled; see --no-shuffle")
    elif sent.label_order.is_grouped:
        print(
            "logitd: the rows are sorted or grouped by label, and were sent in that order, which "
            "biases the model towards the last rows and inflates its metrics; use --shuffle",
            file=sys.stderr,
        )
    if sent.faulty:
        print(
            f"logitd: {sent.faulty:,} of them may be rejected; {sent.first_fault}", file=sys.stderr
        )
