from typing import Annotated, Any

import msgspec
from typer import Option

from logitd.cli.options import Config, Json, Kafka, ModelName, Redis
from logitd.cli.stored import commits_of, time_of
from logitd.settings import load_settings
from logitd.state.header import Header
from logitd.terminal import printable

ROW = "{:<15}{:<21}{:>15}{:>12}{:>10}{:>8}  {}"


def versions(
    every: Annotated[bool, Option("--all", help="Recent commits too, which soon go.")] = False,
    json: Json = False,
    kafka: Kafka = None,
    redis: Redis = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """List the restore points and the newest version, oldest first."""
    settings = load_settings(config, kafka=kafka, redis=redis, model=model)
    with commits_of(settings) as commits:
        kept = commits.kept()
    shown = [header for header in kept if every or header.is_snapshot or header is kept[-1]]
    if json:
        print(msgspec.json.encode([_facts(header) for header in shown]).decode())
        return
    print(
        ROW.format("version", "time (UTC)", "samples", "error rate", "log loss", "AUC", "").rstrip()
    )
    for header in shown:
        figures = (
            getattr(header.quality, name, None) for name in ("error_rate", "log_loss", "auc")
        )
        line = ROW.format(
            header.version,
            f"{time_of(header.version):%Y-%m-%d %H:%M:%S}",
            f"{header.progress.samples_learned:,}",
            *("-" if figure is None else f"{figure:.4f}" for figure in figures),
            printable(header.note),
        )
        print(line.rstrip())


def _facts(header: Header) -> dict[str, Any]:
    return {
        "version": header.version,
        "committed_at": time_of(header.version),
        "samples_learned": header.progress.samples_learned,
        "quality": header.quality,
        "snapshot": header.is_snapshot,
        "bytes": header.size,
        "note": header.note,
    }
