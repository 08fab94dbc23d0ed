"""Turns the log into segments, and publishes each generation."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from mailprint.replica.cache import Generation, SegmentCache
from mailprint.replica.letters import from_records, with_current_codes
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.retrieval.model import Model
from mailprint.retrieval.segment import Segment, merge_last
from mailprint.runtime.metrics import stage
from mailprint.runtime.settings import Settings
from mailprint.store import feeds, index, keys, log, updates
from mailprint.store.connection import Store

SEAL_AT_LETTERS, SEAL_AFTER_S = 1000, 4.0
MOST_SEALED_AT_ONCE = 50_000
SMALLEST_SEGMENT = 1000
LARGE_SEGMENT = 250_000
"""Merging stops here, or at a third of the store if that is more: it bounds the memory and the time of a merge."""
LOG_GRACE_MS = 3000
"""Sealed entries stay this long, so that a matcher which is keeping up never loses its place."""
EXPIRED_FOR_SHARE = 1 / 8
"""A segment is rewritten when its oldest letter has been expired for this share of the retention."""
logger = logging.getLogger(__name__)


class Interrupted(Exception):
    """The term is over or the service is stopping. Nothing was published."""


class Indexer:
    def __init__(self, settings: Settings, store: Store, goes_on: Callable[[str], bool]) -> None:
        self._store, self._anchors, self._goes_on = store, settings.graph_anchors, goes_on
        self._cache = SegmentCache(store, settings.cache_dir)
        self._states_known: set[tuple[str, index.SegmentRef]] = set()

    def step(self, term: str) -> bool:
        """Does what is due, as the leader of this term. True if it published."""
        store, current = self._store, index.published(self._store)
        if current.damaged or not current.manifest or current.manifest.codes_version < CODES_VERSION:
            with stage("rebuild"):
                return self._rebuild(term, current)
        generation = self.latest(term)
        sealed, now = generation.manifest.sealed, store.now_ms()
        try:
            waiting, waited_s = log.waiting_after(store, sealed, SEAL_AT_LETTERS)
        except log.LogGap:
            index.report_damage(store, generation.body)
            return False
        log.trim(store, min(sealed, log.Position(now - LOG_GRACE_MS, 0)))
        index.sweep(store, term)
        stale = [segment for segment in generation.segments.values() if self._is_stale(segment, generation.model, now)]
        expired = any(ref.expires_at <= now for ref in generation.manifest.segments)
        if waiting < SEAL_AT_LETTERS and waited_s < SEAL_AFTER_S and not stale and not expired:
            return False
        with stage("seal"):
            return self._seal(term, generation, now, stale[:1])  # one at a time, so that sealing goes on between them

    def _is_stale(self, segment: Segment, model: Model | None, now: int) -> bool:
        overdue = segment.first_expiry < now - self._store.retention_ms * EXPIRED_FOR_SHARE
        return overdue or (model is not None and not segment.looks.is_embedded(model.anchors))

    def _seal(self, term: str, generation: Generation, now: int, stale: list[Segment]) -> bool:
        store, position = self._store, generation.manifest.sealed
        mark = log.append_mark(store)  # the entry that outlives the trim should hold no letter
        fresh: list[Segment] = []
        forgotten: set[str] = set()
        while position != mark and sum(map(len, fresh)) < MOST_SEALED_AT_ONCE:
            excerpt = log.read_after(store, position, until=mark)
            if excerpt.end == position:
                raise log.LogGap("the log went back to an earlier state")
            # A letter may have been forgotten before its entry was appended, so the entries alone do not tell.
            states = feeds.are_closed(store, [letter.piece_id for letter in excerpt.letters] + excerpt.changed_state)
            if kept := with_current_codes(store, [each for each in excerpt.letters if each.piece_id in states]):
                built = Segment.build(kept, [*generation.segments.values(), *fresh])
                fresh = merge_last([*fresh, built], now, SMALLEST_SEGMENT)
            for segment in fresh:
                segment.mark(states)
            for ref, segment in generation.segments.items():
                index.set_closed(store, ref, segment.mark(states))
            forgotten.update(excerpt.forgotten)
            position = excerpt.end
        old = [
            Segment.merge([segment], now, forgotten) if segment in stale or segment.rows_of(forgotten) else segment
            for ref, segment in generation.segments.items()
            if ref.expires_at > now
        ]
        segments = [segment for segment in (*old, Segment.merge(fresh, now)) if segment]
        segments = merge_last(segments, now, SMALLEST_SEGMENT, max(LARGE_SEGMENT, sum(map(len, segments)) / 3))
        model = self._model(generation.model, segments)
        uploaded = {segment: ref for ref, segment in generation.segments.items()}
        manifest = replace(
            generation.manifest,
            generation=generation.manifest.generation + 1,
            sealed=position,
            model=model.to_bytes() if model else None,
            segments=tuple(uploaded.get(segment) or self._upload(term, segment, model) for segment in segments),
        )
        return self._publish(term, manifest, generation.body, rebuilt=False)

    def latest(self, term: str) -> Generation:
        """Which letters are closed is read once a term for each segment: from then on, only this leader changes it."""
        generation = self._cache.latest()
        segments = generation.segments
        self._cache.read_states({ref: segments[ref] for ref in segments if (term, ref) not in self._states_known})
        self._states_known = {(term, ref) for ref in segments}
        return generation

    def _rebuild(self, term: str, current: index.Published) -> bool:
        logger.info("building the index from the records")
        mark = log.append_mark(self._store)  # a letter that the scan misses is logged after this
        refs, model = [], None
        for segment in self._large_segments(term, self._store.scan(keys.LETTER)):
            model = model or self._model(None, [segment])
            refs.append(self._upload(term, segment, model))
        number = current.manifest.generation + 1 if current.manifest else 1
        manifest = index.Manifest(number, CODES_VERSION, mark, model.to_bytes() if model else None, tuple(refs))
        return self._publish(term, manifest, current.body, rebuilt=True)

    def _large_segments(self, term: str, batches: Iterable[list[str]]) -> Iterator[Segment]:
        pile: list[Segment] = []
        for piece_ids in batches:
            self._check(term)
            updates.link_feeds(self._store, piece_ids)
            if found := from_records(self._store, piece_ids):
                built = Segment.build(found, pile)
                built.mark(feeds.are_closed(self._store, piece_ids))
                pile = merge_last([*pile, built], 0, SMALLEST_SEGMENT)
            if sum(map(len, pile)) >= LARGE_SEGMENT:
                yield from filter(None, [Segment.merge(pile, 0)])
                pile = []
        yield from filter(None, [Segment.merge(pile, 0)])

    def _model(self, known: Model | None, segments: list[Segment]) -> Model | None:
        tables = [segment.looks for segment in segments]
        if not tables:
            return None  # the anchors are the layouts of letters, and go with the last of them
        if known and known.anchors_wanted == self._anchors:
            return known.renewed(tables)
        return Model.learn(tables, self._anchors)

    def _upload(self, term: str, segment: Segment, model: Model | None) -> index.SegmentRef:
        self._check(term)
        parts = (segment.embedded(model) if model else segment).parts()
        return index.upload(
            self._store, parts, np.packbits(segment.states).tobytes(), len(segment), int(segment.expires_at.max())
        )

    def _publish(self, term: str, manifest: index.Manifest, replacing: bytes, rebuilt: bool) -> bool:
        if not index.publish(self._store, manifest, replacing, term, rebuilt):
            raise Interrupted
        index.sweep(self._store, term)
        sizes = [ref.letters for ref in manifest.segments]
        logger.log(
            logging.INFO if rebuilt else logging.DEBUG,
            "published",
            extra={"generation": manifest.generation, "segments": sizes},
        )
        return True

    def _check(self, term: str) -> None:
        if not self._goes_on(term):
            raise Interrupted
