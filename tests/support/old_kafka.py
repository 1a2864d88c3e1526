"""Kafka from before KRaft, with ZooKeeper."""

import hashlib
from contextlib import ExitStack
from pathlib import Path

from logitd.local.cache import cached
from logitd.local.jars import download
from logitd.local.process import HOST, Process, free_port
from logitd.local.programs import JAVA

LISTING = Path(__file__).with_name("old-kafka-jars.txt").read_text()


def get_java_command(version):
    def download_jars(directory):
        for coordinate, sha256, *versions in map(str.split, LISTING.splitlines()[1:]):
            if version in versions:
                download(directory, coordinate, sha256)

    name = f"kafka-{version}-{hashlib.sha256(LISTING.encode()).hexdigest()[:12]}"
    return [JAVA.path(), "-Xmx512m", "-cp", str(cached(name, download_jars) / "*")]


class OldKafka(ExitStack):
    """One broker, which keeps its address and data from one version to the next."""

    def __init__(self, directory):
        super().__init__()
        self.address = f"{HOST}:{free_port()}"
        self._directory, self._zookeeper_port, self._broker = directory, free_port(), None

    def start_zookeeper(self):
        properties = {
            "dataDir": self._directory / "zookeeper",
            "clientPortAddress": HOST,
            "clientPort": self._zookeeper_port,
            "admin.enableServer": "false",
        }
        main_class = "org.apache.zookeeper.server.ZooKeeperServerMain"
        self._start_process("zookeeper", "2.8.2", main_class, properties, "binding to port")

    def start_broker(self, version, protocol_version):
        """Stop the running broker first. Topics get ids once `protocol_version` is 2.8."""
        if self._broker:
            self._broker.stop()
        properties = {
            "broker.id": 1,
            "listeners": f"PLAINTEXT://{self.address}",
            "zookeeper.connect": f"{HOST}:{self._zookeeper_port}",
            "log.dirs": self._directory / "kafka",
            "inter.broker.protocol.version": protocol_version,
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
        }
        self._broker = self._start_process(
            "kafka", version, "kafka.Kafka", properties, "[KafkaServer id=1] started"
        )

    def _start_process(self, name, version, main_class, properties, ready_text):
        config = self._directory / f"{name}.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        command = [*get_java_command(version), main_class, config]
        process = self.enter_context(Process(name, command, self._directory / f"{name}.log"))
        process.wait_for(ready_text)
        return process
