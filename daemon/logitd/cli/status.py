from typing import Any

import msgspec

from logitd.cli.options import Config, Json, Kafka, ModelName, Redis
from logitd.cli.stored import commits_of, time_of
from logitd.settings import Settings, load_settings
from logitd.state.header import Header
from logitd.state.progress import Progress
from logitd.terminal import printable

JOIN_COUNTS = "events", "labels", "replies_scored", "replies_mistaken"


def status(
    json: Json = False,
    kafka: Kafka = None,
    redis: Redis = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """Show the committed state. Only Redis has to be up."""
    settings = load_settings(config, kafka=kafka, redis=redis, model=model)
    with commits_of(settings) as commits:
        head = commits.head()
    facts = _facts(settings, head)
    if json:
        print(msgspec.json.encode(facts).decode())
    else:
        _print_outline(facts)


def _facts(settings: Settings, head: Header | None) -> dict[str, Any]:
    progress = head.progress if head else Progress()
    facts: dict[str, Any] = {
        "model": settings.model,
        "version": head.version if head else 0,
        "committed_at": head and time_of(head.version),
        "samples_learned": progress.samples_learned,
        "samples_duplicate": progress.samples_duplicate,
        "samples_rejected": sum(progress.rejections.values()),
        "rejections": progress.rejections,
        "offsets": {topic: cursor.offsets for topic, cursor in progress.cursors.items()},
        "gaps": progress.gaps,
        "skipped": [
            {"topic": topic, **skip._asdict()}
            for topic, cursor in progress.cursors.items()
            for skip in cursor.skips
        ],
        "table_occupancy": head.occupancy if head else 0,
        "table_rows": head.table_rows if head else 0,
        "lost_terms": head.lost_term_count if head else 0,
        "quality": head and head.quality,
        "join": progress.join and {name: getattr(progress.join, name) for name in JOIN_COUNTS},
        "served_quality": head and head.served,
        "settings": head and head.settings,
    }
    return dict(msgspec.to_builtins(facts))


def _print_outline(facts: dict[Any, Any], indent: str = "") -> None:
    for name, value in facts.items():
        title = printable(f"{indent}{name}")
        if isinstance(value, float):
            print(f"{title:<24}{value:.4g}")
        elif isinstance(value, str | int):
            print(f"{title:<24}{printable(str(value))}")
        elif value:
            print(title)
            members = value if isinstance(value, dict) else dict(enumerate(value, start=1))
            _print_outline(members, indent + "  ")
