"""A matcher's view of every stored letter: the published segments, and a private tail of the log after them."""

import logging
import threading
from collections.abc import Container
from pathlib import Path
from typing import Any

from mailprint.replica.cache import Generation, SegmentCache
from mailprint.replica.letters import changed_states, with_current_codes
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.retrieval.segment import Segment, merge_last
from mailprint.store import index, log
from mailprint.store.connection import Command, Store, StoreDown
from mailprint.store.index import SegmentRef

POLL_S = 0.5
SMALLEST_TAIL_SEGMENT = 64
logger = logging.getLogger(__name__)


class Replica:
    """Call `load` first, and again after any StoreDown. Only `watch` may run in another thread."""

    generation: Generation
    position: log.Position

    def __init__(self, store: Store, cache_dir: Path) -> None:
        self._store = store
        self._cache = SegmentCache(store, cache_dir)
        self._cache_in_use = threading.Lock()
        self._newest: Generation | None = None
        self._tail: list[Segment] = []
        self._unbuilt: list[log.Indexed] = []

    def load(self) -> None:
        self._start_afresh()
        self._read_log()

    def watch(self, stopping: threading.Event) -> None:
        """Downloads each new generation, so that no lookup has to wait for it."""
        while not stopping.wait(POLL_S):
            try:
                self._fetch_newest()
            except StoreDown:
                continue  # the generation in use and the log still hold every letter
            except Exception:
                logger.exception("cannot open the new index")
                stopping.wait(10)

    def catch_up(self, *others: Command) -> list[Any]:
        """Reads the log to its end. Other commands go in the same round trip, ahead of it; gives their replies."""
        if self._newest and self._newest is not self.generation:
            kept_up = self.position >= self._newest.manifest.sealed
            self._adopt(self._newest, self.generation.segments if kept_up else ())
        try:
            return self._read_log(*others)
        except log.LogGap:
            self._start_afresh()
            return self._read_log(*others)

    def segments(self) -> list[Segment]:
        self._build()
        return [*self.generation.segments.values(), *self._tail]

    def tidy(self) -> None:
        """Merges the tail. `segments` leaves this out, so that it happens between lookups."""
        self._build()
        self._tail = merge_last(self._tail, self.position.ms, SMALLEST_TAIL_SEGMENT)

    @property
    def tail_letters(self) -> int:
        return sum(map(len, self._tail)) + len(self._unbuilt)

    def _start_afresh(self) -> None:
        index.start_if_empty(self._store, CODES_VERSION)
        self._adopt(self._fetch_newest())

    def _read_log(self, *others: Command) -> list[Any]:
        *replies, entries = self._store.run(*others, log.ask_after(self.position))
        excerpt = log.parse_after(self.position, entries)
        while True:
            self._unbuilt += with_current_codes(self._store, excerpt.letters)
            if states := changed_states(self._store, excerpt):
                for segment in self.segments():
                    segment.mark(states)
            self.position = excerpt.end
            if len(self._unbuilt) >= 10 * log.BATCH:
                self.tidy()
            if excerpt.is_last:
                return replies
            excerpt = log.read_after(self._store, self.position)

    def _build(self) -> None:
        if self._unbuilt:
            self._tail.append(Segment.build(self._unbuilt))
            self._unbuilt = []

    def _fetch_newest(self) -> Generation:
        with self._cache_in_use:
            self._newest = self._cache.latest()
            return self._newest

    def _adopt(self, generation: Generation, current: Container[SegmentRef] = ()) -> None:
        """The states of the `current` segments have followed the log up to the new generation's seal."""
        self._cache.read_states({ref: segment for ref, segment in generation.segments.items() if ref not in current})
        self.generation, self.position = generation, generation.manifest.sealed
        self._tail, self._unbuilt = [], []
