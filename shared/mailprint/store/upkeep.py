"""The Redis servers themselves: their room, their settings and their files."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from redis.exceptions import RedisError, ResponseError

from mailprint.runtime.errors import UserError
from mailprint.store.connection import Store

OLDEST_REDIS = 7


@dataclass(frozen=True)
class Memory:
    used: int
    limit: int | None


def _info(store: Store, section: str) -> list[dict[str, Any]]:
    """A hosted Redis may leave out any line."""
    with store.masters() as masters:
        return [master.info(section) for master in masters]


def memory(store: Store) -> Memory:
    nodes = _info(store, "memory")
    limits = [node.get("maxmemory", 0) for node in nodes]
    return Memory(sum(node.get("used_memory", 0) for node in nodes), sum(limits) if all(limits) else None)


def has_room(store: Store) -> bool:
    """With a margin, so that ingest does not start and stop for every letter that expires."""
    return all(
        node.get("used_memory", 0) - node.get("mem_not_counted_for_evict", 0) < 0.99 * node["maxmemory"]
        for node in _info(store, "memory")
        if node.get("maxmemory")
    )


def require_safe(store: Store) -> None:
    """Raises a UserError if this Redis would drop letters without a word."""
    for node in _info(store, "default"):
        if int(str(node.get("redis_version", OLDEST_REDIS)).split(".")[0]) < OLDEST_REDIS:
            raise UserError(f"Mailprint needs Redis {OLDEST_REDIS} or later, not {node['redis_version']}")
        if node.get("maxmemory_policy", "noeviction") != "noeviction":
            raise UserError(
                f"Redis would evict letters (its maxmemory-policy is {node['maxmemory_policy']}): "
                "set `maxmemory-policy noeviction` in redis.conf"
            )


def durability_faults(store: Store) -> list[str]:
    """The settings under which Redis can lose a letter that was answered `stored`."""
    faults = set()
    if not all("maxmemory_policy" in node for node in _info(store, "memory")):
        faults.add("Redis does not tell its maxmemory-policy: check yourself that it is noeviction")
    with store.masters() as masters:
        for master in masters:
            try:
                config = master.config_get("append*")
            except ResponseError:  # hosted services often withhold CONFIG
                faults.add("Redis does not allow CONFIG GET: check `appendonly yes` and `appendfsync always` yourself")
                continue
            for name, wanted in (("appendonly", "yes"), ("appendfsync", "always")):
                if config.get(name) != wanted:
                    faults.add(f"a crash of Redis can lose stored letters: set `{name} {wanted}` in redis.conf")
    return sorted(faults)


def rewrite_files(store: Store) -> bool:
    """Has every server write its append-only file anew, if it allows that. False if it must be asked again later."""
    try:
        servers = [(server, server.info("persistence")) for server in store.servers()]
    except RedisError:  # a replica is loading, or cannot be reached
        return False
    if any(info.get("aof_rewrite_in_progress") for _, info in servers):
        return False  # that one holds what was there when it began
    for server, info in servers:
        if info.get("aof_enabled"):
            with suppress(ResponseError):  # a hosted Redis may refuse the command
                server.bgrewriteaof()
    return True
