"""Finds the Redis that takes writes now: one of a list, the one that Sentinels name, or a Cluster."""

from contextlib import suppress
from typing import Any, cast

from redis import Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import AuthenticationError, RedisClusterException, RedisError
from redis.retry import Retry

from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings

TIMEOUT_S = 5
Options = dict[str, Any]


class Discovery:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cluster_nodes: list[Options] = []  # the listed ones may all be gone by the next time

    def connect(self) -> Redis | RedisCluster:
        """Raises a RedisError, or a UserError if the URLs can never work."""
        masters: dict[str, Redis] = {}
        failure: Exception = RedisError("only replicas answer: promote one, or list the master too")
        for options in [*self._listed(), *self._cluster_nodes]:
            try:
                node, info = _probe(options)
                if info.get("cluster_enabled"):
                    return self._open_cluster(options)
                if "sentinel_masters" in info:
                    return self._ask_sentinel(node, options)
            except (RedisError, RedisClusterException) as error:
                failure = error
                continue
            if info.get("role", "master") == "master":
                masters[info.get("run_id", "")] = node
        if not masters:
            raise failure
        if len(masters) > 1:
            raise _two_masters()
        return masters.popitem()[1]

    def replicas_of(self, master: Redis) -> list[Redis]:
        """Those that have all of its data."""
        options, info = self._listed()[0], master.info("replication")
        replicas = (info.get(f"slave{number}", {}) for number in range(info.get("connected_slaves", 0)))
        return [
            _node(options | {"host": each["ip"], "port": each["port"]})
            for each in replicas
            if each.get("state") == "online"
        ]

    def _listed(self) -> list[Options]:
        return [self._options(url.strip()) for url in self._settings.redis_url.get_secret_value().split(",")]

    def _options(self, url: str) -> Options:
        options: Options = {"protocol": 2, "socket_timeout": TIMEOUT_S, "socket_connect_timeout": TIMEOUT_S}
        try:
            options |= parse_url(url)  # type: ignore[no-untyped-call]
        except ValueError:
            raise UserError("MAILPRINT_REDIS_URL has an option that redis-py cannot read") from None
        if options.pop("connection_class", None):
            options["ssl"] = True
            if self._settings.ca_file:
                options["ssl_ca_certs"] = str(self._settings.ca_file)
        return options

    def _open_cluster(self, options: Options) -> RedisCluster:
        options = _without(options, "db")
        cluster: Any = RedisCluster(**options, retry=Retry(NoBackoff(), 1))
        self._cluster_nodes = [options | {"host": node.host, "port": node.port} for node in cluster.get_nodes()]
        return cast(RedisCluster, cluster)

    def _ask_sentinel(self, node: Any, options: Options) -> Redis:
        sentinel: Any = Sentinel([])
        sentinel.sentinels = [node]
        watched = list(node.sentinel_masters())
        name = self._settings.redis_master or (watched[0] if len(watched) == 1 else None)
        if name not in watched:
            raise UserError(f"set MAILPRINT_REDIS_MASTER to one of those that Sentinel watches: {', '.join(watched)}")
        addresses = sentinel.discover_master(name), *sentinel.discover_slaves(name)
        master, *replicas = (_node(options | {"host": host, "port": port}) for host, port in addresses)
        if not _is_master(master):
            raise RedisError("the master that Sentinel names does not answer as one")
        if any(map(_is_master, replicas)):
            raise _two_masters()
        return master


def _without(options: Options, *names: str) -> Options:
    return {name: value for name, value in options.items() if name not in names}


def _node(options: Options) -> Redis:
    return Redis(**options, retry=Retry(NoBackoff(), 0))


def _probe(options: Options) -> tuple[Redis, dict[str, Any]]:
    """A URL's password and database are meant for the master. A Sentinel has no database, and may have no password."""
    node = _node(_without(options, "db"))
    try:
        info = node.info()
    except AuthenticationError as refusal:
        node = _node(_without(options, "db", "username", "password"))
        with suppress(RedisError):
            if "sentinel_masters" in (info := node.info()):
                return node, info
        raise refusal
    return node if "sentinel_masters" in info else _node(options), info


def _is_master(node: Redis) -> bool:
    with suppress(RedisError):
        return bool(node.info("replication")["role"] == "master")
    return False


def _two_masters() -> RedisError:
    # Whatever was written to the wrong one would be lost when that becomes a replica.
    return RedisError("two of the servers are masters: waiting for the former one to become a replica")
