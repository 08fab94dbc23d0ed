"""The way to Redis, standalone or Cluster. Every write is safe to repeat, so nothing needs a transaction."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import hiredis
from redis import Redis, RedisCluster
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.exceptions import OutOfMemoryError, RedisClusterException, RedisError, ResponseError
from redis.retry import Retry

from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings

Command = tuple[Any, ...]
TIMEOUT_S = 5
OLDEST_REDIS = 7
LUA_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""


class StoreDown(UserError):
    """Redis cannot serve this now. The message in hand is not at fault: try it again later."""


class StoreFull(StoreDown):
    """Redis is at its `maxmemory`, and takes no new letter."""


@dataclass(frozen=True)
class Memory:
    used: int
    limit: int | None


class Script:
    """Lua on keys of one slot. It runs on a full Redis too, so that only new letters have to wait for room."""

    def __init__(self, source: str, needs_room: bool = False) -> None:
        self._source = f"#!lua{'' if needs_room else ' flags=allow-oom'}\n{source}".encode()

    def __call__(self, keys: Sequence[str], *args: Any) -> Command:
        # Sending the source costs microseconds, and a restarted or new node never lacks it.
        return ("EVAL", self._source, len(keys), *keys, *args)


_WRITE = Script("""
local reply = redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))
redis.call('PEXPIRE', KEYS[1], ARGV[1])
return reply
""")


def expiring(ttl_ms: int, name: str, key: str, *args: Any) -> Command:
    """A write that runs on a full Redis too, and gives its key a time to live."""
    return _WRITE([key], ttl_ms, name, *args)


def _on_cluster(client: Any, commands: Sequence[Command]) -> list[Any]:
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    replies: list[Any] = pipeline.execute(raise_on_error=False)
    for reply in replies:
        if isinstance(reply, Exception):  # raised here, since redis-py would quote the command's data
            raise reply
    return replies


def _on_node(client: Any, commands: Sequence[Command]) -> list[Any]:
    """What a pipeline does, without its layers of Python for each command."""
    connection = client.connection_pool.get_connection()
    try:
        connection.send_packed_command([b"".join(map(hiredis.pack_command, commands))])
        replies = [connection.read_response() for _ in commands]
    except BaseException:
        connection.disconnect()  # replies may be left unread
        raise
    finally:
        client.connection_pool.release(connection)
    parsers = map(client.response_callbacks.get, (command[0] for command in commands))
    return [parse(reply) if parse else reply for parse, reply in zip(parsers, replies, strict=True)]


class Store:
    """Connects on first use, and may be shared by threads."""

    def __init__(self, settings: Settings) -> None:
        self.retention_ms = settings.retention_ms
        self._settings = settings
        self._client: Redis | RedisCluster | None = None
        self._connecting = threading.Lock()

    @property
    def is_cluster(self) -> bool:
        with self._connected() as client:
            return isinstance(client, RedisCluster)

    def run(self, *commands: Command) -> list[Any]:
        """The replies to the commands, sent together. Those on one slot run in order."""
        if not commands:
            return []
        with self._connected() as client:
            return (_on_cluster if isinstance(client, RedisCluster) else _on_node)(client, commands)

    def one(self, command: Command) -> Any:
        return self.run(command)[0]

    def scan(self, prefix: str) -> Iterator[list[str]]:
        """What follows the prefix in each key that has it, in batches. A key may come twice."""
        with self._nodes() as nodes:
            for node in nodes:
                cursor = None
                while cursor != 0:
                    cursor, keys = node.scan(cursor or 0, f"{prefix}*", 1000)
                    if keys:
                        yield [key.decode().removeprefix(prefix) for key in keys]

    def now_ms(self) -> int:
        """By the clock that expires the letters."""
        with self._nodes() as nodes:
            seconds, microseconds = nodes[0].time()
        return int(seconds * 1000 + microseconds // 1000)

    def memory(self) -> Memory:
        nodes = self._info("memory")
        limits = [node["maxmemory"] for node in nodes]
        return Memory(sum(node["used_memory"] for node in nodes), sum(limits) if all(limits) else None)

    def has_room(self) -> bool:
        """With a margin, so that ingest does not start and stop for every letter that expires."""
        return all(
            node["used_memory"] - node["mem_not_counted_for_evict"] < 0.99 * node["maxmemory"]
            for node in self._info("memory")
            if node["maxmemory"]
        )

    def require_safe(self) -> None:
        """Raises a UserError if this Redis would drop letters without a word."""
        for node in self._info("default"):
            if int(str(node["redis_version"]).split(".")[0]) < OLDEST_REDIS:
                raise UserError(f"Mailprint needs Redis {OLDEST_REDIS} or later, not {node['redis_version']}")
            if node["maxmemory_policy"] != "noeviction":
                raise UserError(
                    f"Redis would evict letters (its maxmemory-policy is {node['maxmemory_policy']}): "
                    "set `maxmemory-policy noeviction` in redis.conf"
                )

    def durability_faults(self) -> list[str]:
        """The settings under which a crash of Redis can lose a letter that was answered `stored`."""
        faults = set()
        with self._nodes() as nodes:
            for node in nodes:
                try:
                    config = node.config_get("append*")
                except ResponseError:  # hosted services often withhold CONFIG
                    return ["Redis does not allow CONFIG GET: check `appendonly yes` and `appendfsync always` yourself"]
                for name, wanted in (("appendonly", "yes"), ("appendfsync", "always")):
                    if config.get(name) != wanted:
                        faults.add(f"a crash of Redis can lose stored letters: set `{name} {wanted}` in redis.conf")
        return sorted(faults)

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _info(self, section: str) -> list[dict[str, Any]]:
        with self._nodes() as nodes:
            return [node.info(section) for node in nodes]

    @contextmanager
    def _nodes(self) -> Iterator[list[Any]]:
        with self._connected() as client:
            if not isinstance(client, RedisCluster):
                yield [client]
                return
            try:
                yield [
                    client.get_redis_connection(node)
                    for node in client.nodes_manager.get_nodes_by_server_type("primary")
                ]
            except RedisError:
                self._client = None  # after a failover the primaries are others
                raise

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            with self._connecting:
                client = self._client = self._client or self._connect()
            yield client
        except OutOfMemoryError:
            raise StoreFull("Redis is full: raise its maxmemory or shorten MAILPRINT_RETENTION") from None
        except (RedisError, RedisClusterException) as error:
            if "WRONGTYPE" in str(error):  # one damaged key, which no waiting will mend
                raise
            raise StoreDown(f"Redis: {error}") from None

    def _connect(self) -> Redis | RedisCluster:
        *others, last = self._settings.redis_url.get_secret_value().split(",")
        for url in others:
            try:
                return self._open(url.strip())
            except RedisError, RedisClusterException:
                continue
        return self._open(last.strip())

    def _open(self, url: str) -> Redis | RedisCluster:
        options: dict[str, Any] = {"protocol": 2, "socket_timeout": TIMEOUT_S, "socket_connect_timeout": TIMEOUT_S}
        try:
            options |= parse_url(url)  # type: ignore[no-untyped-call]
        except ValueError:
            raise UserError("MAILPRINT_REDIS_URL has an option that redis-py cannot read") from None
        if options.pop("connection_class", None):
            options["ssl"] = True
            if self._settings.ca_file:
                options["ssl_ca_certs"] = str(self._settings.ca_file)
        node = Redis(**options, retry=Retry(NoBackoff(), 0))
        if not node.info("cluster")["cluster_enabled"]:
            return node
        node.close()
        options.pop("db", None)
        return RedisCluster(**options, retry=Retry(NoBackoff(), 1))
