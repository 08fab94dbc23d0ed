"""The way to Redis, standalone or Cluster. Every write is safe to repeat, so nothing needs a transaction."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import hiredis
from redis import Redis, RedisCluster
from redis.exceptions import OutOfMemoryError, RedisClusterException, RedisError

from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings
from mailprint.store import keys
from mailprint.store.discovery import Discovery

Command = tuple[Any, ...]
REPLICA_TIMEOUT_MS = 3000
LOOK_FOR_REPLICAS_S = 1
_SLOTS = 16384
LUA_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""


class StoreDown(UserError):
    """Redis cannot serve this now. The message in hand is not at fault: try it again later."""


class StoreFull(StoreDown):
    """Redis is at its `maxmemory`, and takes no new letter."""


class Script:
    """Lua on keys of one slot. It runs on a full Redis too, so that only new letters have to wait for room."""

    def __init__(self, source: str, needs_room: bool = False) -> None:
        self._source = f"#!lua{'' if needs_room else ' flags=allow-oom'}\n{source}".encode()

    def __call__(self, used_keys: Sequence[str], *args: Any) -> Command:
        # Sending the source costs microseconds, and a restarted or new node never lacks it.
        return ("EVAL", self._source, len(used_keys), *used_keys, *args)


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
        self.connections = 0
        """How often it has found the servers anew."""
        self._settings, self._discovery = settings, Discovery(settings)
        self._alone_until: dict[Redis, float] = {}
        self._replicated: set[Redis] = set()
        self._client: Redis | RedisCluster | None = None
        self._connecting = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process makes connections of its own."""
        return Store, (self._settings,)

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
        with self.masters() as nodes:
            for node in nodes:
                cursor = None
                while cursor != 0:
                    cursor, found = node.scan(cursor or 0, f"{prefix}*", 1000)
                    if found:
                        yield [key.decode().removeprefix(prefix) for key in found]

    def now_ms(self) -> int:
        """By the clock that expires the letters."""
        with self.masters() as nodes:
            seconds, microseconds = nodes[0].time()
        return int(seconds * 1000 + microseconds // 1000)

    @contextmanager
    def replicated(self, *written: str) -> Iterator[None]:
        """After the block, waits until what it wrote to these keys, or to any, is on a replica too, if there is one."""
        with self._connected() as client:
            before = _masters(client, written)
        yield
        with self._connected() as client:
            if _masters(client, written) != before:
                raise RedisError("another server has taken over")
            for master in filter(self._has_replicas, before):
                # WAIT covers only its own connection's writes, and all before them.
                marker = expiring(REPLICA_TIMEOUT_MS, "SET", _marker_on(client, master), 1)
                if not _on_node(master, [marker, ("WAIT", 1, REPLICA_TIMEOUT_MS)])[1]:
                    raise RedisError("no replica has confirmed a write")

    def _has_replicas(self, master: Redis) -> bool:
        """Once true, it stays so for this connection: a master that loses its replicas may have been deposed."""
        if master not in self._replicated and time.monotonic() >= self._alone_until.get(master, 0):
            self._alone_until[master] = time.monotonic() + LOOK_FOR_REPLICAS_S
            if self._discovery.replicas_of(master):
                self._replicated.add(master)
        return master in self._replicated

    @contextmanager
    def masters(self) -> Iterator[list[Any]]:
        """redis-py's client of each."""
        with self._connected() as client:
            yield list(_masters(client))

    def servers(self) -> list[Any]:
        """The masters and their replicas."""
        with self.masters() as masters:
            return [*masters, *(replica for master in masters for replica in self._discovery.replicas_of(master))]

    def close(self) -> None:
        if self._client:
            self._client.close()

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        client = None
        try:
            with self._connecting:
                if not self._client:
                    self._client, self._alone_until, self._replicated = self._discovery.connect(), {}, set()
                    self.connections += 1
                client = self._client
            yield client
        except OutOfMemoryError:
            raise StoreFull("Redis is full: raise its maxmemory or shorten MAILPRINT_RETENTION") from None
        except (RedisError, RedisClusterException) as error:
            if "WRONGTYPE" in str(error):  # one damaged key, which no waiting will mend
                raise
            if client is self._client:
                self._client = None  # after a failover the master is another
            raise StoreDown(f"Redis: {error}") from None


def _masters(client: Any, of_keys: Sequence[str] = ()) -> set[Redis]:
    """Those that hold these keys, or else all."""
    if not isinstance(client, RedisCluster):
        return {client}
    nodes = (
        map(client.get_node_from_key, of_keys) if of_keys else client.nodes_manager.get_nodes_by_server_type("primary")
    )
    return {client.get_redis_connection(node) for node in nodes}


def _marker_on(client: Any, master: Redis) -> str:
    names = (f"{keys.MARKER}{number}" for number in range(_SLOTS))
    return next(name for name in names if _masters(client, [name]) == {master})
