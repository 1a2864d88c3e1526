"""Where a reply goes. Spring Kafka's headers may choose, among the topics that are allowed."""

import re
from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import replace

from logitd.broker.records import Message
from logitd.settings import Settings
from logitd_client.messages import CORRELATION_ID, REPLY_PARTITION, REPLY_TOPIC
from logitd_client.outbox import Destination, Headers

MAX_ECHO_BYTES = 2**16
TOPIC_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")


class Route(Struct, frozen=True, gc=False):
    """With a `problem`, the reply is that error, and goes to the predictions topic."""

    to: Destination
    key: bytes | None
    headers: Headers
    problem: str | None = None


class Router:
    def __init__(
        self, settings: Settings, partition_counts: Callable[[Iterable[str]], dict[str, int]]
    ) -> None:
        self._default = settings.topic("predictions")
        self._prefixes = settings.reply_topic_prefixes or (settings.default_topic("predictions"),)
        self._is_shadow = settings.shadow
        self._forbidden = set(settings.topics())
        self._partition_counts = partition_counts
        self._partitions = {self._default: 1}
        self._plain = Route((self._default, None), None, [])

    def routes(self, messages: list[Message]) -> list[Route]:
        """Asks Kafka what exists at most once, however many unknown topics the messages name."""
        routes = [
            self._route(m) if m.headers or m.key is not None else self._plain for m in messages
        ]
        unknown = {to for to in {route.to for route in routes} if not self._exists(to)}
        if not unknown:
            return routes
        self._partitions |= self._partition_counts({topic for topic, _ in unknown})
        return [
            route if self._exists(route.to) else self._refuse(route, "does not exist")
            for route in routes
        ]

    def forget(self, topic: str) -> None:
        """It has been deleted."""
        self._partitions.pop(topic, None)

    def _route(self, message: Message) -> Route:
        headers = dict(message.headers)  # the last of a name wins
        correlation = headers.get(CORRELATION_ID)
        if len(message.key or b"") + len(correlation or b"") > MAX_ECHO_BYTES:
            return replace(self._plain, problem="the key and correlation id are too long")
        name, number = headers.get(REPLY_TOPIC), headers.get(REPLY_PARTITION)
        if self._is_shadow:  # whoever asked waits for another model's reply
            name = number = None
        topic = name.decode(errors="replace") if name else self._default
        route = Route(
            (topic, int.from_bytes(number[:8], "big") if number else None),
            message.key,
            [] if correlation is None else [(CORRELATION_ID, correlation)],
        )
        return route if self._allows(topic) else self._refuse(route, "is not allowed")

    def _allows(self, topic: str) -> bool:
        if topic in self._partitions:
            return True
        fits = topic.startswith(self._prefixes) and TOPIC_NAME.fullmatch(topic)
        return bool(fits) and topic not in self._forbidden

    def _exists(self, to: Destination) -> bool:
        topic, partition = to
        return (partition or 0) < self._partitions.get(topic, 0)

    def _refuse(self, route: Route, why: str) -> Route:
        topic, number = route.to
        partition = "" if number is None else f", partition {number},"
        problem = f"the reply topic {topic[:250]!r}{partition} {why}"
        return replace(route, to=self._plain.to, problem=problem)
