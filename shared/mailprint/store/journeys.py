"""Where and when letters were seen."""

from collections.abc import Iterable, Iterator
from itertools import compress

from mailprint.messages.journey import Journey, Sighting
from mailprint.runtime.clock import now_ms
from mailprint.store import answers, keys
from mailprint.store.connection import Store
from mailprint.store.letters import LOOKUP_FIELD, Head, is_closed, pointed_at, unpack_metadata

CLOCK_MARGIN_BUCKETS = 60
MAX_BUCKETS_TRIED = 20_000


def _sightings(saved: Iterable[answers.Answer]) -> list[Sighting]:
    return [
        Sighting(
            answer.lookup_id,
            answer.named[0],
            answer.machine,
            answer.captured_at,
            answer.recorded_at,
            answer.confidence,
            answer.event_id,
        )
        for answer in saved
        if answer.status == "match"
    ]


def journey(store: Store, piece_id: str) -> Journey | None:
    """None for a letter that was never stored, has expired or was forgotten."""
    key = keys.LETTER + piece_id
    wanted = ("head", "metadata", "revision", "closed", "replaced_by")
    fields, names, expires_at = store.run(("HMGET", key, *wanted), ("HKEYS", key), ("PEXPIRETIME", key))
    packed_head, metadata, revision, closed, replaced_by = fields
    if not packed_head:
        return None
    head = Head.from_bytes(packed_head)
    saved = answers.read(store, pointed_at(names, LOOKUP_FIELD))
    sightings = [each for each in _sightings(saved) if each.piece_id == piece_id]
    return Journey(
        piece_id=piece_id,
        machine=head.machine,
        captured_at=head.captured_at,
        stored_at=head.stored_at,
        expires_at=expires_at,
        regions=head.regions,
        category=head.category,
        metadata=unpack_metadata(metadata),
        revision=int(revision or 0),
        closed=is_closed(closed, replaced_by),
        replaced_by=replaced_by and replaced_by.decode(),
        sightings=sorted(sightings, key=lambda each: (each.captured_at, each.recorded_at, each.lookup_id)),
    )


def sightings_since(store: Store, since_ms: int) -> Iterator[Sighting]:
    """Each sighting recorded at or after a time, once and in the order of recording."""
    for bucket in _feed_buckets(store, since_ms):
        listed = store.one(("LRANGE", f"{keys.SIGHTINGS}{bucket}", 0, -1))
        saved = answers.read(store, list({lookup_id.decode() for lookup_id in listed}))
        gone = answers.gone(store, [(answer, piece_id) for answer in saved for piece_id in answer.named])
        found = [each for each in _sightings(saved) if (each.lookup_id, each.piece_id) not in gone]
        for sighting in sorted(found, key=lambda each: (each.recorded_at, each.lookup_id)):
            if sighting.recorded_at >= since_ms and sighting.recorded_at // answers.FEED_BUCKET_MS == bucket:
                yield sighting


def _feed_buckets(store: Store, since_ms: int) -> list[int]:
    first = since_ms // answers.FEED_BUCKET_MS
    last = now_ms() // answers.FEED_BUCKET_MS + CLOCK_MARGIN_BUCKETS
    if last - first <= MAX_BUCKETS_TRIED:
        buckets = range(first, last + 1)
        present = store.run(*(("EXISTS", f"{keys.SIGHTINGS}{bucket}") for bucket in buckets))
        return list(compress(buckets, present))
    # Further back, a scan finds the keys whatever retention the services run with.
    found = {int(bucket) for batch in store.scan(keys.SIGHTINGS) for bucket in batch}
    return sorted(bucket for bucket in found if bucket >= first)
