"""The last lookups of each status, with their evidence, for the console."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Self

import msgpack

from mailprint.messages.events import LookupAnswered
from mailprint.retrieval.fingerprint.account import Account, PairedRegion, Spot
from mailprint.store import activity, keys
from mailprint.store.connection import Script, Store
from mailprint.store.letters import forgotten_among

KEPT = {"match": 100, "ambiguous": 1000, "no_match": 1000, "ranked": 100}
"""More of those that may wait for a person."""
LISTED, _ALL = 100, max(KEPT.values())
_WANTED_FOR_MS = 5000
_ADD = Script("""
local prefix, ttl, kept = unpack(ARGV, 1, 3)
for i = 4, #ARGV, 4 do
  local id, time, event, explanation = unpack(ARGV, i, i + 3)
  redis.call('ZREM', KEYS[2], id)
  redis.call('ZADD', KEYS[1], time, id)
  redis.call('HSET', prefix .. id, 'event', event, 'explanation', explanation)
  redis.call('PEXPIRE', prefix .. id, ttl)
end
for _, id in ipairs(redis.call('ZRANGE', KEYS[1], 0, -kept - 1)) do redis.call('DEL', prefix .. id) end
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -kept - 1)
redis.call('PEXPIRE', KEYS[1], ttl)
""")
_AMEND = Script("""
if redis.call('EXISTS', KEYS[1]) == 1 then redis.call('HSET', KEYS[1], 'event', ARGV[1], 'explanation', ARGV[2]) end
""")
_LIST = Script("""
local prefix, most, found = ARGV[1], tonumber(ARGV[2]), {}
local function is_sought(event)
  for i = 3, #ARGV do if string.find(event, ARGV[i], 1, true) then return true end end
  return #ARGV == 2
end
for _, order in ipairs(KEYS) do
  local ids, before = redis.call('ZRANGE', order, 0, -1, 'REV'), #found
  for _, id in ipairs(ids) do
    local event = redis.call('HGET', prefix .. id, 'event')
    if event and is_sought(event) then found[#found + 1] = {redis.call('ZSCORE', order, id), event} end
    if #found - before == most then break end
  end
end
return found
""")


@dataclass(frozen=True)
class Explanation:
    evidence: Mapping[str, Account]
    """By piece id, for the candidates whose ink was compared."""
    picture: bytes
    """The query's ink, as a PNG file."""

    def to_bytes(self) -> bytes:
        evidence = {piece_id: astuple(each) for piece_id, each in self.evidence.items()}
        packed: bytes = msgpack.packb((evidence, self.picture), default=lambda scalar: scalar.item())
        return packed

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        packed, picture = msgpack.unpackb(data, use_list=False)
        evidence = {
            piece_id: Account(
                flipped, tuple(PairedRegion(*each) for each in regions), tuple(Spot(*each) for each in spots), *rest
            )
            for piece_id, (flipped, regions, spots, *rest) in packed.items()
        }
        return cls(evidence, picture)


@dataclass(frozen=True)
class Recent:
    event: LookupAnswered
    time: float
    explanation: bytes = b""


def _without_metadata(event: LookupAnswered) -> bytes:
    fields = event.to_map()
    for entry in (fields, *fields["candidates"]):
        entry.pop("metadata", None)
    packed: bytes = msgpack.packb(fields)
    return packed


def add(store: Store, lookups: Sequence[Recent]) -> None:
    commands, kept = [], []
    for status, most in KEPT.items():
        last = [each for each in lookups if each.event.status == status][-most:]
        rows = [(each.event.lookup_id, each.time, _without_metadata(each.event), each.explanation) for each in last]
        if rows:
            # An id leaves the list of `no_match` when its provisional answer is followed by another.
            orders = [keys.RECENT_ORDER + status, keys.RECENT_ORDER + "no_match"]
            values = (value for row in rows for value in row)
            commands.append(_ADD(orders, keys.RECENT, store.retention_ms, most, *values))
            kept += last
    store.run(*commands)
    # A letter may have been forgotten while its lookup waited here. Checking after the write leaves no gap.
    mentioned = {piece_id for each in kept for piece_id in _mentioned(each.event)}
    if forgotten := forgotten_among(store, list(mentioned)):
        forget_letters(store, forgotten)


def _newest(store: Store, statuses: Iterable[str], most: int, texts: Iterable[str]) -> list[LookupAnswered]:
    """Up to `most` of each status. If there are `texts`, only those that have one of them in some field."""
    orders = [keys.RECENT_ORDER + status for status in statuses]
    found = store.one(_LIST(orders, keys.RECENT, most, *map(msgpack.packb, texts)))
    found.sort(key=lambda row: -float(row[0]))
    return [_event(packed) for _, packed in found]


def _event(packed: bytes) -> LookupAnswered:
    return LookupAnswered.model_validate(msgpack.unpackb(packed))


def recent_lookups(store: Store, statuses: Iterable[str] = KEPT, machine: str | None = None) -> list[LookupAnswered]:
    """The last `LISTED` of each status, newest first and without metadata."""
    # No text picks out the lookups that name no machine, so for those all are read.
    found = _newest(store, statuses, _ALL if machine == "" else LISTED, [machine] if machine else [])
    return [event for event in found if machine in (None, event.machine or "")]


def recent_lookup(store: Store, lookup_id: str) -> LookupAnswered | None:
    packed = store.one(("HGET", keys.RECENT + lookup_id, "event"))
    return _event(packed) if packed else None


def _saved_explanation(store: Store, lookup_id: str) -> Explanation | None:
    data = store.one(("HGET", keys.RECENT + lookup_id, "explanation"))
    return Explanation.from_bytes(data) if data else None


def explanation(store: Store, lookup_id: str) -> Explanation | None:
    """If none is saved, this asks the matchers for it: one that still holds the lookup saves it within a second."""
    if not (found := _saved_explanation(store, lookup_id)):
        store.one(activity.NOTE([keys.RECENT_WANTED], lookup_id, _WANTED_FOR_MS))
    return found


def wanted_explanations(store: Store) -> list[str]:
    return [lookup_id.decode() for lookup_id in store.one(activity.NOTES([keys.RECENT_WANTED]))]


def _mentioned(event: LookupAnswered) -> set[str]:
    return {candidate.piece_id for candidate in event.candidates} | {*filter(None, [event.closest])}


def _may_show(event: LookupAnswered) -> set[str]:
    if event.status == "no_match":
        return {event.closest} if event.closest and event.why != "differs" else set()
    return {each.piece_id for rank, each in enumerate(event.candidates) if each.fits or not rank}


def forget_letters(store: Store, piece_ids: set[str]) -> None:
    """Removes the lookups that may show one of the letters. Those of other letters stay, and no longer mention it."""
    for event in _newest(store, KEPT, _ALL, piece_ids):
        key = keys.RECENT + event.lookup_id
        if piece_ids & _may_show(event):
            store.run(("DEL", key), ("ZREM", keys.RECENT_ORDER + event.status, event.lookup_id))
        elif piece_ids & _mentioned(event):
            others = [each for each in event.candidates if each.piece_id not in piece_ids]
            amended, why = event.model_copy(update={"candidates": others}), _saved_explanation(store, event.lookup_id)
            if event.closest in piece_ids:  # its picture has most of the letter's print
                amended, why = amended.model_copy(update={"closest": None}), None
            if why:
                why = replace(why, evidence={name: why.evidence[name] for name in why.evidence.keys() - piece_ids})
            store.one(_AMEND([key], _without_metadata(amended), why.to_bytes() if why else b""))
