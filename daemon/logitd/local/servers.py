"""Starts a Kafka broker and a Redis server, each with its data in a folder."""

import base64
import json
import subprocess
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType

from filelock import FileLock, Timeout

from logitd.errors import LogitdError
from logitd.local.jars import kafka_classpath
from logitd.local.process import HOST, Process, free_port, is_free
from logitd.local.programs import JAVA, REDIS

Options = Mapping[str, object]
NO_MORE: Options = MappingProxyType({})


@dataclass(frozen=True)
class Servers:
    kafka: str
    redis: str
    processes: tuple[Process, ...]

    def check(self) -> None:
        """Raise if either server has ended."""
        for process in self.processes:
            process.check()


@contextmanager
def local_servers(folder: Path, kafka_port: int, redis_port: int) -> Iterator[Servers]:
    """Blocks until both are ready, and stops both on the way out."""
    for name, port in (("kafka", kafka_port), ("redis", redis_port)):
        if not is_free(port):
            raise LogitdError(f"port {port} is taken; choose another with --{name}-port")
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / "lock", blocking=False))
        except Timeout:
            raise LogitdError(f"{folder} is in use; choose another with --dir") from None
        redis = stack.enter_context(redis_server(folder / "redis", redis_port))
        kafka = stack.enter_context(kafka_broker(folder / "kafka", kafka_port))
        yield Servers(f"{HOST}:{kafka_port}", f"redis://{HOST}:{redis_port}/0", (kafka, redis))


@contextmanager
def redis_server(folder: Path, port: int, more: Options = NO_MORE) -> Iterator[Process]:
    folder.mkdir(exist_ok=True)
    options = {"bind": HOST, "port": port, "dir": folder, "appendonly": "yes", "save": ""}
    # Commits hardly compress, and soon replace each other: rewriting the log of them can wait.
    options |= {"rdbcompression": "no", "auto-aof-rewrite-min-size": "1gb", **more}
    arguments = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    with Process("Redis", [REDIS.path(), *arguments], folder / "server.log") as redis:
        redis.wait_for("Ready to accept connections")
        yield redis


@contextmanager
def kafka_broker(folder: Path, port: int, more: Options = NO_MORE) -> Iterator[Process]:
    """A cluster of its own, unless `more` names a `cluster.id` and a controller."""
    folder.mkdir(exist_ok=True)
    java = [str(JAVA.path()), "-Xmx1g", "-XX:+UseSerialGC", "-cp", kafka_classpath()]
    config = folder / "server.properties"
    data = folder.resolve() / "data"
    properties = {**broker_properties(data, port, controller_port=free_port()), **more}
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    if not (data / "meta.properties").exists():
        _format_storage(java, config, properties["cluster.id"])
    with Process("Kafka", [*java, "kafka.Kafka", config], folder / "server.log") as kafka:
        kafka.wait_for("Kafka Server started")
        yield kafka


def broker_properties(data: Path, port: int, controller_port: int) -> Options:
    return {
        "cluster.id": base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("="),
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{HOST}:{controller_port}",
        # Java reads this file as Latin-1 with \u escapes, which is how JSON spells other text.
        "log.dirs": json.dumps(str(data)).strip('"'),
        "group.initial.rebalance.delay.ms": 0,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
    }


def _format_storage(java: list[str], config: Path, cluster_id: object) -> None:
    tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster_id}", f"--config={config}"]
    done = subprocess.run([*java, *tool], capture_output=True, text=True, check=False)
    if done.returncode:
        raise LogitdError(f"cannot format Kafka's storage:\n{done.stdout}{done.stderr}")
