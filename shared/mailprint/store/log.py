"""The log: what happened to the letters since the index was last sealed.

It is only ever trimmed from the front, and a reader always asks from the last entry that it has seen.
While that entry is there, nothing after it is missing.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import msgpack

from mailprint.store import keys
from mailprint.store.connection import LUA_NOW, Command, Script, Store, StoreDown

BATCH = 500
_APPEND = Script("return redis.call('XADD', KEYS[1], '*', 'e', ARGV[1])")
_FROM_LAST_SEEN = """
local entries = redis.call('XRANGE', KEYS[1], ARGV[1], ARGV[3] or '+', 'COUNT', ARGV[2] + 1)
if #entries == 0 or entries[1][1] ~= ARGV[1] then return false end
"""
_READ = Script(f"""{_FROM_LAST_SEEN}
local later = {{}}
for i = 2, #entries do later[i - 1] = {{entries[i][1], entries[i][2][2]}} end
return later
""")
_WAITING = Script(f"""{_FROM_LAST_SEEN}{LUA_NOW}
if #entries == 1 then return {{0, 0}} end
local count = #entries - 1
if count == tonumber(ARGV[2]) then count = redis.call('XLEN', KEYS[1]) - 1 end
return {{count, now - string.match(entries[2][1], '%d+')}}
""")


class LogGap(StoreDown):
    """The reader's place in the log is gone: it was trimmed, or Redis went back to an earlier state."""


class Position(NamedTuple):
    """A stream id, which starts with the time of the entry by Redis's clock."""

    ms: int
    number: int

    @classmethod
    def parse(cls, text: bytes) -> Self:
        return cls(*map(int, text.split(b"-")))

    def __str__(self) -> str:
        return f"{self.ms}-{self.number}"


@dataclass(frozen=True)
class Indexed:
    """What the index needs of a letter."""

    piece_id: str
    codes_version: int
    codes: bytes
    features: bytes
    category: str | None
    expires_at: int


@dataclass(frozen=True)
class Excerpt:
    """A run of entries, which ends at `end`."""

    letters: list[Indexed]
    forgotten: list[str]
    changed_state: list[str]
    """Letters that were closed or opened again. Their records say which, so the order of entries does not matter."""
    end: Position
    is_last: bool


def letter_entry(
    piece_id: str, codes_version: int, codes: bytes, features: bytes, category: str | None, ttl_ms: int
) -> bytes:
    entry: bytes = msgpack.packb(("letter", piece_id, codes_version, codes, features, category, ttl_ms))
    return entry


def append(store: Store, entry: bytes) -> Position:
    return Position.parse(store.one(_APPEND([keys.LOG], entry)))


def append_stored(store: Store, piece_id: str) -> None:
    """Has the readers take the letter from its record, as they do when its codes are of another version."""
    append(store, letter_entry(piece_id, 0, b"", b"", None, 0))


def append_forgotten(store: Store, piece_id: str) -> Position:
    return append(store, msgpack.packb(("forgotten", piece_id)))


def append_change_of_state(store: Store, piece_id: str) -> None:
    append(store, msgpack.packb(("state", piece_id)))


def append_mark(store: Store) -> Position:
    """An empty entry, for a manifest to point at."""
    return append(store, msgpack.packb(("mark",)))


def ask_after(position: Position, until: Position | None = None) -> Command:
    return _READ([keys.LOG], str(position), BATCH, str(until or "+"))


def parse_after(position: Position, reply: Any) -> Excerpt:
    if reply is None:
        raise LogGap("the log no longer holds the last entry that was read from it")
    letters, forgotten, changed_state = [], [], []
    for stream_id, entry in reply:
        position = Position.parse(stream_id)
        match msgpack.unpackb(entry):
            case ["letter", piece_id, codes_version, codes, features, category, ttl_ms]:
                letters.append(Indexed(piece_id, codes_version, codes, features, category, position.ms + ttl_ms))
            case ["forgotten", piece_id]:
                forgotten.append(piece_id)
            case ["state", piece_id]:
                changed_state.append(piece_id)
    return Excerpt(letters, forgotten, changed_state, position, is_last=len(reply) < BATCH)


def read_after(store: Store, position: Position, until: Position | None = None) -> Excerpt:
    return parse_after(position, store.one(ask_after(position, until)))


def waiting_after(store: Store, position: Position, enough: int) -> tuple[int, float]:
    """How many entries follow a position, and the age of the first in seconds. From `enough` on, it may count high."""
    reply = store.one(_WAITING([keys.LOG], str(position), enough))
    if reply is None:
        raise LogGap("the log no longer holds the entry at which the index was sealed")
    return reply[0], max(reply[1], 0) / 1000


def trim(store: Store, before: Position) -> None:
    store.one(("XTRIM", keys.LOG, "MINID", str(before)))
