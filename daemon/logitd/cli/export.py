from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from logitd.cli.options import Config, Kafka, ModelName, Redis
from logitd.cli.stored import check_output, commits_of
from logitd.settings import load_settings


def export(
    file: Annotated[Path, Argument(dir_okay=False, help="Where to write it.")],
    version: Annotated[
        str | None, Option(help="A kept version, or an age such as 2h.  [default: the newest]")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    kafka: Kafka = None,
    redis: Redis = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """Write the stored model, with all its state and offsets, to a file."""
    from logitd.api.operations import export_model

    settings = load_settings(config, kafka=kafka, redis=redis, model=model)
    check_output(file, force)
    with commits_of(settings) as commits:
        header = export_model(commits, file, version)
    print(f"exported version {header.version}, of {header.progress.samples_learned:,} samples")
