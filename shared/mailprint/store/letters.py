"""A letter's record: one hash, which expires with the retention.

    head, ink, features          written once, by the first pass
    metadata, metadata_revision  each of these two is set by the highest revision that carries it,
    closed, closed_revision      so the order of arrival does not matter
    revision                     the highest of all
    replaced_by                  the later feed that closed it
    lookup:<id>                  a saved answer that may name it
    forgotten                    the only field left after `forget`

An update that comes ahead of the image makes a record without a head, which is no letter yet.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any, Self

import msgpack

from mailprint.messages.events import digest
from mailprint.messages.fields import canonical
from mailprint.messages.requests import Refusal, Update
from mailprint.record.version import FORMAT_VERSION, NewerFormat
from mailprint.store import keys, log
from mailprint.store.connection import Script, Store

LOOKUP_FIELD = "lookup:"
_PUT = Script(
    """
local identity, head, ink, features, metadata, ttl, entry = unpack(ARGV)
local stored = redis.call('HMGET', KEYS[1], 'head', 'forgotten')
if stored[2] then return false end
if stored[1] then
  head = stored[1]
else
  redis.call('HSET', KEYS[1], 'head', head, 'ink', ink, 'features', features)
  if metadata ~= '' then redis.call('HSETNX', KEYS[1], 'metadata', metadata) end
  redis.call('PEXPIRE', KEYS[1], ttl)
end
if KEYS[2] and string.find(head, identity, 1, true) then redis.call('XADD', KEYS[2], '*', 'e', entry) end
return head
""",
    needs_room=True,
)
_UPDATE = Script("""
if redis.call('HEXISTS', KEYS[1], 'forgotten') == 1 then return 'forgotten' end
local revision, changes = tonumber(ARGV[2]), {}
for i = 3, #ARGV, 2 do
  local name, value = ARGV[i], ARGV[i + 1]
  local stored = redis.call('HMGET', KEYS[1], name, name .. '_revision')
  local current = tonumber(stored[2]) or 0
  if revision == current and stored[1] ~= value then return 'conflict' end
  if revision > current then changes[name], changes[name .. '_revision'] = value, ARGV[2] end
end
if revision > (tonumber(redis.call('HGET', KEYS[1], 'revision')) or 0) then changes.revision = ARGV[2] end
for name, value in pairs(changes) do redis.call('HSET', KEYS[1], name, value) end
redis.call('PEXPIRE', KEYS[1], ARGV[1], 'NX')
""")
_REPLACE = Script("""
if redis.call('HEXISTS', KEYS[1], 'forgotten') == 1 then return end
redis.call('HSETNX', KEYS[1], 'replaced_by', ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[1], 'NX')
""")


def pack_versioned(*fields: Any) -> bytes:
    packed: bytes = msgpack.packb((FORMAT_VERSION, *fields))
    return packed


def unpack_versioned(data: bytes) -> list[Any]:
    version, *fields = msgpack.unpackb(data)
    if version > FORMAT_VERSION:
        raise NewerFormat(version)
    return list(fields)


def pack_metadata(metadata: dict[str, Any] | None) -> bytes:
    """Equal maps give equal bytes, whatever the order of their keys."""
    packed: bytes = msgpack.packb(canonical(metadata)) if metadata else b""
    return packed


def unpack_metadata(data: bytes | None) -> dict[str, Any]:
    return dict(msgpack.unpackb(data)) if data else {}


@dataclass(frozen=True)
class Head:
    identity: bytes
    """Tells a repeat of the first pass from another use of its id."""
    machine: str | None
    captured_at: int
    stored_at: int
    regions: int
    category: str | None

    def to_bytes(self) -> bytes:
        return pack_versioned(*astuple(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*unpack_versioned(data))


@dataclass(frozen=True)
class Record:
    piece_id: str
    head: Head
    ink: bytes
    features: bytes
    expires_at: int


def identity(image: bytes, metadata: bytes) -> bytes:
    return digest(digest(image) + metadata)


def _forgotten() -> Refusal:
    # Not kept as a dead letter, which would bring back what was erased.
    return Refusal("conflict", "the letter with this piece_id was forgotten, and the id is not free yet", keep=False)


def put(store: Store, piece_id: str, head: Head, ink: bytes, features: bytes, metadata: bytes, entry: bytes) -> Head:
    """Stores a letter unless it is there, logs it either way, and returns the head that is stored.

    A repeat is logged again because the first try may have died between the two steps, which on a Cluster are apart.
    """
    together = not store.is_cluster
    used = [keys.LETTER + piece_id, keys.LOG] if together else [keys.LETTER + piece_id]
    reply = store.one(_PUT(used, head.identity, head.to_bytes(), ink, features, metadata, store.retention_ms, entry))
    if reply is None:
        raise _forgotten()
    stored = Head.from_bytes(reply)
    if stored.identity != head.identity:
        raise Refusal("conflict", "this piece_id is already stored with another image or other metadata")
    if not together:
        log.append(store, entry)
    return stored


def update(store: Store, change: Update) -> None:
    fields: list[Any] = []
    if change.metadata is not None:
        fields += ["metadata", pack_metadata(change.metadata)]
    if change.closed is not None:
        fields += ["closed", int(change.closed)]
    reply = store.one(_UPDATE([keys.LETTER + change.piece_id], store.retention_ms, change.revision, *fields))
    if reply == b"forgotten":
        raise _forgotten()
    if reply == b"conflict":
        raise Refusal("conflict", f"revision {change.revision} is already stored with other content: send a higher one")
    if change.closed is not None:
        log.append_change_of_state(store, change.piece_id)


def replace(store: Store, piece_id: str, by: str) -> None:
    """Closes a letter for good, even if its own first pass is still to come."""
    store.one(_REPLACE([keys.LETTER + piece_id], store.retention_ms, by))
    log.append_change_of_state(store, piece_id)


def read_fields(store: Store, piece_ids: Sequence[str], *fields: str) -> dict[str, list[Any]]:
    replies = store.run(*(("HMGET", keys.LETTER + piece_id, *fields) for piece_id in piece_ids))
    return dict(zip(piece_ids, replies, strict=True))


def is_closed(closed: bytes | None, replaced_by: bytes | None) -> bool:
    return closed == b"1" or bool(replaced_by)


def inks(store: Store, piece_ids: Sequence[str], closed: bool | None = None) -> dict[str, bytes]:
    """Of the letters that are stored; with `closed`, only of those that are so or not so."""
    found = read_fields(store, piece_ids, "ink", "closed", "replaced_by")
    return {piece_id: ink for piece_id, (ink, *state) in found.items() if ink and closed in (None, is_closed(*state))}


def are_closed(store: Store, piece_ids: Sequence[str]) -> dict[str, bool]:
    """For each of the letters that is stored."""
    found = read_fields(store, piece_ids, "head", "closed", "replaced_by")
    return {piece_id: is_closed(*state) for piece_id, (head, *state) in found.items() if head}


def forgotten_among(store: Store, piece_ids: Sequence[str]) -> set[str]:
    return {piece_id for piece_id, (mark,) in read_fields(store, piece_ids, "forgotten").items() if mark}


def read_record(store: Store, piece_id: str) -> Record | None:
    key = keys.LETTER + piece_id
    (head, ink, features), expires_at = store.run(("HMGET", key, "head", "ink", "features"), ("PEXPIRETIME", key))
    return Record(piece_id, Head.from_bytes(head), ink, features, expires_at) if head else None
