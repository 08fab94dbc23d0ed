"""Holds the index to the records. Where a failover or a crash lost an entry of the log, it appends another."""

import logging
import time
from collections import deque
from collections.abc import Iterator

from mailprint.replica.cache import Generation
from mailprint.store import feeds, keys, log
from mailprint.store.connection import Store

REST_S = 10
logger = logging.getLogger(__name__)


class Audit:
    """Goes through the records for ever, a batch at a step."""

    def __init__(self, store: Store) -> None:
        self._store, self._connection = store, 0
        self._batches: Iterator[list[str]] = iter(())
        self._rests_until = 0.0
        self._doubtful: deque[tuple[log.Position, list[str]]] = deque()
        self._logged_again: set[str] = set()  # a damaged record is never indexed, and would come up in every round
        self.is_urgent = False
        """True for the first round after each new connection to Redis, which may be to another server."""

    def step(self, generation: Generation) -> None:
        if self._connection != self._store.connections:
            self._connection, self.is_urgent, self._rests_until = self._store.connections, True, 0
            self._batches, self._logged_again = self._store.scan(keys.LETTER), set()
        # A letter that the index lacks may only be waiting in the log. It is missing if it is once that is sealed.
        while self._doubtful and self._doubtful[0][0] <= generation.manifest.sealed:
            self._mend(generation, self._doubtful.popleft()[1])
        if time.monotonic() < self._rests_until:
            return
        if (batch := next(self._batches, None)) is None:
            self._batches, self.is_urgent = self._store.scan(keys.LETTER), False
            self._rests_until = time.monotonic() + REST_S
        elif doubtful := self._mismatches(generation, batch, with_states=self.is_urgent):
            self._doubtful.append((log.append_mark(self._store), list(doubtful)))

    def _mismatches(self, generation: Generation, piece_ids: list[str], with_states: bool) -> dict[str, bool]:
        """The stored letters that the index lacks or has in another state, and whether it has each."""
        indexed = {
            piece_id: bool(segment.states[row])
            for segment in generation.segments.values()
            for piece_id, row in segment.rows_of(piece_ids).items()
        }
        worth_reading = [each for each in piece_ids if with_states or each not in indexed]
        stored = feeds.are_closed(self._store, [each for each in worth_reading if each not in self._logged_again])
        return {each: each in indexed for each, is_closed in stored.items() if indexed.get(each) != is_closed}

    def _mend(self, generation: Generation, piece_ids: list[str]) -> None:
        for piece_id, is_indexed in self._mismatches(generation, piece_ids, with_states=True).items():
            if is_indexed:
                log.append_change_of_state(self._store, piece_id)
            else:
                logger.warning("a stored letter was missing from the index", extra={"piece_id": piece_id})
                log.append_stored(self._store, piece_id)
                self._logged_again.add(piece_id)
