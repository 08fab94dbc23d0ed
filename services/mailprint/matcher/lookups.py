"""A lookup in, a decision saved, an event out."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from mailprint.broker.link import Link
from mailprint.broker.topology import FIRST_PASSES, LOOKUPS, SLOW_LOOKUPS
from mailprint.matcher.recent import RecentLookups, explain
from mailprint.matcher.trays import settle_by_tray
from mailprint.messages.body import Body
from mailprint.messages.events import LookupAnswered, digest
from mailprint.messages.requests import Lookup
from mailprint.replica.replica import Replica
from mailprint.retrieval.fingerprint.decide import Candidate, Decision
from mailprint.retrieval.graph.search import Shortlist
from mailprint.retrieval.lookup import Ranking, retrieve
from mailprint.runtime.clock import now_ms
from mailprint.runtime.metrics import stage
from mailprint.runtime.settings import Settings
from mailprint.store import activity, answers, feeds
from mailprint.store.connection import Store
from mailprint.vision.decode import MAX_PIXELS, decode_image, image_pixels

LIVE_PIXELS = 12_000_000
"""A little over a C4 envelope at 300 dpi."""
LIVE_BYTES = 3 * 2**20
COUNT_TIMEOUT_S = 0.25
"""After this the broker reports a queue as empty, whatever it holds."""


def _overdue(lookup: Lookup) -> bool:
    return lookup.deadline is not None and now_ms() > lookup.deadline


def _is_slow(lookup: Lookup) -> bool:
    return (
        lookup.method != "fingerprint"
        or _overdue(lookup)
        or len(lookup.image) > LIVE_BYTES
        or LIVE_PIXELS < image_pixels(lookup.image) <= MAX_PIXELS  # a larger one is refused at once
    )


def _as_answer(lookup: Lookup, image_digest: bytes, result: Decision | Ranking) -> answers.Answer:
    now = now_ms()
    candidates = [(each.piece_id, float(each.score)) for each in result.candidates]
    answer = answers.Answer(
        lookup.lookup_id, image_digest, now, lookup.machine, lookup.captured_at or now, lookup.method, result.status
    )
    if isinstance(result, Ranking):
        return replace(answer, candidates=candidates, category=result.category)
    return replace(
        answer,
        candidates=candidates,
        fitting=sum(each.fits for each in result.candidates),
        confidence=result.confidence,
        reason=result.reason,
        why=result.why,
        closest=result.closest,
        more_fit=result.more_fit,
        by_tray=result.by_tray,
    )


def _to_explain(result: Decision | Ranking) -> tuple[Candidate, ...]:
    if isinstance(result, Decision) and result.returned:
        return result.returned, *result.candidates
    return result.candidates


class Matcher:
    _link: Link

    def __init__(self, settings: Settings, store: Store, lane: Literal["live", "slow"]) -> None:
        self.lane: str = lane
        self.replica = Replica(store, settings.cache_dir)
        self._settings, self._store = settings, store
        self._shortlist = Shortlist(settings.graph_shortlist_ratio, settings.graph_shortlist_cap)
        self._recent = RecentLookups(store)

    def prepare(self, link: Link) -> None:
        self._link = link
        self.replica.load()

    def queues(self) -> dict[str, int]:
        return {LOOKUPS: 4} if self.lane == "live" else {SLOW_LOOKUPS: 3}

    def tick(self) -> None:
        self.replica.catch_up()
        self._recent.write_if_due()

    def settle(self) -> None:
        if self.lane == "live":  # the slow lane builds its tail only when it has a lookup
            self.replica.tidy()

    def use_quiet(self) -> bool:
        return self._recent.draw_one()

    def answer(self, body: Body, may_defer: bool) -> LookupAnswered | None:
        lookup = body.parse(Lookup)
        if may_defer and _is_slow(lookup):
            return None
        with stage("catch_up"):
            # Asked ahead of the log, so that the log holds all that the ingests had stored by then.
            saved, ingests = self.replica.catch_up(answers.ask(lookup.lookup_id), activity.ask_ingests())
        event = None
        if saved and lookup.record:
            event = answers.repeat(self._store, lookup.lookup_id, digest(lookup.image), saved)
        event = event or self._work_out(lookup, activity.have_all_caught_up(ingests))
        return event.model_copy(update={"late": True}) if _overdue(lookup) else event

    def _work_out(self, lookup: Lookup, has_caught_up: bool) -> LookupAnswered:
        with stage("decode"):
            scan = decode_image(lookup.image, lookup.dpi, self._settings.default_dpi)
        if self.lane == "slow":
            self.replica.tidy()
        with stage(lookup.method):
            segments, model = self.replica.segments(), self.replica.generation.model
            is_partial = self.replica.generation.manifest.is_partial
            result, face = retrieve(
                scan, lookup.method, segments, self._fetch, model=model, top=lookup.top, shortlist=self._shortlist
            )
        if lookup.tray and isinstance(result, Decision) and result.status == "ambiguous":
            with stage("tray"):
                result = settle_by_tray(self._store, lookup.tray, result, face, segments)
        with stage("save"):
            answer = _as_answer(lookup, digest(lookup.image), result)
            could_change = answer.reason == "unknown" or answer.status == "match"
            is_behind = could_change and (is_partial or (not has_caught_up and self._may_have_missed_some()))
            answer = replace(answer, ingest_behind=is_behind)
            if answer.ingest_behind and answer.status == "no_match":
                event = answers.unsaved(self._store, replace(answer, reason="ingest_behind"))
            else:
                event = (answers.save if lookup.record else answers.unsaved)(self._store, answer)
        if lookup.record:
            self._recent.add(event, _to_explain(result), face)
        elif lookup.explain:
            event = event.model_copy(update={"explanation": explain(_to_explain(result), face)})
        return event

    def _may_have_missed_some(self) -> bool:
        """Asked unless every ingest has caught up. With no ingest at all, nothing is held, and the queue tells."""
        if self._link.blocked or activity.live_services(self._store).get("ingest"):
            return True
        asked_at = time.monotonic()
        if self._link.depth(FIRST_PASSES) != (0, 0) or time.monotonic() - asked_at >= COUNT_TIMEOUT_S:
            return True
        searched = self.replica.position
        self.replica.catch_up()
        return self.replica.position != searched

    def _fetch(self, piece_ids: Sequence[str], closed: bool) -> Mapping[str, bytes]:
        with stage("fetch"):
            return feeds.inks(self._store, piece_ids, closed)
