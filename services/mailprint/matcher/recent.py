"""Keeps recent lookups for the console, at next to no cost to the lookups themselves."""

import time
from collections import deque
from dataclasses import replace

import cv2

from mailprint.messages.events import LookupAnswered
from mailprint.retrieval.fingerprint.decide import Candidate
from mailprint.retrieval.fingerprint.explain import account_of
from mailprint.retrieval.fingerprint.picture import query_picture
from mailprint.store import recent
from mailprint.store.connection import Store
from mailprint.vision.face import Face

FACES_HELD = 16
PIXELS_HELD = 64_000_000
WRITE_EVERY_S = 0.5


def explain(candidates: tuple[Candidate, ...], face: Face) -> bytes:
    evidence = {each.piece_id: account_of(each.weighed) for each in candidates if each.weighed}
    _, picture = cv2.imencode(".png", query_picture(face))
    return recent.Explanation(evidence, picture.tobytes()).to_bytes()


class RecentLookups:
    """Every lookup is listed. Its picture is drawn only in a quiet moment: a matcher without any keeps the last few."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unwritten: list[recent.Recent] = []
        self._undrawn: deque[tuple[recent.Recent, tuple[Candidate, ...], Face]] = deque(maxlen=FACES_HELD)
        self._next_write = 0.0

    def add(self, event: LookupAnswered, candidates: tuple[Candidate, ...], face: Face) -> None:
        entry = recent.Recent(event, time.time())
        self._unwritten.append(entry)
        if event.reason != "ingest_behind":  # nothing would tie the picture to its letter, for `forget` to find it
            self._undrawn.append((entry, candidates, face))
        while sum(held.dark.source.size + 6 * held.dark.grey.size for *_, held in self._undrawn) > PIXELS_HELD:
            self._undrawn.popleft()

    def draw_one(self) -> bool:
        """True if there are more to draw."""
        if self._undrawn:
            entry, candidates, face = self._undrawn.popleft()
            self._unwritten = [each for each in self._unwritten if each is not entry]
            self._unwritten.append(replace(entry, explanation=explain(candidates, face)))
        return bool(self._undrawn)

    def write_if_due(self) -> None:
        if self._unwritten and time.monotonic() >= self._next_write:
            self._next_write = time.monotonic() + WRITE_EVERY_S
            batch, self._unwritten = self._unwritten, []
            recent.add(self._store, batch)
