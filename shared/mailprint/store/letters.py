"""A letter's record: one hash, which expires with the retention.

    head, ink, features, metadata  written once, by the first pass
    writes                         what the updates that named this id have set; see `messages/state.py`
    replaces, after_revision       the feed before this one. It is empty once that link was undone
    replaced_by                    the feed after this one
    lookup:<id>                    a saved answer that may show it
    forgotten                      all that is left after `forget`, besides the links between feeds

Format 1 has no `writes`. Its updates set `metadata` and `closed`, each with a `_revision`, and `revision`.

An update that comes ahead of the image makes a record without a head, which is no letter yet. If the id's last letter
has expired, the update may be for that one instead. The record then notes `expired_at` and `updated_at`, and is dropped
unless the next letter was captured between the two.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgpack

from mailprint.messages.events import digest
from mailprint.messages.fields import canonical
from mailprint.messages.requests import Refusal
from mailprint.record.version import FORMAT_VERSION, NewerFormat
from mailprint.store import keys, log, used_ids
from mailprint.store.connection import Script, Store

LOOKUP_FIELD = "lookup:"
_PUT = Script(
    """
local head, ink, features, metadata, captured_at, ttl, entry = unpack(ARGV)
local stored = redis.call('HMGET', KEYS[1], 'head', 'forgotten', 'expired_at', 'updated_at')
if stored[2] then return false end
if stored[1] then return {stored[1], 0} end
if stored[3] then
  captured_at = tonumber(captured_at)
  if captured_at < tonumber(stored[3]) or captured_at > tonumber(stored[4]) then redis.call('DEL', KEYS[1]) end
end
redis.call('HSET', KEYS[1], 'head', head, 'ink', ink, 'features', features)
if metadata ~= '' then redis.call('HSETNX', KEYS[1], 'metadata', metadata) end
redis.call('PEXPIRE', KEYS[1], ttl)
if KEYS[2] then redis.call('XADD', KEYS[2], '*', 'e', entry) end
return {head, 1}
""",
    needs_room=True,
)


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
    dpi: float | None = None
    """Absent from a record of format 1, like the rest."""
    tray: str | None = None
    replaces: str | None = None

    def is_repeated_by(self, other: Head) -> bool:
        return self.identity == other.identity and self.dpi in (None, other.dpi)

    def to_bytes(self) -> bytes:
        return pack_versioned(*vars(self).values())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(*unpack_versioned(data))


@dataclass(frozen=True)
class Record:
    piece_id: str
    head: bytes
    ink: bytes
    features: bytes
    expires_at: int


def identity(image: bytes, metadata: bytes) -> bytes:
    return digest(digest(image) + metadata)


def id_is_barred() -> Refusal:
    # Not kept as a dead letter, which would bring back what was erased.
    return Refusal("conflict", "the letter with this piece_id was forgotten, and the id is not free yet", keep=False)


def put(store: Store, piece_id: str, head: Head, ink: bytes, features: bytes, metadata: bytes, entry: bytes) -> Head:
    """Stores and logs a letter unless it is there, and returns the head that is stored."""
    key, together = keys.LETTER + piece_id, not store.is_cluster
    fields = head.to_bytes(), ink, features, metadata, head.captured_at, store.retention_ms, entry
    with store.replicated(key, keys.LOG):
        reply, _ = store.run(
            _PUT([key, keys.LOG] if together else [key], *fields), used_ids.note(piece_id, store.retention_ms)
        )
        if reply is None:
            raise id_is_barred()
        stored, is_new = Head.from_bytes(reply[0]), reply[1]
        if not stored.is_repeated_by(head):
            raise Refusal("conflict", "this piece_id is already stored with another image, dpi or metadata")
        if is_new and not together:
            log.append(store, entry)
        elif not together:  # the first try may have died between the two steps
            log.append_stored(store, piece_id)
    return stored


def pointed_at(field_names: Iterable[bytes], prefix: str) -> list[str]:
    names = (name.decode() for name in field_names)
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]


def read_fields(store: Store, piece_ids: Sequence[str], *fields: str) -> dict[str, list[Any]]:
    replies = store.run(*(("HMGET", keys.LETTER + piece_id, *fields) for piece_id in piece_ids))
    return dict(zip(piece_ids, replies, strict=True))


def forgotten_among(store: Store, piece_ids: Sequence[str]) -> set[str]:
    return {piece_id for piece_id, (mark,) in read_fields(store, piece_ids, "forgotten").items() if mark}


def read_records(store: Store, piece_ids: Sequence[str]) -> list[Record]:
    """Of those that are stored."""
    found = read_fields(store, piece_ids, "head", "ink", "features").items()
    expiries = store.run(*(("PEXPIRETIME", keys.LETTER + piece_id) for piece_id, _ in found))
    return [
        Record(piece_id, head, ink, features, expires_at)
        for (piece_id, (head, ink, features)), expires_at in zip(found, expiries, strict=True)
        if head
    ]
