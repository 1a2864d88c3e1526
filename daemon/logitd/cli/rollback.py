from typing import Annotated

from typer import Argument, Option

from logitd.cli.options import Config, Kafka, ModelName, Redis
from logitd.cli.stored import commits_of
from logitd.errors import ConfigError
from logitd.settings import load_settings


def rollback(
    version: Annotated[str, Argument(help="A kept version, or an age such as 90m, 2h or 1d.")],
    skip: Annotated[
        bool | None,
        Option(
            "--skip/--relearn",
            help="Never learn the samples since then, or learn them again.",
        ),
    ] = None,
    kafka: Kafka = None,
    redis: Redis = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """Make an earlier model the newest version. Running learners and servers follow."""
    if skip is None:
        raise ConfigError("say what becomes of the samples since then: --skip or --relearn")
    from logitd.api.operations import find_version, roll_back

    settings = load_settings(config, kafka=kafka, redis=redis, model=model)
    with commits_of(settings) as commits:
        new = roll_back(commits, find_version(commits, version), skip)
    print(f"version {new.version}: {new.note}")
