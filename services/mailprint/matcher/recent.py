"""Keeps recent lookups for the console, at next to no cost to the lookups themselves."""

import time
from collections import deque
from dataclasses import dataclass, replace

import cv2

from mailprint.messages.events import LookupAnswered
from mailprint.record.arrays import Pixels
from mailprint.retrieval.fingerprint.decide import Candidate
from mailprint.retrieval.fingerprint.explain import account_of
from mailprint.retrieval.fingerprint.picture import query_picture
from mailprint.store import recent
from mailprint.store.connection import Store
from mailprint.vision.face import Face

PIXELS_HELD = 48_000_000
"""About 100 letters."""
WRITE_EVERY_S = 0.5


def explain(candidates: tuple[Candidate, ...], face: Face) -> bytes:
    return _packed(candidates, query_picture(face))


def _packed(candidates: tuple[Candidate, ...], picture: Pixels) -> bytes:
    evidence = {each.piece_id: account_of(each.weighed) for each in candidates if each.weighed}
    return recent.Explanation(evidence, cv2.imencode(".png", picture)[1].tobytes()).to_bytes()


@dataclass(frozen=True, eq=False)
class _Held:
    entry: recent.Recent
    candidates: tuple[Candidate, ...]
    picture: Pixels

    @property
    def needs_a_person(self) -> bool:
        return self.entry.event.status in ("ambiguous", "no_match")


class RecentLookups:
    """Every lookup is listed, and the last hundred or so are held in memory.

    A match is explained only if a person opens it while it is held. A lookup that needs a person is always explained:
    in a quiet moment, or else when it has to make room.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: dict[str, recent.Recent] = {}
        self._latest: tuple[recent.Recent, tuple[Candidate, ...], Face] | None = None
        self._held = deque[_Held]()
        self._pixels = 0
        self._next_write = 0.0

    def add(self, event: LookupAnswered, candidates: tuple[Candidate, ...], face: Face) -> None:
        """The sorter is waiting, so unless lookups come back to back, this only takes note."""
        self._hold_latest()
        entry = self._unwritten[event.lookup_id] = recent.Recent(event, time.time())
        if event.reason != "ingest_behind":  # nothing would tie the picture to its letter, for `forget` to find it
            self._latest = entry, candidates, face

    def draw_one(self) -> bool:
        """True if there may be more to draw."""
        self._hold_latest()
        if case := next((each for each in self._held if each.needs_a_person), None):
            self._release(case, explained=True)
        return case is not None

    def write_if_due(self) -> None:
        if time.monotonic() < self._next_write:
            return
        self._next_write = time.monotonic() + WRITE_EVERY_S
        self._hold_latest()
        if self._held and (wanted := recent.wanted_explanations(self._store)):
            for each in [each for each in self._held if each.entry.event.lookup_id in wanted]:
                self._release(each, explained=True)
        if self._unwritten:
            batch, self._unwritten = list(self._unwritten.values()), {}
            recent.add(self._store, batch)

    def _hold_latest(self) -> None:
        """Lets go of its face, which is ten times the size of its picture."""
        if self._latest:
            (entry, candidates, face), self._latest = self._latest, None
            self._held.append(_Held(entry, candidates, query_picture(face)))
            self._pixels += self._held[-1].picture.size
        while self._pixels > PIXELS_HELD or len(self._held) > 2 * recent.LISTED:
            self._release(self._held[0], explained=self._held[0].needs_a_person)

    def _release(self, held: _Held, explained: bool) -> None:
        self._held.remove(held)
        self._pixels -= held.picture.size
        if explained:
            explanation = _packed(held.candidates, held.picture)
            self._unwritten[held.entry.event.lookup_id] = replace(held.entry, explanation=explanation)
