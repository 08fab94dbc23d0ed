"""The credentials of sorters and desks. Of a secret, only its digest is kept."""

from dataclasses import astuple, dataclass

import msgpack

from mailprint.messages.senders import SenderRole
from mailprint.store import keys
from mailprint.store.connection import Script, Store

_ADD = Script("return redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2])")


@dataclass(frozen=True)
class Saved:
    role: SenderRole
    digest: bytes
    created_at: int
    has_broker_user: bool


def add(store: Store, name: str, saved: Saved) -> bool:
    """False if the name is taken."""
    with store.replicated(keys.CREDENTIALS):
        return bool(store.one(_ADD([keys.CREDENTIALS], name, msgpack.packb(astuple(saved)))))


def read(store: Store, name: str) -> Saved | None:
    packed = store.one(("HGET", keys.CREDENTIALS, name))
    return Saved(*msgpack.unpackb(packed)) if packed else None


def read_all(store: Store) -> dict[str, Saved]:
    found = store.one(("HGETALL", keys.CREDENTIALS))
    return {name.decode(): Saved(*msgpack.unpackb(found[name])) for name in sorted(found)}


def remove(store: Store, name: str) -> None:
    with store.replicated(keys.CREDENTIALS):
        store.one(("HDEL", keys.CREDENTIALS, name))
