"""From a topic's messages to samples, with an account of those that cannot be used."""

from collections import Counter
from contextlib import ExitStack, closing

from logitd.broker.records import Messages
from logitd.broker.rejected import Rejected
from logitd.model.arrays import Bytes
from logitd.model.features.batches import Stamped
from logitd.model.features.spec import Spec
from logitd.service.decoding import Decoding
from logitd.settings import Settings
from logitd.state.progress import Progress


class Intake(ExitStack):
    def __init__(self, settings: Settings, progress: Progress) -> None:
        super().__init__()
        self._progress = progress
        self._decoding = self.enter_context(closing(Decoding(settings)))
        self._rejected = self.enter_context(closing(Rejected(settings)))

    def read(self, messages: Messages, spec: Spec) -> Stamped:
        """Changes nothing. Raises `ConnectionError` while a schema registry is out of reach."""
        return self._decoding.read(messages, spec)[1]

    def reject(self, topic: str, messages: Messages, faults: Bytes) -> int:
        """Returns how many had a fault."""
        if not faults.any():
            return 0
        reasons = self._rejected.publish(topic, messages, faults)
        self._progress.rejections = dict(Counter(self._progress.rejections) + reasons)
        return reasons.total()

    def flush(self) -> None:
        """Blocks until Kafka holds every rejection."""
        self._rejected.flush()
