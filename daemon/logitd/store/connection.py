"""Connecting to Redis, and naming a model's keys."""

import time
from typing import Any, cast
from urllib.parse import urlsplit

from redis import ConnectionPool, Redis, RedisCluster, Sentinel, SSLConnection
from redis.backoff import ConstantBackoff
from redis.cluster import ClusterNode
from redis.connection import AbstractConnection, Connection, parse_url
from redis.exceptions import RedisClusterException, RedisError, ResponseError
from redis.retry import Retry

from logitd.errors import ConfigError
from logitd.store.settings import StoreSettings
from logitd_client.security import read_secret

REDIS_ERRORS = RedisError, RedisClusterException
REDIS_PORT, SENTINEL_PORT = 6379, 26379
MAX_CONNECTION_AGE_SECONDS = 10.0
_NOT_A_URL = (
    "redis must be a URL such as redis://127.0.0.1:6379/0, redis+cluster://HOST:PORT,... or "
    "redis+sentinel://HOST:PORT,.../NAME, with only redis-py's options, "
    "and a password in it percent-encoded"
)


class _FailoverMixin(AbstractConnection):
    """Reconnects after an error reply, and after `MAX_CONNECTION_AGE_SECONDS`.

    When a DNS name or a proxy moves to a new primary, open connections stay with the old one.
    That refuses writes with an error, but may serve stale reads without one, and the documented
    ACLs allow no command that tells its role.
    """

    _expiry_time = 0.0

    def connect(self) -> None:
        """The pool calls this before each command or pipeline."""
        if (now := time.monotonic()) >= self._expiry_time:
            self.disconnect()  # type: ignore[no-untyped-call]
            self._expiry_time = now + MAX_CONNECTION_AGE_SECONDS
        super().connect()  # type: ignore[no-untyped-call]

    def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().read_response(*arguments, **options)
        except ResponseError:
            self._expiry_time = 0.0
            raise


def open_redis(settings: StoreSettings) -> Redis:
    """Every command that logitd sends is safe to repeat, so a lost reply is asked for again.

    Only a cluster is connected to at once, which raises one of `REDIS_ERRORS` if it is down.
    """
    options: dict[str, Any] = {"protocol": 2, "socket_connect_timeout": 2, "socket_timeout": 5}
    options["retry"] = Retry(ConstantBackoff(0.05), retries=2)
    if password := read_secret(settings, "redis_password"):
        options["password"] = password
    try:
        url = urlsplit(settings.redis)
        if url.scheme != "unix" and "@" in url.path + url.fragment + url.query.partition("=")[0]:
            raise ValueError  # or part of the password would pass for the host, and be logged
        if url.scheme.endswith("+sentinel"):
            return _through_sentinels(settings, options)
        if url.scheme.endswith("+cluster"):
            return _cluster(settings, options)
        options |= _parse(settings.redis)
        transport_class = options.pop("connection_class", Connection)
        connection_class = type(transport_class.__name__, (_FailoverMixin, transport_class), {})
        pool = ConnectionPool(connection_class, **options)
        pool.connection_class(**pool.connection_kwargs)  # checks the options; does not connect
        return Redis.from_pool(pool)
    except (TypeError, ValueError, RedisError):
        raise ConfigError(_NOT_A_URL) from None


def _through_sentinels(settings: StoreSettings, options: dict[str, Any]) -> Redis:
    name, _, database = urlsplit(settings.redis).path.strip("/").partition("/")
    if not name:
        raise ValueError
    addresses, own = _several_hosts(settings.redis, SENTINEL_PORT, database)
    options |= own
    theirs = {k: v for k, v in options.items() if k.startswith(("ssl", "socket_", "protocol"))}
    theirs["password"] = read_secret(settings, "sentinel_password")
    master: Redis = Sentinel(addresses, sentinel_kwargs=theirs).master_for(name, **options)
    return master


def _cluster(settings: StoreSettings, options: dict[str, Any]) -> Redis:
    """A model's keys share a slot, so the commands are the same, and other slots may be down."""
    if urlsplit(settings.redis).path.strip("/") not in ("", "0"):
        raise ValueError
    addresses, own = _several_hosts(settings.redis, REDIS_PORT, "")
    nodes = [ClusterNode(*address) for address in addresses]  # type: ignore[no-untyped-call]
    try:
        cluster = RedisCluster(
            startup_nodes=nodes,
            require_full_coverage=False,
            dynamic_startup_nodes=False,
            **options | own,
        )
    except IndexError:
        raise RedisClusterException("the cluster has no slots yet") from None
    except RedisError as error:  # which would pass for a bad URL
        raise RedisClusterException(error) from None
    return cast(Redis, cluster)


def _several_hosts(
    text: str, port: int, database: str
) -> tuple[list[tuple[str, int]], dict[str, Any]]:
    """A URL's addresses, and its options."""
    url = urlsplit(text)
    user, at, hosts = url.netloc.rpartition("@")
    options = _parse(f"{url.scheme.partition('+')[0]}://{user}{at}/{database}?{url.query}")
    options["ssl"] = options.pop("connection_class", None) is SSLConnection
    places = (urlsplit(f"//{host}") for host in hosts.split(","))
    return [(place.hostname or "", place.port or port) for place in places], options


def _parse(url: str) -> dict[str, Any]:
    return dict(parse_url(url))  # type: ignore[no-untyped-call]


def key(model: str, name: str) -> str:
    """The braces keep all of a model's keys in one slot of a cluster."""
    return f"logitd:{{{model}}}:{name}"
