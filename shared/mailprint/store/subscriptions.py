"""The list of durable subscriptions, kept here because AMQP cannot list queues."""

from dataclasses import dataclass

import msgpack

from mailprint.store import keys
from mailprint.store.connection import Script, Store

_REGISTER = Script("""
redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2])
return redis.call('HGET', KEYS[1], ARGV[1])
""")


@dataclass(frozen=True)
class Terms:
    patterns: tuple[str, ...]
    max_events: int
    retention_ms: int


def _unpack(packed: bytes) -> Terms:
    return Terms(*msgpack.unpackb(packed, use_list=False))


def register(store: Store, name: str, terms: Terms) -> Terms:
    """The terms under which the name is registered: these, unless it was there before."""
    packed = msgpack.packb((terms.patterns, terms.max_events, terms.retention_ms))
    return _unpack(store.one(_REGISTER([keys.SUBSCRIPTIONS], name, packed)))


def registered(store: Store) -> dict[str, Terms]:
    found = store.one(("HGETALL", keys.SUBSCRIPTIONS))
    return {name.decode(): _unpack(found[name]) for name in sorted(found)}


def unregister(store: Store, name: str) -> bool:
    return bool(store.one(("HDEL", keys.SUBSCRIPTIONS, name)))
