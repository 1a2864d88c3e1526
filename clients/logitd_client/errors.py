"""What the client raises, besides `ConnectionError`, `TimeoutError` and `ValueError`."""


class ReplyError(Exception):
    """The server replied with an error instead of a prediction."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class DeliveryError(Exception):
    """Kafka did not acknowledge a message."""


class MissingTopicError(Exception):
    """A topic does not exist, and is not one that logitd can create."""
