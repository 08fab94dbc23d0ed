"""Everything that is known of one letter. Times are epoch milliseconds."""

from dataclasses import dataclass, field
from typing import Any, Literal

StepKind = Literal[
    "fed", "sighted", "one_of_several", "changed", "delivered", "separated", "corrected", "returned", "overdue"
]


@dataclass(frozen=True)
class Sighting:
    lookup_id: str
    piece_id: str
    machine: str | None
    captured_at: int
    recorded_at: int
    confidence: float | None
    event_id: str
    corrected_by: str | None = None
    """Who assigned the lookup to this letter, if a person did. There is no confidence then."""


@dataclass(frozen=True)
class Step:
    kind: StepKind
    at: int
    piece_id: str
    event_id: str
    machine: str | None
    details: dict[str, Any]
    """The event's other fields."""


@dataclass(frozen=True)
class Journey:
    piece_id: str
    """The id that was asked for."""
    machine: str | None
    captured_at: int
    stored_at: int
    """These three are of the first feed."""
    expires_at: int
    """When it can no longer be matched."""
    regions: int
    category: str | None
    metadata: dict[str, Any]
    revision: int
    closed: bool
    replaced_by: str | None
    """The id of the latest feed, if that is not `piece_id`."""
    sightings: list[Sighting]
    """Those that stand after any corrections, in order of capture."""
    feeds: list[str] = field(default_factory=list)
    """All of the letter's ids, the earliest first."""
    tray: str | None = None
    due: int | None = None
    steps: list[Step] | None = None
    """All that happened, in order. It comes from the history, and is absent while that does not answer."""


def in_order_of_capture(sightings: list[Sighting]) -> list[Sighting]:
    return sorted(sightings, key=lambda each: (each.captured_at, each.recorded_at, each.lookup_id))
