"""Rates and identified shares, from the counts that the services keep."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from mailprint.store.activity import BUCKET_MS, Bucket

WINDOW_S = 3600
RECENT_MS = 300_000
LIVE_MS = 30_000
LEAST_DECISIONS = 100
DECISIONS = ("lookup.match", "lookup.ambiguous", "lookup.no_match")


@dataclass(frozen=True)
class Flow:
    """Rates are those of the last half minute; counts and `identified`, of the last five minutes."""

    stored_per_s: float
    lookups_per_s: float
    decisions: int
    rejected: int
    identified: float | None
    identified_before: float | None
    """In the rest of the last hour, if there were enough lookups to tell."""

    @property
    def is_falling(self) -> bool:
        if self.decisions < LEAST_DECISIONS or self.identified is None or not self.identified_before:
            return False
        # A tenth down, and by more than three times what chance would give.
        chance = (self.identified_before * (1 - self.identified_before) / self.decisions) ** 0.5
        return self.identified < self.identified_before - max(0.1 * self.identified_before, 3 * chance)


@dataclass(frozen=True)
class Moment:
    start_ms: int
    per_s: dict[str, float]
    """By the event's routing key."""


@dataclass(frozen=True)
class Traffic:
    total: Flow
    machines: dict[str, Flow]
    timeline: list[Moment]
    """The last five minutes."""
    sustained_stored_per_s: float
    """Since the first letter of the last hour, and over at least five minutes."""


def _decisions(counts: Counter[str]) -> int:
    return sum(counts[kind] for kind in DECISIONS)


def _flow(entries: Iterable[tuple[int, str, int]], live_s: float) -> Flow:
    """Each entry is the age of a bucket's start, a routing key and a count."""
    live, recent, before = Counter[str](), Counter[str](), Counter[str]()
    for age_ms, kind, count in entries:
        (recent if age_ms < RECENT_MS else before)[kind] += count
        if age_ms < LIVE_MS:
            live[kind] += count
    return Flow(
        stored_per_s=live["piece.stored"] / live_s,
        lookups_per_s=(_decisions(live) + live["lookup.ranked"]) / live_s,
        decisions=_decisions(recent),
        rejected=recent["piece.rejected"] + recent["lookup.rejected"],
        identified=recent["lookup.match"] / _decisions(recent) if _decisions(recent) else None,
        identified_before=before["lookup.match"] / _decisions(before)
        if _decisions(before) >= LEAST_DECISIONS
        else None,
    )


def summarise(buckets: Sequence[Bucket], now_ms: int) -> Traffic:
    by_machine: dict[str, list[tuple[int, str, int]]] = defaultdict(list)
    timeline = []
    for bucket in buckets:
        age_ms, per_s = now_ms - bucket.start_ms, defaultdict[str, float](float)
        for (machine, kind), count in bucket.counts.items():
            by_machine[machine].append((age_ms, kind, count))
            per_s[kind] += count * 1000 / BUCKET_MS
        if age_ms < RECENT_MS:
            timeline.append(Moment(bucket.start_ms, dict(per_s)))
    everything = [entry for entries in by_machine.values() for entry in entries]
    live_s = (LIVE_MS - BUCKET_MS + now_ms % BUCKET_MS) / 1000  # the last bucket is still filling
    stored = [(age_ms, count) for age_ms, kind, count in everything if kind == "piece.stored"]
    storing_s = max([RECENT_MS, *(age_ms for age_ms, _ in stored)]) / 1000
    return Traffic(
        total=_flow(everything, live_s),
        machines={machine: _flow(by_machine[machine], live_s) for machine in sorted(by_machine)},
        timeline=timeline,
        sustained_stored_per_s=sum(count for _, count in stored) / storing_s,
    )
