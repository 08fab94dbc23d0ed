"""Tells what Redis holds as the events that led to it, for a history that did not hear them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from mailprint.history.steps import Event
from mailprint.messages.events import event_id
from mailprint.messages.state import KEY
from mailprint.store import answers, corrections, feeds, keys, updates
from mailprint.store.connection import Store
from mailprint.store.letters import read_fields

Batch = list[tuple[str, Event]]


def events_in(store: Store) -> Iterator[Batch]:
    for piece_ids in store.scan(keys.LETTER):
        updates.link_feeds(store, piece_ids)
        yield []  # the caller keeps its connections alive between batches
    for piece_ids in store.scan(keys.LETTER):
        yield list(_of_letters(store, piece_ids))
    for lookup_ids in store.scan(keys.ANSWER):
        yield list(_of_lookups(store, lookup_ids))


def _of_letters(store: Store, piece_ids: Sequence[str]) -> Iterator[tuple[str, Event]]:
    now = store.now_ms()
    for piece_id, fields in read_fields(store, piece_ids, *feeds.Fields._fields).items():
        feed = feeds.StoredFeed(piece_id, feeds.Fields(*fields))
        if feed.head:
            yield "piece.stored", feed.event(store.retention_ms).to_map()
        by_revision = defaultdict[int, Event](dict)
        for name, (revision, value) in feed.feed.writes.items():
            update = by_revision[revision]
            (update.setdefault("changes", {}) if name.startswith(KEY) else update)[name.removeprefix(KEY)] = value
        for revision, update in by_revision.items():  # Redis does not know when they came
            update |= {"event_id": event_id("imported", piece_id, revision), "status": "updated", "imported": True}
            yield "piece.updated", update | {"piece_id": piece_id, "revision": revision, "recorded_at": now}


def _of_lookups(store: Store, lookup_ids: Sequence[str]) -> Iterator[tuple[str, Event]]:
    saved = [each for each in answers.read(store, lookup_ids) if each.image_digest]
    gone = {name for name, _ in answers.gone(store, [(each, name) for each in saved for name in each.shown])}
    for answer in saved:
        if answer.lookup_id not in gone:
            event = answers.event_of(answer, [feeds.Letter([])] * answer.fitting)
            yield event.routing_key, event.to_map()
    for said in corrections.read(store, lookup_ids).values():
        yield from ((each.routing_key, each.to_map()) for each in said)
