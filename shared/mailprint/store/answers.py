"""Saved answers. The first to be saved under a lookup id is the decision, and a saved match is the sighting.

A letter's record and the feed of sightings only point at answers, and their readers check what they point at.
So the three are written in one round trip and in any order, and a sighting cannot be counted twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from mailprint.messages.events import Candidate, LookupAnswered, event_id, in_words
from mailprint.messages.fields import Method, NoMatchReason, Why
from mailprint.messages.requests import Refusal
from mailprint.store import keys
from mailprint.store.connection import Command, Script, Store, expiring
from mailprint.store.feeds import Fields, Letter, StoredFeed, letter_around, read_letters
from mailprint.store.letters import (
    LOOKUP_FIELD,
    Head,
    pack_versioned,
    unpack_versioned,
)

FEED_BUCKET_MS = 60_000
_SAVE = Script("return redis.call('SET', KEYS[1], ARGV[1], 'NX', 'GET', 'PX', ARGV[2])")
_ERASE = Script("redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])")
_DROP = Script("if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end")
_POINT = Script(f"""
local letter = redis.call('HMGET', KEYS[1], '{"', '".join(Fields._fields)}')
if letter[1] then redis.call('HSET', KEYS[1], ARGV[1], '') end
return letter
""")


@dataclass(frozen=True)
class Answer:
    """A decision without metadata, which is read from the letters each time that it is published."""

    lookup_id: str
    image_digest: bytes
    """Empty in an erased answer, which stands for any image."""
    recorded_at: int
    machine: str | None
    captured_at: int
    method: Method
    status: Literal["match", "ambiguous", "no_match", "ranked"]
    candidates: Sequence[tuple[str, float]] = ()
    fitting: int = 0
    """How many of the first candidates the letter is, or could be."""
    confidence: float | None = None
    reason: NoMatchReason | None = None
    category: str | None = None
    why: Why | None = None
    """Absent, like the rest, from an answer of format 1."""
    closest: str | None = None
    more_fit: bool = False
    by_tray: bool = False
    ingest_behind: bool = False

    @property
    def named(self) -> list[str]:
        return [piece_id for piece_id, _ in self.candidates[: self.fitting]]

    @property
    def shown(self) -> list[str]:
        """The letters that the image is, or could be, closed ones included."""
        return [self.closest] if self.why == "closed" and self.closest else self.named

    @property
    def event_id(self) -> str:
        outcome = [piece_id for piece_id, _ in self.candidates] if self.status == "ranked" else sorted(self.named)
        return event_id("lookup", self.lookup_id, self.image_digest, self.method, self.status, self.reason, outcome)

    def erased(self) -> Answer:
        """Takes the place of an answer that named a forgotten letter, so that a redelivery records nothing anew."""
        seen = self.recorded_at
        return Answer(
            self.lookup_id, b"", seen, None, seen, self.method, "no_match", reason="unknown", why="never_seen"
        )

    def to_bytes(self) -> bytes:
        _, *fields = self.__dict__.values()  # the id is in the key
        return pack_versioned(*fields)

    @classmethod
    def from_bytes(cls, lookup_id: str, data: bytes) -> Self:
        return cls(lookup_id, *unpack_versioned(data))


def feed_key(recorded_at: int) -> str:
    return f"{keys.SIGHTINGS}{recorded_at // FEED_BUCKET_MS}"


def ask(lookup_id: str) -> Command:
    return ("GET", keys.ANSWER + lookup_id)


def read(store: Store, lookup_ids: Sequence[str]) -> list[Answer]:
    replies = zip(lookup_ids, store.run(*map(ask, lookup_ids)), strict=True)
    return [Answer.from_bytes(lookup_id, data) for lookup_id, data in replies if data]


def point(store: Store, piece_id: str, lookup_id: str) -> Fields:
    """Notes on a letter's record, if that is stored, that the lookup may show it."""
    return Fields(*store.one(_POINT([keys.LETTER + piece_id], LOOKUP_FIELD + lookup_id)))


def erase(store: Store, answer: Answer) -> None:
    store.run(
        _ERASE([keys.ANSWER + answer.lookup_id], answer.erased().to_bytes(), store.retention_ms),
        ("LREM", feed_key(answer.recorded_at), 0, answer.lookup_id),
    )


def gone(store: Store, mentions: Sequence[tuple[Answer, str]]) -> set[tuple[str, str]]:
    """The lookup id and piece id of each letter that has expired or was forgotten since the answer mentioned it."""
    found = store.run(
        *(("HMGET", keys.LETTER + piece_id, "head", LOOKUP_FIELD + each.lookup_id) for each, piece_id in mentions)
    )
    return {
        (answer.lookup_id, piece_id)
        for (answer, piece_id), (head, pointer) in zip(mentions, found, strict=True)
        # One that was stored later is another letter under the same id.
        if not head or (pointer is None and Head.from_bytes(head).stored_at > answer.recorded_at)
    }


def save(store: Store, answer: Answer) -> LookupAnswered:
    """Saves the answer unless the lookup has one, and returns the event of the one that stands."""
    return _save(store, answer, answer.to_bytes())


def _save(store: Store, answer: Answer, packed: bytes) -> LookupAnswered:
    key, records = keys.ANSWER + answer.lookup_id, [keys.LETTER + piece_id for piece_id in answer.shown]
    commands = [_POINT([record], LOOKUP_FIELD + answer.lookup_id) for record in records]
    if answer.status == "match":
        commands.append(expiring(store.retention_ms, "RPUSH", feed_key(answer.recorded_at), answer.lookup_id))
    with store.replicated(key, feed_key(answer.recorded_at), *records):
        earlier, *replies = store.run(_SAVE([key], packed, store.retention_ms), *commands)
    if earlier and earlier != packed:
        return repeat(store, answer.lookup_id, answer.image_digest, earlier) or _save(store, answer, packed)
    if not all(head for head, *_ in replies[: len(records)]):  # it went since the decision, unseen by `forget`
        erase(store, answer)
        return event_of(answer.erased(), [])
    feeds = (StoredFeed(name, Fields(*fields)) for name, fields in zip(answer.named, replies, strict=False))
    return event_of(answer, [letter_around(store, feed) for feed in feeds])


def repeat(store: Store, lookup_id: str, image_digest: bytes, saved: bytes) -> LookupAnswered | None:
    """The event for a lookup that has an answer. None if that has gone with its letters, and is to be found anew."""
    answer = Answer.from_bytes(lookup_id, saved)
    if answer.image_digest not in (image_digest, b""):
        raise Refusal("conflict", "this lookup_id was already answered for another image")
    mentioned = [*(piece_id for piece_id, _ in answer.candidates), *filter(None, [answer.closest])]
    missing = {piece_id for _, piece_id in gone(store, [(answer, piece_id) for piece_id in mentioned])}
    if answer.shown and missing.issuperset(answer.shown):
        store.one(_DROP([keys.ANSWER + lookup_id], saved))
        return None
    remaining = replace(
        answer,
        candidates=[each for each in answer.candidates if each[0] not in missing],
        fitting=len(set(answer.named) - missing),
        closest=None if answer.closest in missing else answer.closest,
    )
    # The first try may have died halfway, so it is saved again: as it was packed, perhaps in an earlier format.
    return _save(store, remaining, saved).model_copy(update={"event_id": answer.event_id})


def unsaved(store: Store, answer: Answer) -> LookupAnswered:
    """The event for an inquiry or a provisional answer."""
    return event_of(answer, list(read_letters(store, answer.named).values()))


def event_of(answer: Answer, letters: Sequence[Letter]) -> LookupAnswered:
    candidates = [Candidate(piece_id=piece_id, score=score) for piece_id, score in answer.candidates]
    match: dict[str, Any] = {}
    if answer.status == "match":
        state, heads = letters[0].state, letters[0].heads
        match = {
            "piece_id": candidates[0].piece_id,
            "metadata": state.metadata,
            "revision": state.revision,
            "first_seen": heads[0].captured_at if heads else None,
            "decided_by": "tray" if answer.by_tray else "image",
            "ingest_behind": answer.ingest_behind or None,
        }
    else:
        for rank, letter in enumerate(letters):
            candidates[rank] = candidates[rank].model_copy(update={"fits": True, "metadata": letter.state.metadata})
    return LookupAnswered(
        event_id=answer.event_id,
        status=answer.status,
        lookup_id=answer.lookup_id,
        machine=answer.machine,
        captured_at=answer.captured_at,
        recorded_at=answer.recorded_at,
        method=answer.method,
        candidates=candidates,
        confidence=answer.confidence,
        reason=answer.reason,
        why=answer.why,
        closest=answer.closest,
        detail=in_words(answer.reason, answer.why) if answer.reason else None,
        more_fit=answer.more_fit or None,
        category=answer.category,
        **match,
    )
