"""The list of durable subscriptions, kept here because AMQP cannot list queues."""

from dataclasses import astuple, dataclass

import msgpack

from mailprint.messages.fields import MAX_METADATA_BYTES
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
    has_byte_bound: bool = True
    """Release 0.1.0 also bounded the queue at 1 KiB an event, and a queue's bounds cannot be changed."""
    webhook: str | None = None
    secret: str | None = None
    """Signs what is sent to the webhook."""

    @property
    def sure_events(self) -> int:
        """How many it holds, however much metadata they have."""
        within_bytes = max(self.max_events * 2**10, 2**26) // (MAX_METADATA_BYTES + 2**10)
        return min(self.max_events, within_bytes) if self.has_byte_bound else self.max_events


def _unpack(packed: bytes) -> Terms:
    return Terms(*msgpack.unpackb(packed, use_list=False))


def register(store: Store, name: str, terms: Terms) -> Terms:
    """The terms under which the name is registered: these, unless it was there before."""
    packed = msgpack.packb(astuple(terms))
    return _unpack(store.one(_REGISTER([keys.SUBSCRIPTIONS], name, packed)))


def registered(store: Store) -> dict[str, Terms]:
    found = store.one(("HGETALL", keys.SUBSCRIPTIONS))
    return {name.decode(): _unpack(found[name]) for name in sorted(found)}


def unregister(store: Store, name: str) -> bool:
    return bool(store.one(("HDEL", keys.SUBSCRIPTIONS, name)))
