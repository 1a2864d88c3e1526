"""Checks that the stored model was learned from the configured cluster and topics."""

from collections.abc import Iterator
from contextlib import suppress

from kafka.errors import KafkaError

from logitd.doctor.finding import Finding
from logitd.errors import ConfigError, LogitdError
from logitd.service.source_guard import SourceGuard, fetch_source
from logitd.settings import Settings
from logitd.store.commits import Commits
from logitd.store.connection import REDIS_ERRORS, open_redis


def check_source(settings: Settings) -> Iterator[Finding]:
    """Other checks report an unreachable server and unreadable state."""
    if settings.role == "serve":
        return
    with (
        suppress(ConnectionError, KafkaError, LogitdError, *REDIS_ERRORS),
        open_redis(settings) as redis,
    ):
        header, source = Commits(redis, settings.model).head(), fetch_source(settings)
        try:
            SourceGuard(settings).check_header(header, source)
        except ConfigError as error:
            problem, _, fix = str(error).partition(". ")
            yield Finding("error", problem, fix)
