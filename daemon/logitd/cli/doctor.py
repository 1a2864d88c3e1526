from typing import Annotated

import msgspec
from typer import Exit, Option

from logitd.cli.options import Config, Json, Kafka, ModelName, Redis
from logitd.settings import Role, load_settings
from logitd.terminal import printable


def doctor(
    role: Annotated[Role | None, Option(help="Whose needs to check.  [default: all]")] = None,
    json: Json = False,
    kafka: Kafka = None,
    redis: Redis = None,
    model: ModelName = None,
    config: Config = None,
) -> None:
    """Check Kafka, Redis and the stored model, and say what to mend. Fails on any error."""
    from logitd.doctor import examine

    findings = list(
        examine(load_settings(config, role=role, kafka=kafka, redis=redis, model=model))
    )
    if json:
        print(msgspec.json.encode(findings).decode())
    else:
        for finding in findings:
            print(f"{finding.level:<9}{printable(finding.text)}")
            if finding.fix:
                print(f"{'':<9}-> {printable(finding.fix)}")
    raise Exit(int(any(finding.level == "error" for finding in findings)))
