"""The fine match: compares one stored letter with the query, region by region."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.ink import Ink, Region
from mailprint.retrieval.fingerprint.decision import Evidence, PairedRegion, Spot
from mailprint.retrieval.fingerprint.envelope import is_another_envelope
from mailprint.retrieval.fingerprint.judge import CHANGED
from mailprint.retrieval.fingerprint.overlay import MARGIN, PATCH, Overlay
from mailprint.retrieval.fingerprint.query import Query, within
from mailprint.retrieval.fingerprint.region_check import RegionCheck, Role, box_around
from mailprint.retrieval.fingerprint.votes import Suspect
from mailprint.vision.segment import CELL

_ADDRESS_SEEN = 0.45  # of the likely address; a letter that shows less cannot be told from the rest of its mailing
_LIKE_AN_ADDRESS = 0.55  # of the likeness of the likeliest region
_LEAST_PRINT_SHARE = 30  # below this a region is a picture, which cameras render too differently to contradict
_LEAST_LIKENESS = 8  # below this a region is a scrap of a border or a picture
_AMPLE_TILES = 140  # more than a printed address has
# Over a region that is gone, what was found is the address if it has this much more likeness, or times the ink.
_CLEAR_LEAD, _OUTWEIGHING = 60, 2.5
_PLAINLY_AN_ADDRESS, _THREE_LINES = 190, 13 * MM  # likeness and height
_COMMON_CODES = 2
_LEAST_SEEN = 0.35  # of the likeliest address alone: a picture can pass for the rest
_MOST_SLIP = 20 * MM / COARSE  # of one region against another: an insert slides, and a belt stretches
_GONE = 0.2  # share of a region found
_WHOLE = 0.8  # share of a region found
_NEARLY_THE_SAME = 0.45  # share of a region found


class Comparison:
    """Stops at the first region that rules the letter out."""

    def __init__(self, ink: Ink, suspect: Suspect, query: Query, leading: bool) -> None:
        """The address of a `leading` suspect is sought even where no code points to it."""
        self.ink, self.suspect, self._query = ink, suspect, query
        self.checks: list[RegionCheck] = []
        self._pairs = suspect.pairs[:, :4].take((-suspect.pairs[:, 4]).argsort(), axis=0)
        if suspect.flipped:
            self._pairs[:, :2] = np.array(ink.size) / COARSE - 1 - self._pairs[:, :2]
        regions = ink.by_address_likeness()
        self.address_likeness = regions[0].address_likeness
        self._bearable = (1 - _ADDRESS_SEEN) * sum(map(_claim, regions))
        self._waiting = [
            region
            for region in regions
            if self._is_address(region)
            or (region.print_share >= _LEAST_PRINT_SHARE and region.address_likeness >= _LEAST_LIKENESS)
        ]
        pointed_at = leading or any(len(self._seeds(region)) for region in regions if self._is_address(region))
        while pointed_at and self._waiting and not self._ruled_out:
            if self._is_known_print(self._waiting[0]):
                self._waiting.pop(0)
                continue
            self._check_next(seeking=leading or bool(self.checks) or not len(self._seeds(regions[0])))

    def every_check(self) -> Iterator[RegionCheck]:
        """Goes on to the remaining regions of a letter that was ruled out, as far as the caller reads."""
        yield from self.checks
        while self._waiting:
            self._check_next(seeking=True)
            yield self.checks[-1]

    def _is_known_print(self, region: Region) -> bool:
        """Whether a region is a mailing's envelope and need not be read, as the address and the envelope both fit."""
        if self._is_address(region) or not any(not check.is_address and check.vouches for check in self.checks):
            return False
        address, (x, y, width, height) = self.checks[0], self._lying(region)
        place = x + address.place[0] - address.box[0], y + address.place[1] - address.box[1], width, height
        if address.found < _WHOLE or within(self._query.common, place).sum() < _COMMON_CODES:
            return False
        # If the likeliest address is common too, it is the wrong guess, and this region may be the one that tells.
        return not self._query.is_common(address.place)

    def _is_address(self, region: Region) -> bool:
        return region.address_likeness >= _LIKE_AN_ADDRESS * self.address_likeness

    def _lying(self, region: Region) -> Box:
        return _turned(region.box, self.ink.size) if self.suspect.flipped else region.box

    def _seeds(self, region: Region) -> Floats:
        return self._pairs[within(self._pairs, self._lying(region))][:12]

    def _check_next(self, seeking: bool) -> None:
        region, flipped, pairs = self._waiting[0], self.suspect.flipped, self._pairs
        box, seeds = self._lying(region), self._seeds(region)
        corner, size = np.array(box, np.float32).reshape(2, 2) / COARSE
        if not len(seeds):
            middle = corner + size / 2  # if both faces are whole, it lies at the same share of each
            seeds = np.array([[*middle, *(middle * self._query.face.size / self.ink.size)]], np.float32)
        origin = corner - MARGIN
        seeds[:, :2] -= origin
        darkness = cv2.flip(region.darkness, -1) if flipped else region.darkness
        overlay = Overlay.of(darkness, self._query, seeds, pairs[0, 2:] - pairs[0, :2] + origin, seeking)
        role: Role = "maybe address" if self._is_address(region) else "other"
        if not self.checks and overlay.alignment.tiles < _AMPLE_TILES:
            role = "address"
        self.checks.append(check := RegionCheck(self._waiting.pop(0), box, overlay, role, self._address_tiles))
        if len(self.checks) == 1 and check.state == "fits":
            self._drop_far_pairs(check)

    def _drop_far_pairs(self, check: RegionCheck) -> None:
        """Sender and addressee may share a town, and then a code may point at the other copy."""
        shift = np.subtract(check.place[:2], check.box[:2]) / COARSE
        near = np.abs(self._pairs[:, 2:] - self._pairs[:, :2] - shift).max(axis=1) <= _MOST_SLIP
        if near.any():
            self._pairs = self._pairs[near]

    @property
    def _address_tiles(self) -> int:
        return sum(check.overlay.alignment.sure_tiles for check in self.checks if check.is_address)

    @property
    def _ruled_out(self) -> bool:
        unseen = sum(_claim(check.region) * (1 - _seen(check)) for check in self.checks)
        likeliest = _seen(self.checks[0]) if self.checks else 1
        too_little = likeliest < _LEAST_SEEN or (unseen > self._bearable and likeliest < _WHOLE)
        return too_little or any(check.state == "changed" for check in self.checks)

    @property
    def fits(self) -> bool:
        return not (self._waiting or self._ruled_out or self._may_lack_its_address or self._is_another_envelope)

    @property
    def has_three_lines(self) -> bool:
        """Whether what was taken for the address is taller than a slogan."""
        return any(check.is_address and check.found and check.box[3] >= _THREE_LINES for check in self.checks)

    @property
    def _may_lack_its_address(self) -> bool:
        """A slogan or a sender's address can outrank the address, and must not stand in for it when that is covered."""
        return self.lost_a_likely_address and not (
            self.address_likeness >= _PLAINLY_AN_ADDRESS and self.has_three_lines
        )

    @cached_property
    def lost_a_likely_address(self) -> bool:
        return any(
            check.is_address
            and check.found < _GONE
            and check.region.address_likeness > self.address_likeness - _CLEAR_LEAD
            and check.overlay.alignment.tiles > self._address_tiles / _OUTWEIGHING
            and not check.overprinted
            for check in self.checks
        )

    @cached_property
    def _is_another_envelope(self) -> bool:
        return is_another_envelope(self.checks, self._query, self.found_cells, self.checks[0].found >= _WHOLE)

    @property
    def excess(self) -> float:
        """How far the worst spot is beyond its limit, in log-odds."""
        return max((check.excess for check in self.checks), default=0)

    @property
    def similarity(self) -> float:
        """From 0 to 1: how much of the likeliest address was found, and how well."""
        return self.checks[0].overlay.alignment.quality if self.checks else 0

    @property
    def partly_covered(self) -> bool:
        """Something that might tell this letter from another cannot be seen."""
        return any(check.is_address and (check.found < _WHOLE or len(check.covered)) for check in self.checks)

    def found_cells(self, addresses_only: bool = False) -> Pixels:
        """1 for each cell of the query where this letter's ink was found."""
        cells = np.zeros_like(self._query.face.inked)
        for check in self.checks:
            if check.state == "fits" and (check.is_address or not addresses_only):
                check.overlay.alignment.paint(cells, CELL // COARSE)
        return cells

    def differences(self) -> Floats:
        """The places in the query where a letter that is otherwise the same has other print."""
        places = [check.changes for check in self.checks if check.excess > 0 and check.found >= _NEARLY_THE_SAME]
        return np.concatenate([np.empty((0, 2), np.float32), *places])

    def doubt(self, places: Floats) -> None:
        for check in self.checks:
            check.doubt(places)

    def evidence(self) -> Evidence:
        regions, spots = [], []
        for check in self.checks:
            overlay, (x, y) = check.overlay, check.box[:2]
            regions.append(
                PairedRegion(check.region.box, check.place, check.state, round(overlay.alignment.quality, 3))
            )
            if check.excess <= 0:
                continue
            changed = check.excesses > 0
            points = check.points[changed]
            columns = np.c_[points - MARGIN, overlay.to_query(points), check.odds[changed, CHANGED]]
            for across, down, query_x, query_y, odds in columns.tolist():
                box = box_around(across + x / COARSE, down + y / COARSE, PATCH, PATCH)
                stored = _turned(box, self.ink.size) if self.suspect.flipped else box
                spots.append(Spot(stored, box_around(query_x, query_y, PATCH, PATCH), round(odds, 1)))
        return Evidence(self.suspect.flipped, tuple(regions), tuple(spots))


def _claim(region: Region) -> float:
    """The weight of a region as the possible address."""
    return (region.address_likeness + 1) ** 2


def _seen(check: RegionCheck) -> float:
    """A region that joins an address to much else may lose most of itself and still show an address's worth."""
    alignment = check.overlay.alignment
    return min(max(alignment.sure_share, alignment.sure_tiles / _AMPLE_TILES), 1) if check.found else 0


def _turned(box: Box, size: tuple[int, int]) -> Box:
    x, y, width, height = box
    return size[0] - x - width, size[1] - y - height, width, height
