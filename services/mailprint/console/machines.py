"""Keeps the machines' standings in Redis, so that every console and `mailprint status` come to the same verdict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from pydantic import BaseModel

from mailprint.console.standing import Standing
from mailprint.runtime.clock import now_ms
from mailprint.store import activity, standings
from mailprint.store.activity import BUCKET_MS, Bucket
from mailprint.store.connection import Store

SETTLED_AFTER_MS = 60_000
"""Until then a worker may add to a bucket, if its clock is a little behind."""
LISTED_FOR_MS = 7 * 86_400_000
"""After a machine's last message, unless it has a warning."""


class Standings(BaseModel):
    counted_until: int = 0
    machines: dict[str, Standing] = {}

    def add(self, buckets: Iterable[Bucket]) -> None:
        """Passes over those that it has counted."""
        for bucket in buckets:
            if bucket.counts and bucket.start_ms >= self.counted_until:
                self.counted_until = bucket.start_ms + BUCKET_MS
                by_machine = defaultdict[str, Counter[str]](Counter)
                for (machine, kind), count in bucket.counts.items():
                    by_machine[machine][kind] = count
                for machine, counts in by_machine.items():
                    standing = self.machines.setdefault(machine, Standing())
                    if bucket.start_ms >= standing.accepted_until:
                        standing.add(bucket.start_ms, counts)

    def drop_silent(self, now: int) -> None:
        heard_since = now - LISTED_FOR_MS
        self.machines = {
            name: each for name, each in self.machines.items() if each.warnings or each.last_heard_at >= heard_since
        }


class HourOfCounts:
    """Reads a bucket from Redis only until it has settled."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._buckets: dict[int, Bucket] = {}
        self._read_at = 0

    def read(self) -> list[Bucket]:
        now = now_ms()
        unsettled_ms = max(now - self._read_at, 0) + SETTLED_AFTER_MS + BUCKET_MS
        fresh = {bucket.start_ms: bucket for bucket in activity.counts(self._store, unsettled_ms / 1000)}
        kept = {start: each for start, each in self._buckets.items() if now - activity.HISTORY_MS <= start <= now}
        self._buckets, self._read_at = dict(sorted((kept | fresh).items())), now
        return list(self._buckets.values())


def _parse(saved: bytes) -> Standings:
    return Standings.model_validate_json(saved or b"{}")


def current_standings(store: Store, buckets: Sequence[Bucket], now: int) -> dict[str, Standing]:
    """With all of the buckets counted. Those that have settled are saved, unless another process does that first."""
    saved = standings.read(store)
    found = _parse(saved)
    counted_before = found.counted_until
    found.add(bucket for bucket in buckets if bucket.start_ms + BUCKET_MS <= now - SETTLED_AFTER_MS)
    found.drop_silent(now)
    if found.counted_until > counted_before:
        standings.replace(store, saved, found.model_dump_json().encode())
    found.add(buckets)
    return found.machines


def accept_machine(store: Store, name: str) -> bool:
    """Ends its warnings, and takes its present share as its usual one. False if it has no warning."""
    while True:
        saved = standings.read(store)
        found, latest = _parse(saved), _parse(saved)
        latest.add(HourOfCounts(store).read())
        if not (standing := latest.machines.get(name)) or not standing.warnings:
            return False
        standing.accept()
        standing.accepted_until, found.machines[name] = latest.counted_until, standing
        if standings.replace(store, saved, found.model_dump_json().encode()):
            return True
