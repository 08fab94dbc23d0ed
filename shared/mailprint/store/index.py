"""The published index: a manifest, its segments in chunks, and the lease of the one anchor service that may write."""

import secrets
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from mailprint.store import keys, log
from mailprint.store.connection import Script, Store, StoreDown, expiring
from mailprint.store.letters import pack_versioned, unpack_versioned

CHUNK_BYTES = 2**20 - 64  # a larger value stalls Redis; with its header this fills one of the allocator's classes
CHUNKS_AT_ONCE = 2
CHUNK_GRACE_MS = 60_000

_LEASE = Script("""
local holder = redis.call('GET', KEYS[1])
if holder == ARGV[1] or (not holder and ARGV[3] == 'take') then
  return redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
end
""")
_PUBLISH = Script("""
if ARGV[1] ~= '' and redis.call('GET', KEYS[2]) ~= ARGV[1] then return 0 end
if (redis.call('HGET', KEYS[1], 'body') or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], 'body', ARGV[3])
if ARGV[4] == 'rebuilt' then redis.call('HDEL', KEYS[1], 'damaged') end
return 1
""")
_REPORT = Script("""
if redis.call('HGET', KEYS[1], 'body') == ARGV[1] then redis.call('HSET', KEYS[1], 'damaged', 1) end
""")
_SET_STATE = Script("if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('SETRANGE', KEYS[1], ARGV[1], ARGV[2]) end")
_REGISTER = Script("redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])")
_SURVEY = Script("""
if redis.call('GET', KEYS[2]) ~= ARGV[1] then return false end
return {redis.call('HGET', KEYS[1], 'body'), redis.call('HGETALL', KEYS[3])}
""")


class IndexLost(StoreDown):
    """The index is missing or damaged. Lookups wait while the anchor service rebuilds it from the records."""


@dataclass(frozen=True)
class SegmentRef:
    name: str
    size_bytes: int
    checksum: int
    letters: int
    expires_at: int
    """When its last letter does."""
    sealed_at: int = 0
    """No letter that was forgotten before this time is in it."""

    @property
    def chunks(self) -> int:
        return -(-self.size_bytes // CHUNK_BYTES)


@dataclass(frozen=True)
class Manifest:
    """The segments hold every letter that was logged up to `sealed`."""

    generation: int
    codes_version: int
    sealed: log.Position
    model: bytes | None = None
    segments: tuple[SegmentRef, ...] = ()
    is_partial: bool = False
    """A rebuild has yet to reach the older letters."""

    def to_bytes(self) -> bytes:
        return pack_versioned(*astuple(self))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        generation, codes_version, sealed, model, segments, *rest = unpack_versioned(data)
        refs = tuple(SegmentRef(*ref) for ref in segments)
        if not all(ref.name.isalnum() for ref in refs):  # they become file names
            raise ValueError("not a segment's name")
        return cls(generation, codes_version, log.Position(*sealed), model, refs, *rest)


@dataclass(frozen=True)
class Published:
    body: bytes
    manifest: Manifest | None
    """None if there is none, or none that can be read."""
    damaged: bool

    @property
    def is_lost(self) -> bool:
        return self.damaged or not self.manifest or self.manifest.is_partial


@dataclass(frozen=True)
class IndexState:
    generation: int
    letters: int
    """In the segments, where an expired letter stays until its segment is rewritten."""
    segments: int
    size_bytes: int
    unsealed: int
    lag_s: float
    """How long the oldest entry of the log has waited to be sealed."""


def _parse(body: bytes | None) -> Manifest | None:
    try:
        return Manifest.from_bytes(body or b"")
    except ValueError, TypeError, AttributeError:
        return None


def published(store: Store) -> Published:
    body, damaged = store.one(("HMGET", keys.MANIFEST, "body", "damaged"))
    return Published(body or b"", _parse(body), bool(damaged))


def index_state(store: Store) -> IndexState | None:
    """None while the index is lost or damaged."""
    current = published(store)
    if not current.manifest or current.is_lost:
        return None
    refs = current.manifest.segments
    try:
        unsealed, lag_s = log.waiting_after(store, current.manifest.sealed, 1000)
    except log.LogGap:
        return None
    letters, size = sum(ref.letters for ref in refs), sum(ref.size_bytes for ref in refs)
    return IndexState(current.manifest.generation, letters, len(refs), size, unsealed, lag_s)


def start_if_empty(store: Store, codes_version: int) -> None:
    """Gives a store without letters its first manifest, so that lookups need not wait for an anchor service.

    Letters without a manifest mean that the index was lost, and only a rebuild will do.
    """
    if not published(store).body:
        mark = log.append_mark(store)  # first, so that a letter which the scan misses is logged after it
        if next(store.scan(keys.LETTER), None) is None:
            publish(store, Manifest(1, codes_version, mark), b"", term="")


def hold_lease(store: Store, term: str, for_ms: int, take: bool) -> bool:
    """Takes the free lease for a new term, or prolongs it. A term that has lapsed never holds it again."""
    return bool(store.one(_LEASE([keys.LEADER], term, for_ms, "take" if take else "keep")))


def publish(store: Store, manifest: Manifest, replacing: bytes, term: str, rebuilt: bool = False) -> bool:
    """Compare-and-set. False if the term is over or another manifest has been published."""
    body = manifest.to_bytes()
    return bool(store.one(_PUBLISH([keys.MANIFEST, keys.LEADER], term, replacing, body, "rebuilt" if rebuilt else "")))


def report_damage(store: Store, manifest_body: bytes) -> None:
    """Asks for a rebuild, unless this manifest has been replaced, which also makes segments vanish."""
    store.one(_REPORT([keys.MANIFEST], manifest_body))


def ask_for_a_rebuild(store: Store) -> None:
    while not (current := published(store)).damaged and current.body:
        report_damage(store, current.body)


def _chunk_key(name: str, number: int) -> str:
    return f"{keys.CHUNK}{name}:{number}"


def _chunked(parts: Iterable[memoryview]) -> Iterator[bytes]:
    chunk = bytearray()
    for part in parts:
        while part:
            room = CHUNK_BYTES - len(chunk)
            chunk += part[:room]
            part = part[room:]
            if len(chunk) == CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
    if chunk:
        yield bytes(chunk)


def upload(store: Store, parts: list[memoryview], states: bytes, expires_at: int, sealed_at: int) -> SegmentRef:
    """Writes a segment's bytes, and one more for the state of each letter.

    They leave Redis with its last letter even if no anchor service is left to sweep.
    """
    name, size, checksum = secrets.token_hex(8), sum(map(len, parts)), 0
    register = _REGISTER([keys.UPLOADS], name, -(-size // CHUNK_BYTES))
    ttl_ms = max(expires_at - store.now_ms(), 0) + CHUNK_GRACE_MS
    store.one(register)
    for number, chunk in enumerate(_chunked(parts)):
        checksum = zlib.crc32(chunk, checksum)
        store.one(expiring(ttl_ms, "SET", _chunk_key(name, number), chunk))
    store.one(expiring(ttl_ms, "SET", keys.STATES + name, states))
    store.one(register)  # again, in case a successor has swept the first chunks meanwhile
    return SegmentRef(name, size, checksum, len(states), expires_at, sealed_at)


def states(store: Store, refs: Sequence[SegmentRef]) -> list[bytes]:
    """Those of each segment's letters, as they were at the latest seal, or later."""
    return [each or b"" for each in store.run(*(("GET", keys.STATES + ref.name) for ref in refs))]


def set_states(store: Store, ref: SegmentRef, by_row: Mapping[int, int]) -> None:
    store.run(*(_SET_STATE([keys.STATES + ref.name], row, bytes([state])) for row, state in by_row.items()))


def download(store: Store, ref: SegmentRef) -> Iterator[bytes]:
    """Raises IndexLost after the last chunk if they are not what was uploaded."""
    checksum = 0
    for first in range(0, ref.chunks, CHUNKS_AT_ONCE):
        numbers = range(first, min(first + CHUNKS_AT_ONCE, ref.chunks))
        for chunk in store.run(*(("GET", _chunk_key(ref.name, number)) for number in numbers)):
            checksum = zlib.crc32(chunk or b"", checksum)
            yield chunk or b""
    if checksum != ref.checksum:
        raise IndexLost("a segment of the index is missing or damaged: waiting for `mailprint anchor` to rebuild it")


def sweep(store: Store, term: str) -> None:
    """Deletes the uploads that the manifest does not list. Only the leader may: another's could be in progress."""
    survey = store.one(_SURVEY([keys.MANIFEST, keys.LEADER, keys.UPLOADS], term))
    if not survey:
        return
    manifest, uploads = _parse(survey[0]), survey[1]
    listed = {ref.name for ref in manifest.segments} if manifest else set()
    for name, chunks in zip(map(bytes.decode, uploads[::2]), map(int, uploads[1::2]), strict=True):
        if name not in listed:
            stale = keys.STATES + name, *(_chunk_key(name, number) for number in range(chunks))
            store.run(*(("UNLINK", key) for key in stale))
            store.one(("HDEL", keys.UPLOADS, name))
