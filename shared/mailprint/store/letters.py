"""A letter's record: one hash, which expires with the retention.

    head, ink, features          written once, by the first pass
    metadata, metadata_revision  each of these two is set by the highest revision that carries it,
    closed, closed_revision      so the order of arrival does not matter
    revision                     the highest of all
    replaced_by                  the later feed that closed it
    feed:<id>                    an earlier or later feed of the same letter
    lookup:<id>                  a saved answer that may show it
    forgotten                    all that is left after `forget`, besides the feeds

An update that comes ahead of the image makes a record without a head, which is no letter yet. If the id's last letter
has expired, the update may be for that one instead. The record then notes `expired_at` and `updated_at`, and is dropped
unless the next letter was captured between the two.
"""

from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Self

import msgpack

from mailprint.messages.events import digest
from mailprint.messages.fields import canonical
from mailprint.messages.requests import Refusal, Update
from mailprint.record.version import FORMAT_VERSION, NewerFormat
from mailprint.store import keys, log, used_ids
from mailprint.store.connection import LUA_NOW, Script, Store

LOOKUP_FIELD, FEED_FIELD = "lookup:", "feed:"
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
_BEFORE_A_CHANGE = f"""
if redis.call('HEXISTS', KEYS[1], 'forgotten') == 1 then return 'forgotten' end
if ARGV[2] ~= '' and redis.call('EXISTS', KEYS[1]) == 0 then
  {LUA_NOW}
  redis.call('HSET', KEYS[1], 'expired_at', ARGV[2], 'updated_at', string.format('%d', now))
end
"""
_UPDATE = Script(
    _BEFORE_A_CHANGE
    + """
local revision, changes = tonumber(ARGV[3]), {}
for i = 4, #ARGV, 2 do
  local name, value = ARGV[i], ARGV[i + 1]
  local stored = redis.call('HMGET', KEYS[1], name, name .. '_revision')
  local current = tonumber(stored[2]) or 0
  if revision == current and stored[1] ~= value then return 'conflict' end
  if revision > current then changes[name], changes[name .. '_revision'] = value, ARGV[3] end
end
if revision > (tonumber(redis.call('HGET', KEYS[1], 'revision')) or 0) then changes.revision = ARGV[3] end
for name, value in pairs(changes) do redis.call('HSET', KEYS[1], name, value) end
redis.call('PEXPIRE', KEYS[1], ARGV[1], 'NX')
"""
)
_REPLACE = Script(
    _BEFORE_A_CHANGE
    + """
redis.call('HSETNX', KEYS[1], 'replaced_by', ARGV[3])
redis.call('PEXPIRE', KEYS[1], ARGV[1], 'NX')
"""
)
_LINK = Script("if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], ARGV[1], '') end")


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
    """Absent from a record of format 1."""

    def is_repeated_by(self, other: Head) -> bool:
        return self.identity == other.identity and self.dpi in (None, other.dpi)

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
    """Stores and logs a letter unless it is there, and returns the head that is stored."""
    key, together = keys.LETTER + piece_id, not store.is_cluster
    fields = head.to_bytes(), ink, features, metadata, head.captured_at, store.retention_ms, entry
    with store.replicated(key, keys.LOG):
        reply, _ = store.run(
            _PUT([key, keys.LOG] if together else [key], *fields), used_ids.note(piece_id, store.retention_ms)
        )
        if reply is None:
            raise _forgotten()
        stored, is_new = Head.from_bytes(reply[0]), reply[1]
        if not stored.is_repeated_by(head):
            raise Refusal("conflict", "this piece_id is already stored with another image, dpi or metadata")
        if is_new and not together:
            log.append(store, entry)
        elif not together:  # the first try may have died between the two steps
            log.append_stored(store, piece_id)
    return stored


def _change(store: Store, script: Script, piece_id: str, *args: Any) -> Any:
    expired_at = store.one(used_ids.ask_expiry(piece_id)) or ""
    return store.one(script([keys.LETTER + piece_id], store.retention_ms, expired_at, *args))


def update(store: Store, change: Update) -> None:
    fields: list[Any] = []
    if change.metadata is not None:
        fields += ["metadata", pack_metadata(change.metadata)]
    if change.closed is not None:
        fields += ["closed", int(change.closed)]
    with store.replicated(keys.LETTER + change.piece_id, keys.LOG):
        reply = _change(store, _UPDATE, change.piece_id, change.revision, *fields)
        if reply == b"forgotten":
            raise _forgotten()
        if reply == b"conflict":
            detail = f"revision {change.revision} is already stored with other content: send a higher one"
            raise Refusal("conflict", detail)
        if change.closed is not None:
            log.append_change_of_state(store, change.piece_id)


def replace(store: Store, piece_id: str, by: str) -> None:
    """Closes a letter for good, even if its own first pass is still to come."""
    with store.replicated(keys.LETTER + piece_id, keys.LETTER + by, keys.LOG):
        _change(store, _REPLACE, piece_id, by)
        _link(store, piece_id, by)
        log.append_change_of_state(store, piece_id)


def _link(store: Store, one: str, other: str) -> None:
    store.run(*(_LINK([keys.LETTER + own], FEED_FIELD + named) for own, named in ((one, other), (other, one))))


def link_feeds(store: Store, piece_ids: Sequence[str]) -> None:
    """Migrates records of format 1, in which a later feed does not know of the earlier."""
    for piece_id, (later,) in read_fields(store, piece_ids, "replaced_by").items():
        if later:
            _link(store, piece_id, later.decode())


def pointed_at(field_names: Iterable[bytes], prefix: str) -> list[str]:
    names = (name.decode() for name in field_names)
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]


def feeds_of(store: Store, piece_id: str) -> set[str]:
    """The ids of all feeds of a letter, this one among them."""

    def linked(feed: str) -> list[str]:
        return pointed_at(store.one(("HKEYS", keys.LETTER + feed)), FEED_FIELD)

    feeds, unread = {piece_id}, [piece_id]
    while unread:
        feed = unread.pop()
        # A link counts only both ways: the other feed may have expired, and its id be another letter's by now.
        others = {other for other in linked(feed) if other not in feeds and feed in linked(other)}
        feeds, unread = feeds | others, [*unread, *others]
    return feeds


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
