from typing import Annotated

from typer import Option

from logitd.cli.options import Config, Kafka, ModelName, Redis, Rule
from logitd.errors import ConfigError
from logitd.settings import Role, Settings, load_settings
from logitd.signals import stop_on_signals


def run(
    role: Annotated[Role | None, Option(help=f"What to do.  [default: {Settings.role}]")] = None,
    http: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help=f"Metrics and health.  [default: {Settings.http}]"),
    ] = None,
    rule: Rule = None,
    start_afresh: Annotated[
        bool | None, Option("--start-afresh", help="If the model is lost, learn a new one.")
    ] = None,
    accept_new_source: Annotated[
        bool | None,
        Option("--accept-new-source", help="Continue the model on another cluster or topic."),
    ] = None,
    kafka: Kafka = None,
    redis: Redis = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """Run the daemon for one model, until SIGINT or SIGTERM."""
    stop = stop_on_signals()
    from logitd.service.daemon import run_daemon

    settings = load_settings(
        config,
        role=role,
        http=http,
        rule=rule,
        start_afresh=start_afresh,
        accept_new_source=accept_new_source,
        kafka=kafka,
        redis=redis,
        model=model,
    )
    if settings.rule == "batch":
        raise ConfigError("the rule batch needs a whole file: use it with `logitd train`")
    run_daemon(settings, stop)
