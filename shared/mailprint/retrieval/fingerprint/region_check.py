"""Holds one stored region against the query, and says whether its print has changed."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.ink import Region
from mailprint.retrieval.fingerprint.decision import RegionState
from mailprint.retrieval.fingerprint.judge import CHANGED, COVERED, judge
from mailprint.retrieval.fingerprint.overlay import MARGIN, Overlay

# Log-odds of changed print from which a spot rules a letter out, by where the spot is.
WHERE_RIVALS_DIFFER = 0.0
IN_ADDRESS = 2.0
ELSEWHERE = 5.0

_FOUND = 0.3  # share of a region's ink that must be found before its spots mean anything
_FIRST_SPOTS = 4
_MOST_SPOTS = 120
_LABEL_REACH = 6 * MM / COARSE
_DOUBT_REACH = 1.5 * MM / COARSE
_UNCHANGED = -20.0


class RegionCheck:
    """Points are in coarse pixels of the overlay; places are in coarse pixels of the query."""

    def __init__(self, region: Region, box: Box, overlay: Overlay, is_address: bool) -> None:
        self.region, self.box, self.overlay, self.is_address = region, box, overlay, is_address
        self.found = overlay.alignment.found_share
        self.points: Pixels = np.empty((0, 2), np.int64)
        self.odds: Floats = np.empty((0, 3), np.float32)
        self.excesses: Floats = np.empty(0, np.float32)
        """How far each spot's log-odds are beyond its limit."""
        self.excess = _UNCHANGED
        if self.found >= _FOUND:
            self._judge_worst(overlay.spots()[:_MOST_SPOTS])

    def _judge_worst(self, spots: Pixels) -> None:
        # The more spots a rough image has, the likelier that one of them looks changed by chance.
        limit = IN_ADDRESS + math.log(max(len(spots) / _FIRST_SPOTS, 1)) if self.is_address else ELSEWHERE
        self._judge(spots[:_FIRST_SPOTS], limit)
        if self.is_address and self.excess <= 0:  # most wrong letters have failed by now
            self._judge(spots[_FIRST_SPOTS:], limit)
        elif not self.is_address and self.excess > 0:  # away from the address, a label's own print is excused
            self._judge(spots[_FIRST_SPOTS:], limit)
            self.excesses[_near(self.points, self.covered, _LABEL_REACH)] = -limit
            self.excess = float(self.excesses.max())

    def doubt(self, places: Floats) -> None:
        """Holds the print to a stricter limit at the places where look-alikes differ from the query."""
        if self.found >= _FOUND and len(points := self.overlay.from_query(places)):
            doubted = _near(self.points, points, _DOUBT_REACH)
            self.excesses[doubted] = self.odds[doubted, CHANGED] - WHERE_RIVALS_DIFFER
            self.excess = float(self.excesses.max(initial=_UNCHANGED))
            self._judge(np.unique(points // 3, axis=0) * 3 + 1, WHERE_RIVALS_DIFFER)

    def _judge(self, points: Pixels, limit: float) -> None:
        if len(points):
            odds = judge(self.overlay.patches(points))
            self.points, self.odds = np.concatenate([self.points, points]), np.concatenate([self.odds, odds])
            self.excesses = np.concatenate([self.excesses, odds[:, CHANGED] - limit])
            self.excess = float(self.excesses.max())

    @cached_property
    def place(self) -> Box:
        """Where the region lies in the query, or should have."""
        width, height = self.box[2:]
        middle = np.array([[width // (2 * COARSE) + MARGIN[0], height // (2 * COARSE) + MARGIN[1]]])
        return box_around(*self.overlay.to_query(middle)[0], width, height)

    @property
    def covered(self) -> Pixels:
        return self.points[self.odds[:, COVERED] > 0]

    @property
    def replaced(self) -> bool:
        """The region was not found, and something else is printed in its place."""
        return self.found < _FOUND and self.overlay.shows_other_ink

    @property
    def state(self) -> RegionState:
        if self.found >= _FOUND:
            return "changed" if self.excess > 0 else "fits"
        return "changed" if self.is_address and self.replaced else "unseen"


def _near(points: Pixels, others: Pixels, reach: float) -> NDArray[np.bool_]:
    return np.asarray((np.abs(points[:, None] - others).max(axis=2) <= reach).any(axis=1))


def box_around(coarse_x: float, coarse_y: float, width: int, height: int) -> Box:
    return round(COARSE * float(coarse_x) - width / 2), round(COARSE * float(coarse_y) - height / 2), width, height
