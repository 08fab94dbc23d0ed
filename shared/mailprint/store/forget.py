"""Erasing a letter."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from mailprint.store import answers, keys, log, recent
from mailprint.store.connection import Script, Store
from mailprint.store.journeys import lookups_in
from mailprint.store.letters import LOOKUP_FIELD, read_fields, unpack_metadata

# The pointers to answers stay until those are erased, so that a `forget` that was cut short can be run again.
_BLANK = Script("""
local ttl = math.max(redis.call('PTTL', KEYS[1]), tonumber(ARGV[1]))
local known = redis.call('HEXISTS', KEYS[1], 'forgotten') == 0 and redis.call('EXISTS', KEYS[1]) or 0
local pointers = {}
for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
  if string.sub(name, 1, #ARGV[2]) == ARGV[2] then pointers[#pointers + 1] = name
  else redis.call('HDEL', KEYS[1], name) end
end
redis.call('HSET', KEYS[1], 'forgotten', 1)
redis.call('PEXPIRE', KEYS[1], ttl)
return {known, pointers}
""")


def forget(store: Store, piece_id: str) -> bool:
    """Erases all that is kept of a letter, and tells whether there was anything.

    The id stays barred for the retention, even if it was not stored: its first pass may be on the way.
    The anchor service removes the index entry at its next seal.
    """
    key = keys.LETTER + piece_id
    known, pointers = store.one(_BLANK([key], store.retention_ms, LOOKUP_FIELD))
    log.append_forgotten(store, piece_id)
    for answer in answers.read(store, lookups_in(pointers)):
        if piece_id in answer.named:
            answers.erase(store, answer)
    recent.remove_naming(store, {piece_id})
    if pointers:
        store.one(("HDEL", key, *pointers))
    return bool(known)


def _reads_as(value: Any, text: str) -> bool:
    if isinstance(value, bytes):
        return value == text.encode()
    if isinstance(value, bool | int | float):
        return json.dumps(value) == text
    return bool(value == text)


def letters_where(store: Store, wanted: Mapping[str, str]) -> Iterator[str]:
    """The letters whose metadata has all of these top-level values. A number or a boolean is compared as its text."""
    if not wanted:
        raise ValueError("no condition would select every letter")
    seen = set()
    for batch in store.scan(keys.LETTER):
        for piece_id, (packed,) in read_fields(store, batch, "metadata").items():
            metadata = unpack_metadata(packed)
            if piece_id not in seen and all(_reads_as(metadata.get(key), text) for key, text in wanted.items()):
                seen.add(piece_id)
                yield piece_id
