"""`logitd doctor`: what would keep a deployment from working, or put its model at risk."""

from collections.abc import Iterator

from logitd.doctor.finding import Finding
from logitd.doctor.kafka_checks import check_kafka
from logitd.doctor.preview import preview
from logitd.doctor.redis_checks import check_redis
from logitd.doctor.source_checks import check_source
from logitd.settings import Settings


def examine(settings: Settings) -> Iterator[Finding]:
    """Changes nothing, but for some keys of its own in Redis, which it deletes again."""
    was_read = yield from check_kafka(settings)
    yield from check_redis(settings, bool(was_read))
    if was_read is not None:
        yield from check_source(settings)
        yield from preview(settings)
