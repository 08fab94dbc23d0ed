"""What a fingerprint lookup decides, and the evidence for it."""

from dataclasses import dataclass
from typing import Literal

from mailprint.record.arrays import Box

RegionState = Literal["fits", "changed", "unseen"]


@dataclass(frozen=True)
class PairedRegion:
    """A stored region and the place where the query shows it, or should have."""

    stored: Box
    query: Box
    state: RegionState
    similarity: float


@dataclass(frozen=True)
class Spot:
    """A glyph-sized place where the two inks differ."""

    stored: Box
    query: Box
    change: float
    """The log-odds that the print itself differs, rather than the camera or a later mark."""


@dataclass(frozen=True)
class Evidence:
    """One comparison of the query with a stored letter. Each box is on its own face, as that face lies."""

    flipped: bool
    """One face is upside down beside the other."""
    regions: tuple[PairedRegion, ...]
    spots: tuple[Spot, ...]


@dataclass(frozen=True)
class Candidate:
    piece_id: str
    score: float
    fits: bool = False
    evidence: Evidence | None = None
    """Absent where the votes alone ruled the letter out."""


@dataclass(frozen=True)
class Decision:
    status: Literal["match", "ambiguous", "no_match"]
    candidates: tuple[Candidate, ...]
    """Best first. Those that fit come first and are all listed, up to 100; a match is the first."""
    confidence: float | None = None
    reason: Literal["too_little_ink", "unknown"] | None = None
