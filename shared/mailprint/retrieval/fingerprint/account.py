"""A weighed letter as a person is shown it: where each region lies, and what it weighed."""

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
    weight: float | None = None
    """The logarithm of the chance that nothing is amiss in it or its spots: 0 is no doubt, and -0.7 even odds."""
    votes: float | None = None
    """What its print gave the letter: the rarer, the more."""


@dataclass(frozen=True)
class Spot:
    """A glyph-sized place where the two inks differ."""

    stored: Box
    query: Box
    change: float
    """The log-odds that the print itself differs, rather than the camera or a later mark."""


@dataclass(frozen=True)
class Account:
    """Each box is on its own face, as that face lies. Lookups that release 0.1.0 answered have no weights."""

    flipped: bool
    """One face is upside down beside the other."""
    regions: tuple[PairedRegion, ...]
    """Comparing stops at a region that rules the letter out, so there may be more."""
    spots: tuple[Spot, ...]
    face_weight: float | None = None
    """For the sizes of the faces, the query's print that the letter lacks, and a letter with nothing of its own."""
    log_odds: float | None = None
    """That it is the same letter: all weights add up to the logarithm of that chance."""
