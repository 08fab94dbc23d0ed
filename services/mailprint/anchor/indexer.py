"""Turns the log into segments, and publishes each generation."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from mailprint.anchor.rebuild import rebuilt_segments
from mailprint.anchor.slices import SMALLEST_SEGMENT, largest_segment, longest_segment_ms
from mailprint.replica.cache import Generation, SegmentCache
from mailprint.replica.letters import changed_states, with_current_codes
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.retrieval.fingerprint.index.holders import ERASED
from mailprint.retrieval.model import Model
from mailprint.retrieval.segment import Segment, merge_last
from mailprint.runtime.metrics import stage
from mailprint.runtime.settings import Settings
from mailprint.store import activity, index, log
from mailprint.store.connection import Store

SEAL_AT_LETTERS, SEAL_AFTER_S = 1000, 4.0
MOST_SEALED_AT_ONCE = 50_000
LOG_GRACE_MS = 3000
"""Sealed entries stay this long, so that a matcher which is keeping up never loses its place."""
REST_MS_A_THOUSAND_LETTERS = 1000
"""A segment lasts so long before erasures have it rewritten, so that they cost a fixed share of the time."""
logger = logging.getLogger(__name__)


class Interrupted(Exception):
    """The term is over or the service is stopping. Nothing was published."""


def erasures_done_before(generation: Generation) -> int:
    """No letter that was forgotten before this time is in the index."""
    waiting = (ref.sealed_at for ref, segment in generation.segments.items() if ERASED in segment.states)
    return min(waiting, default=generation.manifest.sealed.ms)


class Indexer:
    def __init__(self, settings: Settings, store: Store, goes_on: Callable[[str], bool]) -> None:
        self._store, self._anchors, self._goes_on = store, settings.graph_anchors, goes_on
        self._cache = SegmentCache(store, settings.cache_dir)
        self._states_known: set[tuple[str, index.SegmentRef]] = set()

    def step(self, term: str) -> bool:
        """Does what is due, as the leader of this term. True if it published."""
        store, current = self._store, index.published(self._store)
        if not current.manifest or current.is_lost or current.manifest.codes_version < CODES_VERSION:
            with stage("rebuild"):
                logger.info("building the index from the records")
                return self.replace_index(term, rebuilt_segments(store, partial(self._check, term)))
        generation = self.latest(term)
        sealed, now = generation.manifest.sealed, store.now_ms()
        try:
            waiting, waited_s = log.waiting_after(store, sealed, SEAL_AT_LETTERS)
        except log.LogGap:
            index.report_damage(store, generation.body)
            return False
        log.trim(store, min(sealed, log.Position(now - LOG_GRACE_MS, 0)))
        index.sweep(store, term)
        stale = [ref for ref in generation.segments if self._is_stale(generation, ref, now)]
        expired = any(ref.expires_at <= now for ref in generation.manifest.segments)
        if waiting < SEAL_AT_LETTERS and waited_s < SEAL_AFTER_S and not stale and not expired:
            return False
        with stage("seal"):
            return self._seal(term, generation, now, stale[:1])  # one at a time, so that sealing goes on between them

    def _is_stale(self, generation: Generation, ref: index.SegmentRef, now: int) -> bool:
        segment, model = generation.segments[ref], generation.model
        has_rested = now >= ref.sealed_at + len(segment) // 1000 * REST_MS_A_THOUSAND_LETTERS
        return (
            (has_rested and ERASED in segment.states)
            or segment.first_expiry < now - longest_segment_ms(self._store.retention_ms)  # sealed after a pause
            or (model is not None and not segment.features.is_embedded(model.anchors))
        )

    def _seal(self, term: str, generation: Generation, now: int, stale: list[index.SegmentRef]) -> bool:
        store, position = self._store, generation.manifest.sealed
        mark = log.append_mark(store)  # the entry that outlives the trim should hold no letter
        fresh: list[Segment] = []
        while position != mark and sum(map(len, fresh)) < MOST_SEALED_AT_ONCE:
            excerpt = log.read_after(store, position, until=mark)
            if excerpt.end == position:
                raise log.LogGap("the log went back to an earlier state")
            # A letter may have been forgotten before its entry was appended, so the entries alone do not tell.
            states = changed_states(store, excerpt, [letter.piece_id for letter in excerpt.letters])
            stored = [each for each in excerpt.letters if states.get(each.piece_id, ERASED) != ERASED]
            if kept := with_current_codes(store, stored):
                built = Segment.build(kept, [*generation.segments.values(), *fresh])
                fresh = merge_last([*fresh, built], now, SMALLEST_SEGMENT)
            for segment in fresh:
                segment.mark(states)
            for ref, segment in generation.segments.items():
                index.set_states(store, ref, segment.mark(states))
            position = excerpt.end
        old = [
            Segment.merge([segment], now) if ref in stale else segment
            for ref, segment in generation.segments.items()
            if ref.expires_at > now
        ]
        segments = [segment for segment in (*old, Segment.merge(fresh, now)) if segment]
        bounds = largest_segment(sum(map(len, segments))), longest_segment_ms(store.retention_ms)
        segments = merge_last(segments, now, SMALLEST_SEGMENT, *bounds)
        model = self._model(generation.model, segments)
        uploaded = {segment: ref for ref, segment in generation.segments.items()}
        manifest = replace(
            generation.manifest,
            generation=generation.manifest.generation + 1,
            sealed=position,
            model=model.to_bytes() if model else None,
            segments=tuple(uploaded.get(each) or self._upload(term, each, model, position) for each in segments),
        )
        return self._publish(term, manifest, generation.body)

    def latest(self, term: str) -> Generation:
        """The letters' states are read once a term for each segment: from then on, only this leader changes them."""
        generation = self._cache.latest()
        segments = generation.segments
        self._cache.read_states({ref: segments[ref] for ref in segments if (term, ref) not in self._states_known})
        self._states_known = {(term, ref) for ref in segments}
        return generation

    def replace_index(self, term: str, segments: Iterator[tuple[Segment, bool]]) -> bool:
        """The segments are made on demand, the newest first, and each says whether more are to come."""
        current = index.published(self._store)
        mark = log.append_mark(self._store)  # a letter that the scan misses is logged after this
        number, body = current.manifest.generation + 1 if current.manifest else 1, current.body
        manifest, model = index.Manifest(number, CODES_VERSION, mark), None
        is_in_use = bool(current.manifest and current.manifest.is_partial)
        for segment, is_partial in segments:
            model = model or self._model(None, [segment])
            refs = self._upload(term, segment, model, mark), *manifest.segments
            manifest = replace(manifest, model=model.to_bytes() if model else None, segments=refs)
            # A matcher that is at work has a whole index, which is better than a part of this one.
            is_in_use = is_in_use or not activity.live_services(self._store).get("matcher")
            if is_partial and is_in_use:
                self._publish(term, so_far := replace(manifest, is_partial=True), body)
                manifest, body = replace(manifest, generation=manifest.generation + 1), so_far.to_bytes()
        return self._publish(term, manifest, body, rebuilt=True)

    def _model(self, known: Model | None, segments: list[Segment]) -> Model | None:
        tables = [segment.features for segment in segments]
        if not tables:
            return None  # the anchors are the layouts of letters, and go with the last of them
        if known and known.anchors_wanted == self._anchors:
            return known.renewed(tables)
        return Model.learn(tables, self._anchors)

    def _upload(self, term: str, segment: Segment, model: Model | None, sealed: log.Position) -> index.SegmentRef:
        self._check(term)
        parts = (segment.embedded(model) if model else segment).parts()
        return index.upload(self._store, parts, segment.states.tobytes(), segment.last_expiry, sealed.ms)

    def _publish(self, term: str, manifest: index.Manifest, replacing: bytes, rebuilt: bool = False) -> bool:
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
