"""Lays a stored region over the query."""

from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import CELL, COARSE, INKED, Floats, Pixels, Real
from mailprint.record.direction import runs_down
from mailprint.record.ink import Sort
from mailprint.record.jit import inlined, kernel
from mailprint.retrieval.fingerprint.measure.align import Alignment, Clues, align, moved
from mailprint.retrieval.fingerprint.measure.growth import TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.query import Query, softened
from mailprint.vision.layer import Layer, halved

MARGIN = TILE_WIDTH, TILE_HEIGHT
"""Coarse pixels of blank paper put left of and above a region, where the query may have a digit more."""
COARSE_CELL = CELL // COARSE
_NEAR_INK = np.ones((2 * 2 + 1, 2 * 4 + 1), np.uint8)  # in millimetres, for level print
_AROUND_THAT = np.ones((7, 7), np.uint8)
_BESIDE = np.ones((3, 3), np.uint8)


def with_margin(darkness: Pixels) -> Pixels:
    """A whole number of tiles, the outer ones blank."""
    left, top = COARSE * TILE_WIDTH, COARSE * TILE_HEIGHT
    right, bottom = left + -darkness.shape[1] % left, top + -darkness.shape[0] % top
    return cv2.copyMakeBorder(darkness, top, bottom, left, right, cv2.BORDER_CONSTANT)


@dataclass(frozen=True)
class Overlay:
    """Points are in coarse pixels of the region with its margin, turned as the query lies."""

    layer: Layer
    inked: Pixels
    """The query's layer of the region's sort, and its cells with ink."""
    own: Pixels
    """The region's ink."""
    fine: Pixels
    stored: Pixels
    """With that of the regions beside it, which the query shows too: at full resolution, and coarse."""
    is_sideways: bool
    """Its lines run down the face, as on a label that was stuck on crosswise."""
    near_ink: Pixels
    """For each millimetre: is it on the region's ink, or where a further glyph would stand?"""
    alignment: Alignment
    seen: Pixels
    """The query around the region's ink, moved and scaled to look as that would."""

    @classmethod
    def of(cls, alone: Pixels, fine: Pixels, sort: Sort, query: Query, clues: Clues) -> Overlay:
        """`alone` is the region `with_margin`. The clues count the margin in."""
        stored = own = softened(halved(alone))
        own_cells = halved(halved(own))
        is_sideways = runs_down(own_cells)
        near_ink = reached = cv2.dilate(own_cells, _NEAR_INK.T if is_sideways else _NEAR_INK)
        if fine is not alone:
            stored = softened(halved(fine))
            is_free = cv2.dilate(cv2.subtract(halved(halved(stored)), own_cells), _BESIDE) <= INKED
            near_ink = cv2.max(own_cells, reached * is_free)
        alignment = align(own, stored, query.soft(sort), clues)
        seen = _seen(query.soft(sort), alignment, cv2.dilate(reached, _AROUND_THAT))
        layer, inked = query.face.layer(sort), query.cells(sort).inked
        return cls(layer, inked, own, fine, stored, is_sideways, near_ink > INKED, alignment, seen)

    def from_query(self, places: Floats) -> Pixels:
        """The points of the region under those of `places` that lie on or beside its ink."""
        return _from_query(places, self.alignment, self.near_ink)


@inlined
def sample(image: Pixels, x: Real, y: Real, outside: np.float32) -> np.float32:
    if not ((min(x, y) >= 0) & (x < np.float32(image.shape[1] - 1)) & (y < np.float32(image.shape[0] - 1))):
        return outside
    left, top, one = np.uint32(x), np.uint32(y), np.uint32(1)
    a, b = np.float32(image[top, left]), np.float32(image[top, left + one])
    c, d = np.float32(image[top + one, left]), np.float32(image[top + one, left + one])
    across, down = np.float32(x) - np.float32(left), np.float32(y) - np.float32(top)
    above = a + (b - a) * across
    return above + (c + (d - c) * across - above) * down


@inlined
def pixel(image: Pixels, x: Real, y: Real) -> np.float32:
    """0 outside."""
    if not ((min(x, y) >= 0) & (x < np.float32(image.shape[1])) & (y < np.float32(image.shape[0]))):
        return np.float32(0)
    return np.float32(image[np.uint32(y), np.uint32(x)])


@kernel
def _seen(query: Pixels, alignment: Alignment, needed_cells: Pixels) -> Pixels:
    seen = np.zeros((len(needed_cells) * COARSE_CELL, needed_cells.shape[1] * COARSE_CELL), np.uint8)
    for cell_row, cell_column in np.ndindex(needed_cells.shape):
        if needed_cells[cell_row, cell_column]:
            left, top = cell_column * COARSE_CELL, cell_row * COARSE_CELL
            row, column = top // TILE_HEIGHT, left // TILE_WIDTH
            across, down, gain = moved(alignment, row, column, left + 1.5, top + 1.5)
            x, y, scale = across - np.float32(1.5), down - np.float32(1.5), np.float32(1) / gain
            if min(x, y) >= 0 and x + COARSE_CELL + 1 < query.shape[1] and y + COARSE_CELL + 1 < len(query):
                _copy_cell(query, x, y, scale, seen, left, top)
    return seen


@inlined
def _copy_cell(image: Pixels, x: Real, y: Real, scale: Real, out: Pixels, left: int, top: int) -> None:
    """So small a square moves as one, and all of its pixels are blended alike."""
    column, row = int(x), int(y)
    right, low = np.float32(x) - np.float32(column), np.float32(y) - np.float32(row)
    for across in range(COARSE_CELL):
        here, beside, above = np.uint64(column + across), np.uint64(column + across + 1), np.float32(0)
        for down in range(COARSE_CELL + 1):
            near = np.float32(image[np.uint64(row + down), here])
            below = near + (np.float32(image[np.uint64(row + down), beside]) - near) * right
            if down:
                value = (above + (below - above) * low) * scale + np.float32(0.5)
                out[np.uint64(top + down - 1), np.uint64(left + across)] = np.int32(min(value, np.float32(255)))
            above = below


@kernel
def to_query(points: Pixels, alignment: Alignment) -> Floats:
    places = np.empty(points.shape, np.float32)
    for index, (x, y) in enumerate(points):
        places[index, 0], places[index, 1], _ = moved(alignment, y // TILE_HEIGHT, x // TILE_WIDTH, x, y)
    return places


@kernel
def _from_query(places: Floats, alignment: Alignment, near_ink: Pixels) -> Pixels:
    points, count = np.empty(places.shape, np.int64), 0
    height, width = len(near_ink) * COARSE_CELL, near_ink.shape[1] * COARSE_CELL
    for place in places:
        x, y, astray = width // 2, height // 2, 0.0
        for _ in range(4):  # the shift hardly varies, so this settles at once
            across, down, _ = moved(alignment, y // TILE_HEIGHT, x // TILE_WIDTH, x, y)
            astray = max(abs(place[0] - across), abs(place[1] - down))
            x, y = (
                min(max(round(x + place[0] - across), 0), width - 1),
                min(max(round(y + place[1] - down), 0), height - 1),
            )
        if astray < 1.5 and near_ink[y // COARSE_CELL, x // COARSE_CELL]:
            points[count, 0], points[count, 1] = x, y
            count += 1
    return points[:count]
