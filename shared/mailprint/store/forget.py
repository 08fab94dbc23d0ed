"""Erasing a letter."""

from collections.abc import Iterator, Mapping

from mailprint.messages.formats import as_text
from mailprint.store import answers, corrections, keys, log, recent, upkeep
from mailprint.store.connection import Script, Store, expiring
from mailprint.store.feeds import read_letter, read_letters
from mailprint.store.letters import LOOKUP_FIELD, pointed_at

REWRITE_EVERY_MS = 300_000
"""A rewrite writes all that Redis holds."""

# Pointers stay until what they point at is erased, so that a `forget` that was cut short can be run again.
_BLANK = Script("""
local ttl = math.max(redis.call('PTTL', KEYS[1]), tonumber(ARGV[1]))
local known = redis.call('HEXISTS', KEYS[1], 'forgotten') == 0 and redis.call('EXISTS', KEYS[1]) or 0
local pointers = {}
for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
  if string.find(name, ARGV[2], 1, true) == 1 then pointers[#pointers + 1] = name
  elseif name ~= 'replaces' and name ~= 'replaced_by' then redis.call('HDEL', KEYS[1], name) end
end
redis.call('HSET', KEYS[1], 'forgotten', 1)
redis.call('PEXPIRE', KEYS[1], ttl)
return {known, pointers}
""")
_NOTE_ERASURE = Script("redis.call('ZADD', KEYS[1], ARGV[1], ARGV[1])")


def forget(store: Store, piece_id: str) -> bool:
    """Erases all that Redis keeps of a letter, under the id of any of its feeds. Tells whether there was anything.

    The ids stay barred for the retention, even if they were not stored: a first pass may be on the way.
    The anchor service removes the index entries at its next seal.
    """
    feeds = set(read_letter(store, piece_id).ids)
    with store.replicated():
        were_known = [_forget_feed(store, feed) for feed in feeds]
        recent.forget_letters(store, feeds)
    return any(were_known)


def _forget_feed(store: Store, piece_id: str) -> bool:
    key = keys.LETTER + piece_id
    known, pointers = store.one(_BLANK([key], store.retention_ms, LOOKUP_FIELD))
    store.one(_NOTE_ERASURE([keys.ERASURES], log.append_forgotten(store, piece_id).ms))
    lookup_ids = pointed_at(pointers, LOOKUP_FIELD)
    assigned = {name: said[-1].piece_id for name, said in corrections.read(store, lookup_ids).items()}
    for answer in answers.read(store, lookup_ids):
        if piece_id in (*answer.shown, assigned.get(answer.lookup_id)):
            answers.erase(store, answer)
    store.run(*(("DEL", keys.CORRECTIONS + name) for name, now in assigned.items() if now in (piece_id, None)))
    if pointers:
        store.one(("HDEL", key, *pointers))
    return bool(known)


def rewrite_files_if_due(store: Store, gone_from_index_ms: int) -> None:
    """Rids the append-only files of the letters that were forgotten before this time."""
    before = keys.ERASURES, "-inf", f"({gone_from_index_ms}"
    erasures, is_resting = store.run(("ZCOUNT", *before), ("EXISTS", keys.REWRITTEN))
    if erasures and not is_resting and upkeep.rewrite_files(store):
        store.run(("ZREMRANGEBYSCORE", *before), expiring(REWRITE_EVERY_MS, "SET", keys.REWRITTEN, 1))


def letters_where(store: Store, wanted: Mapping[str, str]) -> Iterator[str]:
    """The letters whose metadata has all of these top-level values. A number or a boolean is compared as its text."""
    if not wanted:
        raise ValueError("no condition would select every letter")
    seen = set()
    for batch in store.scan(keys.LETTER):
        for letter in read_letters(store, batch).values():
            metadata, piece_id = letter.state.metadata, letter.ids[-1]
            if piece_id not in seen and all(
                key in metadata and as_text(metadata[key]) == wanted[key] for key in wanted
            ):
                seen.add(piece_id)
                yield piece_id
