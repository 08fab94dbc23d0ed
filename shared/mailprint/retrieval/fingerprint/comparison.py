"""The fine match: compares one stored letter with the query, region by region."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Box, Floats
from mailprint.record.ink import Ink, Region
from mailprint.retrieval.fingerprint.decision import Evidence, PairedRegion, RegionState, Spot
from mailprint.retrieval.fingerprint.judge import CHANGED, COVERED, judge
from mailprint.retrieval.fingerprint.overlay import MARGIN, PATCH, Overlay, Query
from mailprint.retrieval.fingerprint.votes import Suspect

# Log-odds of changed print from which a spot rules a letter out, by where the spot is.
IN_ADDRESS = 2.0
WHERE_RIVALS_DIFFER = -1.0
ELSEWHERE = 6.0

_FOUND = 0.3  # share of a region's ink that must be found before its spots mean anything
_ADDRESS_SEEN = 0.45
_LIKE_AN_ADDRESS = 0.45  # of the likeness of the likeliest region
_LEAST_PRINT_SHARE = 30  # below this a region is a picture, which cameras render too differently to contradict
_FIRST_SPOTS = 4
_MOST_SPOTS = 300
_LABEL_REACH = 6 * MM / COARSE
_DOUBT_REACH = 2 * MM / COARSE


class RegionCheck:
    """One stored region against the query. Points are in coarse pixels of the overlay unless named otherwise."""

    def __init__(self, region: Region, box: Box, overlay: Overlay, limit: float) -> None:
        self.region, self.box, self.overlay, self.limit = region, box, overlay, limit
        self.found = overlay.alignment.found_share
        self.points = np.empty((0, 2), np.int64)
        self.odds = np.empty((0, 3), np.float32)
        self.limits = np.empty(0)
        self._waiting = overlay.spots() if self.found >= _FOUND else self.points

    def judge_worst(self) -> None:
        """Most wrong letters fail on their worst few spots, so the rest wait until those pass."""
        for count in (_FIRST_SPOTS, _MOST_SPOTS):
            if len(self._waiting) and (self.excess <= 0 or self.limit > IN_ADDRESS):
                self._judge(self._waiting[:count], self.limit)
                self._waiting = self._waiting[count:]

    def doubt(self, places: Floats) -> None:
        """Holds the print to a stricter limit at these points of the query, where look-alikes differ from it."""
        if self.found < _FOUND:
            return
        points = self.overlay.from_query(places)
        if len(points):
            self.limits[_near(self.points, points, _DOUBT_REACH)] = WHERE_RIVALS_DIFFER
            self._judge(points[~_near(points, self.points[self.limits == WHERE_RIVALS_DIFFER], 2)], WHERE_RIVALS_DIFFER)

    def _judge(self, points: Floats, limit: float) -> None:
        if len(points):
            self.points = np.concatenate([self.points, points])
            self.odds = np.concatenate([self.odds, judge(self.overlay.patches(points))])
            self.limits = np.concatenate([self.limits, np.full(len(points), limit)])

    @property
    def covered(self) -> Floats:
        return self.points[self.odds[:, COVERED] > 0]

    @property
    def excesses(self) -> Floats:
        """How far each spot is beyond its limit. Away from the address, a label's own print is excused."""
        excess = self.odds[:, CHANGED] - self.limits
        if excess.max(initial=0) > 0:
            excess[(self.limits == ELSEWHERE) & _near(self.points, self.covered, _LABEL_REACH)] = -ELSEWHERE
        return excess

    @property
    def excess(self) -> float:
        return float(self.excesses.max(initial=-20))

    @property
    def state(self) -> RegionState:
        if self.found >= _FOUND:
            return "changed" if self.excess > 0 else "fits"
        return "changed" if self.limit == IN_ADDRESS and self.overlay.shows_other_ink else "unseen"


def _near(points: Floats, others: Floats, reach: float) -> Floats:
    return (np.abs(points[:, None] - others).max(axis=2) <= reach).any(axis=1)


@dataclass
class Comparison:
    """Stops at the first region that rules the letter out."""

    ink: Ink
    suspect: Suspect
    checks: list[RegionCheck]

    @classmethod
    def of(cls, ink: Ink, suspect: Suspect, query: Query, leading: bool) -> "Comparison":
        """The address of a `leading` suspect is sought even where no code points to it."""
        comparison = cls(ink, suspect, [])
        pairs = suspect.pairs[np.argsort(-suspect.pairs[:, 4])]
        if suspect.flipped:
            pairs[:, :2] = np.array(ink.size) / COARSE - 1 - pairs[:, :2]
        shift = pairs[0, 2:4] - pairs[0, :2]
        regions = ink.by_address_likeness()
        for region in regions:
            is_address = region.address_likeness >= _LIKE_AN_ADDRESS * regions[0].address_likeness
            if not is_address and region.print_share < _LEAST_PRINT_SHARE:
                continue
            box = _turned(region.box, ink.size) if suspect.flipped else region.box
            corner = np.array(box[:2], np.float32) / COARSE
            inside = ((pairs[:, :2] >= corner) & (pairs[:, :2] < corner + np.array(box[2:]) / COARSE)).all(axis=1)
            seek = leading or bool(comparison.checks)
            if not seek and not inside.any():
                break
            seeds = np.ascontiguousarray(pairs[inside][:12, :4])
            seeds[:, :2] -= corner - MARGIN
            darkness = cv2.flip(region.darkness, -1) if suspect.flipped else region.darkness
            overlay = Overlay.of(darkness, query, seeds, shift + corner - MARGIN, seek)
            check = RegionCheck(region, box, overlay, IN_ADDRESS if is_address else ELSEWHERE)
            check.judge_worst()
            comparison.checks.append(check)
            if check.state == "changed" or comparison._address_seen(hoping=True) < _ADDRESS_SEEN:
                break
        return comparison

    def _address_seen(self, hoping: bool = False) -> float:
        """The share of the likely address that was found; if `hoping`, that may still be found."""
        total = sum(map(_claim, self.ink.regions))
        found = sum(_claim(check.region) * check.found for check in self.checks)
        unchecked = total - sum(_claim(check.region) for check in self.checks)
        return (found + hoping * unchecked) / total

    @property
    def fits(self) -> bool:
        return all(check.state != "changed" for check in self.checks) and self._address_seen() >= _ADDRESS_SEEN

    @property
    def excess(self) -> float:
        """How far the worst spot is beyond its limit, in log-odds."""
        return max((check.excess for check in self.checks), default=0)

    @cached_property
    def similarity(self) -> float:
        """From 0 to 1: how much of the address was found, and how well."""
        return self.checks[0].overlay.alignment.quality if self.checks else 0

    @property
    def partly_covered(self) -> bool:
        """Something that might tell this letter from another cannot be seen."""
        return any(
            check.limit == IN_ADDRESS and (check.found < _FOUND or len(check.covered) > 0) for check in self.checks
        )

    def differences(self) -> Floats:
        """The points of the query where a letter that is otherwise the same has other print."""
        places = [
            check.overlay.to_query(check.points[check.excesses > 0]) for check in self.checks if check.found >= 0.5
        ]
        return np.concatenate([np.empty((0, 2), np.float32), *places])

    def doubt(self, places: Floats) -> None:
        for check in self.checks:
            check.doubt(places)

    def evidence(self) -> Evidence:
        regions, spots = [], []
        for check in self.checks:
            overlay, (width, height) = check.overlay, check.box[2:]
            middle = np.array([[width, height]]) // (2 * COARSE) + MARGIN
            query_box = _around(overlay.to_query(middle)[0], width, height)
            regions.append(PairedRegion(check.region.box, query_box, check.state, round(overlay.alignment.quality, 3)))
            changed = check.excesses > 0
            for point, odds in zip(check.points[changed], check.odds[changed, CHANGED], strict=True):
                box = _around(point - MARGIN + np.array(check.box[:2]) / COARSE, PATCH, PATCH)
                stored_box = _turned(box, self.ink.size) if self.suspect.flipped else box
                spots.append(
                    Spot(stored_box, _around(overlay.to_query(point[None])[0], PATCH, PATCH), round(float(odds), 1))
                )
        return Evidence(self.suspect.flipped, tuple(regions), tuple(spots))


def _claim(region: Region) -> float:
    return (region.address_likeness + 1) ** 2


def _turned(box: Box, size: tuple[int, int]) -> Box:
    x, y, width, height = box
    return size[0] - x - width, size[1] - y - height, width, height


def _around(coarse_point: Floats, width: int, height: int) -> Box:
    return round(COARSE * coarse_point[0] - width / 2), round(COARSE * coarse_point[1] - height / 2), width, height
