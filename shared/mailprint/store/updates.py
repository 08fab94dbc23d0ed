"""Changes to a letter: updates, and the joining and parting of its feeds. Each is safe to repeat."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgpack

from mailprint.messages.fields import MAX_METADATA_BYTES, canonical
from mailprint.messages.requests import Refusal, Update
from mailprint.messages.state import Writes, merged, state_of, writes_of
from mailprint.store import keys, log, trays, used_ids
from mailprint.store.connection import LUA_NOW, Script, Store
from mailprint.store.feeds import Letter, read_feed, read_letter
from mailprint.store.letters import id_is_barred, pack_metadata, read_fields

_MOST_WRITES_BYTES = 4 * MAX_METADATA_BYTES  # a deleted key has to be remembered too
_SWAP = Script(f"""
local ttl, expired_at, field, expected, value = unpack(ARGV)
if redis.call('HEXISTS', KEYS[1], 'forgotten') == 1 then return 'forgotten' end
if (redis.call('HGET', KEYS[1], field) or '') ~= expected then return 'changed' end
if expired_at ~= '' and redis.call('EXISTS', KEYS[1]) == 0 then
  {LUA_NOW}
  redis.call('HSET', KEYS[1], 'expired_at', expired_at, 'updated_at', string.format('%d', now))
end
redis.call('HSET', KEYS[1], field, value, unpack(ARGV, 6))
redis.call('PEXPIRE', KEYS[1], ttl, 'NX')
return 'done'
""")
_POINT_BACK = Script("""
if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSETNX', KEYS[1], 'replaces', ARGV[1]) end
""")


def _swap(store: Store, piece_id: str, field: str, expected: bytes | None, value: bytes | str, *more: Any) -> bytes:
    """Sets a field if it is as expected. Gives `done`, `changed` or `forgotten`."""
    expired_at = store.one(used_ids.ask_expiry(piece_id)) or ""
    swap = _SWAP([keys.LETTER + piece_id], store.retention_ms, expired_at, field, expected or "", value, *more)
    return bytes(store.one(swap))


def _packed(value: Any) -> bytes:
    return bytes(msgpack.packb(canonical(value, depth=-2), datetime=True))


def update(store: Store, change: Update) -> Letter:
    """Gives the letter as it was before."""
    piece_id, new, outcome = change.piece_id, writes_of(vars(change)), b"changed"
    with store.replicated(*([] if change.separate else [keys.LETTER + piece_id, keys.LOG])):
        if change.separate:
            _separate(store, piece_id)
        while outcome == b"changed":
            letter = read_letter(store, piece_id)
            writes = _checked_writes(letter, piece_id, new)
            outcome = _swap(store, piece_id, "writes", letter.feed(piece_id).fields.writes, writes)
        if outcome == b"forgotten":
            raise id_is_barred()
        if change.closed is not None:
            log.append_change_of_state(store, letter.ids[-1])
    if change.tray or change.separate:
        _note_tray(store, piece_id)
    return letter


def _checked_writes(letter: Letter, piece_id: str, new: Writes) -> bytes:
    own = letter.feed(piece_id).feed
    for name in own.writes.keys() & new.keys():
        if own.writes[name][0] == new[name][0] and _packed(own.writes[name][1]) != _packed(new[name][1]):
            detail = f"revision {new[name][0]} is already stored with other content: send a higher one"
            raise Refusal("conflict", detail)
    changed = replace(own, writes=merged(own.writes, new))
    after = state_of([changed if each.feed is own else each.feed for each in letter.feeds])
    packed, room = _packed(changed.writes), max(MAX_METADATA_BYTES, len(pack_metadata(letter.state.metadata)))
    if len(pack_metadata(after.metadata)) > room or len(packed) > _MOST_WRITES_BYTES:
        raise Refusal("too_large", "with these changes the letter's metadata would be over the limit of 16 KiB")
    return packed


def join(store: Store, piece_id: str, earlier_id: str) -> None:
    """Makes a stored feed the latest of an earlier one's letter, even if that first pass is still to come."""
    with store.replicated():
        while True:
            own, letter = read_feed(store, piece_id), read_letter(store, earlier_id)
            if piece_id in letter.ids or own.fields.replaces == b"":
                break
            last, revision = letter.feeds[-1], letter.state.revision
            _swap(store, piece_id, "replaces", own.fields.replaces, last.piece_id, "after_revision", revision)
            if _swap(store, last.piece_id, "replaced_by", last.fields.replaced_by, piece_id) == b"forgotten":
                return
            if own.head is None or read_feed(store, piece_id).head is None:  # it was forgotten meanwhile
                return
        # What is known under the earlier ids has to last as long as the letter does.
        expires_at = store.one(("PEXPIRETIME", keys.LETTER + piece_id))
        for feed_id in letter.ids if piece_id in letter.ids else ():
            store.one(("PEXPIREAT", keys.LETTER + feed_id, max(expires_at, 0), "GT"))
            log.append_change_of_state(store, feed_id)
    _note_tray(store, piece_id)


def _separate(store: Store, piece_id: str) -> None:
    own = read_feed(store, piece_id)
    if own.earlier:
        _swap(store, own.earlier, "replaced_by", piece_id.encode(), "")
        for feed_id in (own.earlier, read_letter(store, piece_id).ids[-1]):
            log.append_change_of_state(store, feed_id)
        _note_tray(store, own.earlier)
    _swap(store, piece_id, "replaces", own.fields.replaces, "")


def _note_tray(store: Store, piece_id: str) -> None:
    letter = read_letter(store, piece_id)
    if letter.state.tray:
        trays.add(store, letter.state.tray, letter.ids[-1])


def link_feeds(store: Store, piece_ids: Sequence[str]) -> None:
    """Migrates records of format 1, in which a later feed does not know of the earlier."""
    found = read_fields(store, piece_ids, "replaced_by")
    store.run(*(_POINT_BACK([keys.LETTER + later.decode()], name) for name, (later,) in found.items() if later))
