"""Lays a stored region over the query, and finds the glyph-sized spots where the two inks disagree most."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.jit import inlined, kernel
from mailprint.retrieval.fingerprint.align import TILE_HEIGHT, TILE_WIDTH, Alignment, align
from mailprint.retrieval.fingerprint.query import Query, softened

PATCH = 32
"""The side of the pictures that a spot is judged on: 4 mm of ink, and 8 mm of coarse surroundings."""
MARGIN = TILE_WIDTH, TILE_HEIGHT
"""Coarse pixels of blank paper put left of and above a region, where the query may have a digit more."""
_NOTABLE = 26  # the residual, out of 255, from which a spot is always judged
_ALWAYS_JUDGED = 4
_AT_A_LINE_END = 1.4  # a spot's weight where numbers stand: a 6 differs from an 8 by no more than a blur does
_MOST_ASTRAY = 12  # where nothing was found every glyph is a spot, and a few tell what happened there
_NEAR_INK = np.ones((2 * 3 + 1, 2 * 4 + 1), np.uint8)  # in millimetres
_ON_INK = np.ones((3, 3), np.uint8)
_INKED = 16  # the mean darkness of a millimetre
_OTHER_INK = 0.25  # of the stored ink
_STRAY = round(3 * MM)
_TRACE = 24  # darkness
_STILL_MISSING = 0.1  # of the ink that is missing at a wrong place; another address in the same font lacks over 0.2
_APART = 5  # coarse pixels


@dataclass(frozen=True)
class Overlay:
    """Positions are in coarse pixels of the region with its margin, turned as the query lies."""

    query: Query
    fine: Pixels
    stored: Pixels
    alignment: Alignment

    @classmethod
    def of(cls, darkness: Pixels, query: Query, seeds: Floats, expected: Floats, seeking: bool = True) -> "Overlay":
        """The last three are those of `align`, and count the margin in."""
        left, top = (COARSE * side for side in MARGIN)
        right, bottom = left + -darkness.shape[1] % left, top + -darkness.shape[0] % top
        fine = cv2.copyMakeBorder(darkness, top, bottom, left, right, cv2.BORDER_CONSTANT)
        stored = softened(cv2.resize(fine, None, fx=1 / COARSE, fy=1 / COARSE, interpolation=cv2.INTER_AREA))
        return cls(query, fine, stored, align(stored, query.soft, seeds, expected, seeking))

    @cached_property
    def shifts(self) -> Floats:
        return np.asarray(cv2.resize(self.alignment.shifts, self.stored.shape[::-1]), np.float32)

    @cached_property
    def gains(self) -> Floats:
        return np.asarray(cv2.resize(self.alignment.gains, self.stored.shape[::-1]), np.float32)

    @cached_property
    def seen(self) -> Pixels:
        """The query, moved and scaled to look as the stored region would."""
        moved = cv2.remap(self.query.soft, self.shifts, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
        return cv2.convertScaleAbs(moved / self.gains)

    @cached_property
    def _cells(self) -> Pixels:
        return cv2.resize(self.stored, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)

    @property
    def shows_other_ink(self) -> bool:
        """Whether the query has a fair amount of ink where the region was not found, as opposed to a blank or a gap."""
        return self.alignment.other_ink > _OTHER_INK

    def lies_under_marks(self, place: Box) -> bool:
        """Whether all of the region's ink is there, near `place`, though darker marks keep its tiles from aligning."""
        face, (left, top), (x, y, width, height) = self.query.face, np.multiply(MARGIN, COARSE), place
        corners = np.array([[x - _STRAY, y - _STRAY], [x + width + _STRAY, y + height + _STRAY]])
        start, end = (corners // COARSE * COARSE).clip(0, face.size)
        if (end - start < (width, height)).any():
            return False
        inked = cv2.GaussianBlur(face.darkness((*start, *(end - start))), (3, 3), 0) > _TRACE
        strokes = (self.fine[top : top + height, left : left + width] > 127).astype(np.float32)
        missing = cv2.matchTemplate((~inked).astype(np.float32), strokes, cv2.TM_CCORR)
        return bool(missing.min() < _STILL_MISSING * np.median(missing) - 1)

    def both_inked_at(self, points: Pixels) -> NDArray[np.bool_]:
        """Whether the query and the region each have ink to speak of within a millimetre or two of each point."""
        around = cv2.min(cv2.blur(self.seen, (11, 11)), cv2.blur(self.stored, (11, 11)))
        return np.asarray(around[points[:, 1], points[:, 0]] > _NOTABLE // 2)

    def to_query(self, points: Pixels) -> Floats:
        return np.asarray(points + self.shifts[points[:, 1], points[:, 0]], np.float32)

    def from_query(self, places: Floats) -> Pixels:
        """The points of the region under those of `places` that lie on or beside its ink."""
        height, width = self.stored.shape
        points = np.full(places.shape, (width // 2, height // 2))
        for _ in range(2):  # the shift hardly varies, so this settles at once
            exact = places - self.shifts[points[:, 1], points[:, 0]]
            points = exact.round().astype(np.int64).clip(0, (width - 1, height - 1))
        beside_ink = cv2.dilate(self._cells, _NEAR_INK)[points[:, 1] // 4, points[:, 0] // 4] > _INKED
        return np.asarray(points[(np.abs(points - exact) < 1).all(axis=1) & beside_ink])

    def spots(self, closely: bool = True) -> Pixels:
        """The x and y of each spot worth judging, worst first. `closely` adds faint ones and those beside the ink."""
        difference = cv2.GaussianBlur(cv2.subtract(self.seen, self.stored, dtype=cv2.CV_16S), (3, 3), 0)
        residual = cv2.GaussianBlur(cv2.convertScaleAbs(difference), (3, 3), 0)
        near_found = cv2.dilate(self.alignment.similarity, np.ones((3, 3), np.uint8))
        near_ink = cv2.dilate(self._cells, _NEAR_INK if closely else _ON_INK)
        return _worst(residual, self._cells, near_ink, near_found, _ALWAYS_JUDGED * closely)

    def patches(self, spots: Pixels) -> Floats:
        """Shape (n, PATCH, PATCH, 4): stored and query ink around each spot, then their coarse surroundings."""
        face = self.query.face
        return _patches(
            spots, self.fine, self.stored, self.seen, self.shifts, self.gains, face.source, face.to_source, face.paper
        )


@inlined
def _sample(image: Pixels, x: float, y: float, outside: np.float32) -> np.float32:
    if not ((min(x, y) >= 0) & (x < np.float32(image.shape[1] - 1)) & (y < np.float32(image.shape[0] - 1))):
        return outside
    left, top, one = np.uint32(x), np.uint32(y), np.uint32(1)
    a, b = np.float32(image[top, left]), np.float32(image[top, left + one])
    c, d = np.float32(image[top + one, left]), np.float32(image[top + one, left + one])
    across, down = np.float32(x) - np.float32(left), np.float32(y) - np.float32(top)
    above = a + (b - a) * across
    return above + (c + (d - c) * across - above) * down


@kernel
def _ends_a_line(cells: Pixels, at: int) -> bool:
    """Whether a cell is in the first or last three millimetres of the ink in its row."""
    inked = np.flatnonzero(cells > _INKED)
    return len(inked) > 0 and min(abs(at - inked[0]), abs(at - inked[-1])) < 3


@kernel
def _worst(residual: Pixels, cells: Pixels, near_ink: Pixels, near_found: Pixels, fewest: int) -> Pixels:
    peaks = []
    for y in range(1, residual.shape[0] - 1):
        for x in range(1, residual.shape[1] - 1):
            value = residual[y, x]
            if value >= (_NOTABLE // 2 if fewest else _NOTABLE) and near_ink[y // 4, x // 4] > _INKED:
                around = max(residual[y, x - 1], residual[y, x + 1], residual[y - 1, x], residual[y + 1, x])
                if value >= around:
                    weight = _AT_A_LINE_END if fewest and _ends_a_line(cells[y // 4], x // 4) else 1.0
                    peaks.append((-round(weight * value), x, y))
    peaks.sort()
    spots, count, astray = np.empty((len(peaks), 2), np.int64), 0, 0
    taken = np.zeros(residual.shape, np.bool_)
    for value, x, y in peaks:
        if count >= fewest and -value < _NOTABLE:
            break
        if not taken[y, x]:
            taken[max(y - _APART, 0) : y + _APART + 1, max(x - _APART, 0) : x + _APART + 1] = True
            is_astray = near_found[y // TILE_HEIGHT, x // TILE_WIDTH] == 0
            astray += is_astray
            if not is_astray or astray <= _MOST_ASTRAY:
                spots[count, 0], spots[count, 1] = x, y
                count += 1
    return spots[:count].copy()


@kernel
def _patches(
    spots: Pixels,
    fine: Pixels,
    stored: Pixels,
    seen: Pixels,
    shifts: Floats,
    gains: Floats,
    source: Pixels,
    to_source: Pixels,
    paper: Pixels,
) -> Floats:
    patches = np.zeros((len(spots), PATCH, PATCH, 4), np.float32)
    unit, half = np.float32(1 / 255), PATCH // 2
    xx, xy, x0, yx, yy, y0 = to_source.ravel().astype(np.float32)
    for index in range(len(spots)):
        patch, left, top = patches[index], spots[index, 0] - half, spots[index, 1] - half
        for row in range(max(0, -top), min(PATCH, stored.shape[0] - top)):
            for column in range(max(0, -left), min(PATCH, stored.shape[1] - left)):
                at = np.uint32(top + row), np.uint32(left + column)
                patch[row, column, 2], patch[row, column, 3] = stored[at] * unit, seen[at] * unit
        left, top = COARSE * spots[index, 0] - half, COARSE * spots[index, 1] - half
        for row in range(max(0, -top), min(PATCH, fine.shape[0] - top), COARSE):
            for column in range(max(0, -left), min(PATCH, fine.shape[1] - left), COARSE):
                u, v = np.uint32((left + column) // COARSE), np.uint32((top + row) // COARSE)
                across, down = np.float32(u) + shifts[v, u, 0], np.float32(v) + shifts[v, u, 1]
                tone = scale = np.float32(0)
                if 0 <= across < paper.shape[1] and 0 <= down < paper.shape[0]:
                    tone = np.float32(paper[np.uint32(down), np.uint32(across)])
                    scale = np.float32(tone > 0) / (max(tone, np.float32(1)) * gains[v, u])
                x = np.float32(COARSE) * (xx * across + xy * down) + x0
                y = np.float32(COARSE) * (yx * across + yy * down) + y0
                for j in range(COARSE):
                    for i in range(COARSE):
                        right, low = np.float32(i), np.float32(j)
                        grey = _sample(source, x + xx * right + xy * low, y + yx * right + yy * low, tone)
                        out = patch[np.uint32(row + j), np.uint32(column + i)]
                        out[0] = fine[np.uint32(top + row + j), np.uint32(left + column + i)] * unit
                        out[1] = min(max(tone - grey, np.float32(0)) * scale, np.float32(2))
    return patches
