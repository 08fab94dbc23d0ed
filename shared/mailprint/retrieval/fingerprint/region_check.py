"""Holds one stored region against the query, and says whether its print has changed."""

import math
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.ink import Region
from mailprint.retrieval.fingerprint.decision import RegionState
from mailprint.retrieval.fingerprint.judge import CHANGED, COVERED, SAME, judge, judge_again
from mailprint.retrieval.fingerprint.overlay import MARGIN, Overlay

# Log-odds of changed print from which a spot rules a letter out, by where the spot is.
WHERE_RIVALS_DIFFER = -1.5
IN_ADDRESS = 2.0
ELSEWHERE = 6.0

_BESIDE_A_LABEL = 3.0  # added to the limit
_FOUND = 0.3  # share of a region's ink that must be found before its spots mean anything
_SURE = 0.8  # share of a region's ink
_ADDRESS_TILES = 80
_CHANCE_LIKENESS = 0.4  # any two addresses in one font are this similar
_DENSE_TILES, _BY_CHANCE = 140, 0.65  # any page of writing aligns loosely with any other, but few tiles fit well
_FIRST_SPOTS = 4
_MOST_SPOTS = 120
_BATCHES = (0, _FIRST_SPOTS, 12, 24, 50, _MOST_SPOTS)
_REWRITTEN = 0.2  # doubtful spots for each inked tile
_LABEL_REACH = 6 * MM / COARSE
_DOUBT_REACH = np.array([5, 2]) * MM / COARSE  # the other digits of the same number
_SAME_SPOT = 4
_CLOSE_CALL = 2.5
_UNCHANGED = -20.0

Role = Literal["address", "maybe address", "other"]


class RegionCheck:
    """Points are in coarse pixels of the overlay; places are in coarse pixels of the query."""

    def __init__(self, region: Region, box: Box, overlay: Overlay, role: Role, earlier_tiles: int) -> None:
        """`earlier_tiles` is the ink of the letter's likelier addresses."""
        self.region, self.box, self.overlay, self.role = region, box, overlay, role
        self._earlier_tiles = earlier_tiles
        self.found = 0.0 if _aligned_by_chance(overlay, role) else overlay.alignment.found_share
        self.points: Pixels = np.empty((0, 2), np.int64)
        self.odds: Floats = np.empty((0, 3), np.float32)
        self.excesses: Floats = np.empty(0, np.float32)
        """How far each spot's log-odds are beyond its limit."""
        self.changes: Floats = np.empty((0, 2), np.float32)
        """The places of the spots that are beyond it."""
        self.excess = _UNCHANGED
        self._judged_again: set[int] = set()
        if self.found >= _FOUND:
            self._judge_worst(overlay.spots(closely=self.is_address)[:_MOST_SPOTS])

    @property
    def is_address(self) -> bool:
        return self.role != "other"

    def _judge_worst(self, spots: Pixels) -> None:
        if self.is_address:
            self._judge_address(spots)
            return
        self._judge(spots[:_FIRST_SPOTS], ELSEWHERE)
        if self.excess > 0:  # away from the address, a label's own print is excused
            self._judge(spots[_FIRST_SPOTS:], ELSEWHERE)
            self._set(np.where(_near(self.points, self.covered, _LABEL_REACH), -ELSEWHERE, self.excesses))

    def _judge_address(self, spots: Pixels) -> None:
        """Judges in batches, since most wrong letters fail on their worst few spots."""
        tiles = self.overlay.alignment.tiles
        too_many = max(_REWRITTEN * tiles, _FIRST_SPOTS + 1)
        if self.role == "maybe address":
            too_many = min(too_many, _MOST_SPOTS // 4)
        for start, stop in pairwise(_BATCHES):
            if start >= len(spots):
                break
            self._judge(spots[start:stop], IN_ADDRESS)
            doubtful = self.odds[:, SAME] < 0
            # The more ink and the more harmless spots there are, the likelier that one looks changed by chance.
            extent = max((self._earlier_tiles + tiles) / _ADDRESS_TILES, 1)
            chances = max((len(spots) - doubtful.sum()) / _FIRST_SPOTS, 1) * extent**2
            excesses = self.odds[:, CHANGED] - IN_ADDRESS - math.log(chances)
            if self.role == "maybe address" and excesses.max() > 0:
                excesses -= _BESIDE_A_LABEL * _near(self.points, self.covered, _LABEL_REACH)
            self._set(excesses)
            if doubtful.sum() >= too_many:
                rewritten = doubtful & self.overlay.both_inked_at(self.points)
                if self.role == "maybe address":  # a label may lie on this, but not on the address itself
                    rewritten &= self.odds[:, CHANGED] > self.odds[:, COVERED]
                if rewritten.sum() >= too_many:
                    self._set(np.where(rewritten, np.maximum(self.excesses, 1), self.excesses))
            if self.excess > 0:
                break

    def _set(self, excesses: Floats) -> None:
        self.excesses, self.excess = excesses, float(excesses.max(initial=_UNCHANGED))
        self.changes = self.overlay.to_query(self.points[excesses > 0]) if self.excess > 0 else self.changes[:0]

    def doubt(self, places: Floats) -> None:
        """Holds the print to a stricter limit at the places where look-alikes differ from the query."""
        if self.found >= _FOUND and len(points := self.overlay.from_query(places)):
            unjudged = points[~_near(points, self.points, _SAME_SPOT)]
            self._judge(np.unique(unjudged // _SAME_SPOT, axis=0) * _SAME_SPOT + _SAME_SPOT // 2, WHERE_RIVALS_DIFFER)
            doubted = _near(self.points, points, _DOUBT_REACH)
            close = np.flatnonzero(doubted & (np.abs(self.odds[:, CHANGED] - WHERE_RIVALS_DIFFER) < _CLOSE_CALL))
            if fresh := [index for index in close.tolist() if index not in self._judged_again]:
                self._judged_again.update(fresh)
                self.odds[fresh] = (self.odds[fresh] + 3 * judge_again(self.overlay.patches(self.points[fresh]))) / 4
            self._set(np.where(doubted, self.odds[:, CHANGED] - WHERE_RIVALS_DIFFER, self.excesses))

    def _judge(self, points: Pixels, limit: float) -> None:
        if len(points):
            odds = judge(self.overlay.patches(points))
            self.points, self.odds = np.concatenate([self.points, points]), np.concatenate([self.odds, odds])
            self._set(np.concatenate([self.excesses, odds[:, CHANGED] - limit]))

    @cached_property
    def place(self) -> Box:
        """Where the region lies in the query, or should have."""
        (width, height), shifts = self.box[2:], self.overlay.alignment.shifts
        x, y = shifts[shifts.shape[0] // 2, shifts.shape[1] // 2].tolist()
        return box_around(x + MARGIN[0] + width / (2 * COARSE), y + MARGIN[1] + height / (2 * COARSE), width, height)

    @property
    def covered(self) -> Pixels:
        return self.points[self.odds[:, COVERED] > 0]

    @cached_property
    def replaced(self) -> bool:
        """The region was not found, and something else is printed in its place."""
        return self.found < _FOUND and self.overlay.shows_other_ink

    @property
    def vouches(self) -> bool:
        """It fits, and not by chance, as any two blocks of small print partly do."""
        sure = self.overlay.alignment.sure_share >= _SURE
        return self.state == "fits" and bool(sure or (self.odds[:, SAME] > 0).all())

    @cached_property
    def reprinted(self) -> bool:
        """It was replaced by a block of print much like it, and not by a postmark or a picture."""
        if not self.replaced or self.overlay.query.likeness_at(self.place) < 0.5 * self.region.address_likeness:
            return False
        return not self.overprinted

    @cached_property
    def overprinted(self) -> bool:
        return self.overlay.lies_under_marks(self.place)

    @property
    def state(self) -> RegionState:
        if self.found >= _FOUND:
            return "changed" if self.excess > 0 else "fits"
        other_address = self.replaced if self.role == "address" else self.is_address and self.reprinted
        return "changed" if other_address else "unseen"


def _aligned_by_chance(overlay: Overlay, role: Role) -> bool:
    alignment = overlay.alignment
    if alignment.tiles >= _DENSE_TILES and alignment.sure_share < _BY_CHANCE * alignment.found_share:
        return True
    return role == "address" and alignment.quality < _CHANCE_LIKENESS and overlay.shows_other_ink


def _near(points: Pixels, others: Pixels, reach: float | Floats) -> NDArray[np.bool_]:
    return np.asarray((np.abs(points[:, None] - others) <= reach).all(axis=2).any(axis=1))


def box_around(coarse_x: float, coarse_y: float, width: int, height: int) -> Box:
    return round(COARSE * float(coarse_x) - width / 2), round(COARSE * float(coarse_y) - height / 2), width, height
