"""Rates and identified shares, from the counts that the services keep."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from mailprint.console.standing import DECISIONS, REFUSALS, Standing, Trouble
from mailprint.store.activity import BUCKET_MS, Bucket

RECENT_MS = 300_000
LIVE_MS = 30_000


@dataclass(frozen=True)
class Flow:
    """Rates are those of the last half minute; counts and `identified`, of the last five minutes."""

    stored_per_s: float
    lookups_per_s: float
    decisions: int
    lookups: int
    """The decisions and the refused lookups."""
    rejected: int
    identified: float | None
    """The share of `lookups`."""
    identified_before: float | None
    """A machine's usual share, if it has made enough lookups to tell."""
    last_heard_at: int | None
    warnings: list[Trouble]


@dataclass(frozen=True)
class Moment:
    start_ms: int
    per_s: dict[str, float]
    """By the event's routing key."""


@dataclass(frozen=True)
class Traffic:
    total: Flow
    machines: dict[str, Flow]
    """Those of the last week, and all that have a warning. Senders that give no name are under the empty one."""
    worst_first: list[str]
    timeline: list[Moment]
    """The last five minutes."""
    sustained_stored_per_s: float
    """Since the first letter of the last hour, and over at least five minutes."""


def _flow(entries: Iterable[tuple[int, str, int]], live_s: float, standing: Standing) -> Flow:
    """Each entry is the age of a bucket's start, a routing key and a count."""
    live, recent = Counter[str](), Counter[str]()
    for age_ms, kind, count in entries:
        recent[kind] += count
        if age_ms < LIVE_MS:
            live[kind] += count
    decisions = sum(recent[kind] for kind in DECISIONS)
    lookups = decisions + recent["lookup.rejected"]
    return Flow(
        stored_per_s=live["piece.stored"] / live_s,
        lookups_per_s=sum(count for kind, count in live.items() if kind.startswith("lookup.")) / live_s,
        decisions=decisions,
        lookups=lookups,
        rejected=sum(recent[kind] for kind in REFUSALS),
        identified=recent["lookup.match"] / lookups if lookups else None,
        identified_before=standing.usually_identified,
        last_heard_at=standing.last_heard_at or None,
        warnings=list(standing.warnings),
    )


def _merit(flow: Flow) -> tuple[bool, float, int]:
    return not flow.warnings, 1 if flow.identified is None else flow.identified, -flow.rejected


def _sustained_stored_per_s(buckets: Sequence[Bucket], now_ms: int) -> float:
    stored = [
        (now_ms - bucket.start_ms, count)
        for bucket in buckets
        for (_, kind), count in bucket.counts.items()
        if kind == "piece.stored"
    ]
    return sum(count for _, count in stored) / max([RECENT_MS, *(age_ms for age_ms, _ in stored)]) * 1000


def summarise(buckets: Sequence[Bucket], standings: Mapping[str, Standing], now_ms: int) -> Traffic:
    by_machine: dict[str, list[tuple[int, str, int]]] = defaultdict(list)
    timeline = []
    for bucket in buckets:
        if (age_ms := now_ms - bucket.start_ms) < RECENT_MS:
            per_s = defaultdict[str, float](float)
            for (machine, kind), count in bucket.counts.items():
                by_machine[machine].append((age_ms, kind, count))
                per_s[kind] += count * 1000 / BUCKET_MS
            timeline.append(Moment(bucket.start_ms, dict(per_s)))
    live_s = (LIVE_MS - BUCKET_MS + now_ms % BUCKET_MS) / 1000  # the last bucket is still filling
    machines = {name: _flow(by_machine[name], live_s, standings[name]) for name in sorted(standings)}
    return Traffic(
        total=_flow((entry for entries in by_machine.values() for entry in entries), live_s, Standing()),
        machines=machines,
        worst_first=sorted(machines, key=lambda name: _merit(machines[name])),
        timeline=timeline,
        sustained_stored_per_s=_sustained_stored_per_s(buckets, now_ms),
    )
