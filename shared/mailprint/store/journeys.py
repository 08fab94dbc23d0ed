"""Where and when letters were seen."""

from collections.abc import Iterator, Sequence
from itertools import compress

from mailprint.messages.journey import Journey, Sighting, in_order_of_capture
from mailprint.runtime.clock import now_ms
from mailprint.store import answers, corrections, keys
from mailprint.store.connection import Store
from mailprint.store.feeds import Letter, read_letter
from mailprint.store.letters import LOOKUP_FIELD, pointed_at

CLOCK_MARGIN_BUCKETS = 60
MAX_BUCKETS_TRIED = 20_000


def _sightings(store: Store, lookup_ids: Sequence[str]) -> Iterator[tuple[Sighting, answers.Answer | None]]:
    """Those that stand, each with its lookup's answer if that is still kept."""
    saved = {answer.lookup_id: answer for answer in answers.read(store, lookup_ids)}
    corrected = corrections.read(store, lookup_ids)
    for lookup_id, (*_, last) in corrected.items():
        if last.piece_id:
            seen = last.machine, last.captured_at, last.at
            yield Sighting(lookup_id, last.piece_id, *seen, None, last.event_id, last.by or ""), saved.get(lookup_id)
    for lookup_id, answer in saved.items():
        if answer.status == "match" and lookup_id not in corrected:
            seen = answer.machine, answer.captured_at, answer.recorded_at
            yield Sighting(lookup_id, answer.named[0], *seen, answer.confidence, answer.event_id), answer


def _lookups_of(store: Store, letter: Letter) -> list[str]:
    """Those that may show the letter."""
    found = store.run(*(("HKEYS", keys.LETTER + name) for name in letter.ids))
    return list({lookup_id for names in found for lookup_id in pointed_at(names, LOOKUP_FIELD)})


def journey(store: Store, piece_id: str) -> Journey | None:
    """None for a letter that was never stored, has expired or was forgotten. It has no steps."""
    letter = read_letter(store, piece_id)
    if not letter.heads:
        return None
    first, last, state, ids = letter.heads[0], letter.heads[-1], letter.state, letter.ids
    sightings = [each for each, _ in _sightings(store, _lookups_of(store, letter)) if each.piece_id in ids]
    return Journey(
        piece_id=piece_id,
        machine=first.machine,
        captured_at=first.captured_at,
        stored_at=first.stored_at,
        expires_at=store.one(("PEXPIRETIME", keys.LETTER + ids[-1])),
        regions=last.regions,
        category=last.category,
        replaced_by=None if piece_id == ids[-1] else ids[-1],
        sightings=in_order_of_capture(sightings),
        feeds=ids,
        **vars(state),
    )


def sightings_since(store: Store, since_ms: int) -> Iterator[Sighting]:
    """Each sighting recorded at or after a time, once and in the order of recording."""
    for bucket in _feed_buckets(store, since_ms):
        listed = store.one(("LRANGE", f"{keys.SIGHTINGS}{bucket}", 0, -1))
        standing = list(_sightings(store, list({lookup_id.decode() for lookup_id in listed})))
        gone = answers.gone(store, [(answer, each.piece_id) for each, answer in standing if answer])
        found = [each for each, _ in standing if (each.lookup_id, each.piece_id) not in gone]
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
