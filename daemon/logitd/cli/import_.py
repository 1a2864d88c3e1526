from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from logitd.cli.options import Config, Kafka, ModelName, Redis
from logitd.cli.stored import commits_of
from logitd.settings import load_settings


def import_(
    file: Annotated[
        Path, Argument(exists=True, dir_okay=False, help="From `export` or `train --save`.")
    ],
    force: Annotated[bool, Option("--force", help="Replace a trained model.")] = False,
    keep_offsets: Annotated[
        bool, Option("--keep-offsets", help="Read on from where the stored model is.")
    ] = False,
    kafka: Kafka = None,
    redis: Redis = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """Make a saved model the newest version. Running learners and servers follow."""
    from logitd.api.operations import import_model
    from logitd.state.file import read_file

    settings = load_settings(config, kafka=kafka, redis=redis, model=model)
    saved = read_file(file)
    settings.model_settings.check_against(saved.header.settings, f"the model in {file}")
    with commits_of(settings) as commits:
        new = import_model(commits, saved, force, keep_offsets)
    print(f"imported as version {new.version}, of {new.progress.samples_learned:,} samples")
