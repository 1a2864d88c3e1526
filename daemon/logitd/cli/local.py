import time
from pathlib import Path
from typing import Annotated

from typer import Option

from logitd.errors import needs_extra
from logitd.signals import exit_on_signals


def local(
    folder: Annotated[
        Path | None,
        Option("--dir", file_okay=False, help="Where data is kept.  [default: your data folder]"),
    ] = None,
    kafka_port: Annotated[int, Option(min=1, max=65535)] = 9092,
    redis_port: Annotated[int, Option(min=1, max=65535)] = 6379,
) -> None:
    """Run Apache Kafka and Redis on loopback, until SIGINT or SIGTERM."""
    exit_on_signals()
    from platformdirs import user_data_path

    with needs_extra("local"):
        from logitd.local.servers import local_servers

    folder = folder or user_data_path("logitd") / "local"
    with local_servers(folder, kafka_port, redis_port) as servers:
        print(f"ready kafka={servers.kafka} redis={servers.redis} dir={folder}", flush=True)
        while True:
            time.sleep(1)
            servers.check()
