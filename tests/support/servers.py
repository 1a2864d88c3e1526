"""Real Kafka and Redis: in containers if they can be had, else as `logitd local` runs them."""

from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from docker.errors import DockerException
from testcontainers.core.container import DockerContainer
from testcontainers.core.wait_strategies import LogMessageWaitStrategy

from logitd.local.process import HOST, free_port
from logitd.local.servers import broker_properties, local_servers
from logitd_client.cluster import open_admin
from logitd_client.connection import Connection
from tests.support.waiting import eventually

KAFKA_IMAGE = "apache/kafka:4.3.0"
REDIS_IMAGE = "redis:8"
START_KAFKA = """
echo "$PROPERTIES" >/tmp/properties
java kafka.tools.StorageTool format --cluster-id="$ID" --config=/tmp/properties
exec java -Xmx1g kafka.Kafka /tmp/properties
"""


@contextmanager
def real_servers(folder):
    with ExitStack() as stack:
        try:
            addresses = stack.enter_context(containers())
        except DockerException:
            local = stack.enter_context(local_servers(folder, free_port(), free_port()))
            addresses = local.kafka, local.redis
        yield addresses


@contextmanager
def containers():
    """The broker is set up as a local one is."""
    port, redis_port = free_port(), free_port()
    properties = broker_properties(Path("/tmp/data"), port, controller_port=port + 1) | {
        "listeners": f"PLAINTEXT://:{port},CONTROLLER://{HOST}:{port + 1}",
        "advertised.listeners": f"PLAINTEXT://{HOST}:{port}",
    }
    env = {"ID": properties["cluster.id"], "CLASSPATH": "/opt/kafka/libs/*"}
    env["PROPERTIES"] = "\n".join(f"{name}={value}" for name, value in properties.items())
    kafka = DockerContainer(KAFKA_IMAGE, command=["sh", "-ec", START_KAFKA], env=env)
    redis = DockerContainer(REDIS_IMAGE).waiting_for(LogMessageWaitStrategy("Ready to accept"))
    # By default they would listen on every interface.
    kafka.ports, redis.ports = {port: (HOST, port)}, {6379: (HOST, redis_port)}
    with kafka, redis:
        eventually(lambda: _answers(f"{HOST}:{port}"))
        yield f"{HOST}:{port}", f"redis://{HOST}:{redis_port}/0"


def _answers(kafka):
    with suppress(ConnectionError):
        open_admin(Connection(kafka=kafka)).close()
        return True
