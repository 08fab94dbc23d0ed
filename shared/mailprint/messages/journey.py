"""A letter's first pass and its sightings. Times are epoch milliseconds."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Sighting:
    lookup_id: str
    piece_id: str
    machine: str | None
    captured_at: int
    recorded_at: int
    confidence: float | None
    event_id: str


@dataclass(frozen=True)
class Journey:
    piece_id: str
    machine: str | None
    captured_at: int
    stored_at: int
    expires_at: int
    regions: int
    category: str | None
    metadata: dict[str, Any]
    revision: int
    closed: bool
    replaced_by: str | None
    sightings: list[Sighting]
    """In order of capture."""
