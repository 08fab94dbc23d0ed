"""A letter as a whole: the records of all its feeds, and the state that they add up to.

Each record keeps what was said under its own id, so joining two feeds moves nothing, and can be undone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgpack

from mailprint.messages.events import PieceStored, event_id
from mailprint.messages.state import Feed, State, Writes, merged, state_of
from mailprint.store import keys
from mailprint.store.connection import Store
from mailprint.store.letters import Head, read_fields, unpack_metadata


class Fields(NamedTuple):
    """Those of a record that tell its state. Each is None where the record lacks it."""

    head: bytes | None = None
    metadata: bytes | None = None
    writes: bytes | None = None
    replaces: bytes | None = None
    after_revision: bytes | None = None
    replaced_by: bytes | None = None
    metadata_revision: bytes | None = None
    closed: bytes | None = None
    closed_revision: bytes | None = None


@dataclass(frozen=True)
class StoredFeed:
    piece_id: str
    fields: Fields

    @cached_property
    def head(self) -> Head | None:
        """None while only an update or a later feed has come."""
        return Head.from_bytes(self.fields.head) if self.fields.head else None

    @property
    def earlier(self) -> str:
        return (self.fields.replaces or b"").decode()

    @property
    def later(self) -> str:
        return (self.fields.replaced_by or b"").decode()

    @cached_property
    def feed(self) -> Feed:
        fields, metadata = self.fields, unpack_metadata(self.fields.metadata)
        of_format_1: Writes = {}
        if fields.metadata_revision:
            of_format_1["metadata"], metadata = (int(fields.metadata_revision), metadata), {}
        if fields.closed_revision:
            of_format_1["closed"] = int(fields.closed_revision), fields.closed == b"1"
        writes = merged(of_format_1, msgpack.unpackb(fields.writes) if fields.writes else {})
        return Feed(metadata, self.head.tray if self.head else None, int(fields.after_revision or 0), writes)

    def event(self, retention_ms: int) -> PieceStored:
        """That of its first pass."""
        assert self.head
        return PieceStored(
            event_id=event_id("stored", self.piece_id, self.head.identity),
            piece_id=self.piece_id,
            machine=self.head.machine,
            captured_at=self.head.captured_at,
            regions=self.head.regions,
            metadata=self.feed.metadata,
            category=self.head.category,
            tray=self.head.tray,
            replaces=self.head.replaces,
            previous_feed=self.earlier or None,
            after_revision=self.feed.after_revision if self.earlier else None,
            recorded_at=self.head.stored_at,
            expires_at=self.head.stored_at + retention_ms,
        )


@dataclass(frozen=True)
class Letter:
    feeds: list[StoredFeed]
    """The earliest first."""

    @property
    def ids(self) -> list[str]:
        return [each.piece_id for each in self.feeds]

    @property
    def heads(self) -> list[Head]:
        return [each.head for each in self.feeds if each.head]

    @cached_property
    def state(self) -> State:
        return state_of([each.feed for each in self.feeds])

    def feed(self, piece_id: str) -> StoredFeed:
        return self.feeds[self.ids.index(piece_id)]


def read_feed(store: Store, piece_id: str) -> StoredFeed:
    return StoredFeed(piece_id, Fields(*store.one(("HMGET", keys.LETTER + piece_id, *Fields._fields))))


def read_letter(store: Store, piece_id: str) -> Letter:
    return letter_around(store, read_feed(store, piece_id))


def read_letters(store: Store, piece_ids: Sequence[str]) -> dict[str, Letter]:
    found = read_fields(store, piece_ids, *Fields._fields)
    return {name: letter_around(store, StoredFeed(name, Fields(*fields))) for name, fields in found.items()}


def letter_around(store: Store, feed: StoredFeed) -> Letter:
    """A link counts only both ways: the other feed may have expired, and its id be another letter's by now."""
    feeds, names = [feed], {"", feed.piece_id}
    while feeds[0].earlier not in names and (other := read_feed(store, feeds[0].earlier)).later == feeds[0].piece_id:
        feeds.insert(0, other)
        names.add(other.piece_id)
    while feeds[-1].later not in names and (other := read_feed(store, feeds[-1].later)).earlier == feeds[-1].piece_id:
        feeds.append(other)
        names.add(other.piece_id)
    return Letter(feeds)


def _is_closed(store: Store, piece_id: str, values: Sequence[Any]) -> bool:
    """To the search, a feed that was replaced is closed too."""
    fields = Fields(*values)
    if fields.replaced_by or not (fields.writes or fields.closed or fields.replaces):
        return bool(fields.replaced_by)
    return letter_around(store, StoredFeed(piece_id, fields._replace(head=None))).state.closed


def inks(store: Store, piece_ids: Sequence[str], closed: bool | None = None) -> dict[str, bytes]:
    """Of the feeds that are stored; with `closed`, only of those that are so or not so."""
    found = read_fields(store, piece_ids, "ink", *Fields._fields)
    return {
        name: ink
        for name, (ink, *fields) in found.items()
        if ink and (closed is None or closed == _is_closed(store, name, fields))
    }


def are_closed(store: Store, piece_ids: Sequence[str]) -> dict[str, bool]:
    """For each of the feeds that is stored."""
    found = read_fields(store, piece_ids, *Fields._fields)
    return {name: _is_closed(store, name, fields) for name, fields in found.items() if fields[0]}
