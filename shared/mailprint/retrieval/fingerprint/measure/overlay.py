"""Lays a stored region over the query, and finds the glyph-sized spots where the two inks disagree most."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, Floats, Pixels
from mailprint.record.ink import Sort
from mailprint.record.jit import inlined, kernel
from mailprint.retrieval.fingerprint.measure.align import TILE_HEIGHT, TILE_WIDTH, Alignment, align
from mailprint.retrieval.fingerprint.measure.query import Query, softened
from mailprint.vision.layer import Layer, halved

PATCH = 32
"""The side of the pictures that a spot is judged on: 4 mm of ink, and 8 mm of coarse surroundings."""
CHANNELS = 5
MARGIN = TILE_WIDTH, TILE_HEIGHT
"""Coarse pixels of blank paper put left of and above a region, where the query may have a digit more."""
_FAINTEST_SPOT = 9  # disagreement, out of 255
_MOST_ASTRAY = 5  # where nothing was found every glyph is a spot, and a few tell what happened there
_NEAR_INK = np.ones((2 * 2 + 1, 2 * 4 + 1), np.uint8)  # in millimetres
_BESIDE = np.ones((3, 3), np.uint8)
_INKED = 16  # the mean darkness of a millimetre
_APART = 5  # coarse pixels


def with_margin(darkness: Pixels) -> Pixels:
    """A whole number of tiles, the outer ones blank."""
    left, top = (COARSE * side for side in MARGIN)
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
    alignment: Alignment
    shifts: Floats
    gains: Floats
    """The alignment's, for each pixel."""
    seen: Pixels
    """The query, moved and scaled to look as the stored region would."""

    @classmethod
    def of(
        cls, alone: Pixels, fine: Pixels, sort: Sort, query: Query, *placing: *tuple[Floats, Floats, float, bool]
    ) -> Overlay:
        """`alone` is the region `with_margin`. `placing` is what `align` takes, and counts the margin in."""
        own, soft = softened(halved(alone)), query.soft(sort)
        stored, alignment = softened(halved(fine)), align(own, soft, *placing)
        shifts = np.asarray(cv2.resize(alignment.shifts, stored.shape[::-1]), np.float32)
        gains = np.asarray(cv2.resize(alignment.gains, stored.shape[::-1]), np.float32)
        moved = cv2.remap(soft, shifts, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP)
        return cls(
            query.face.layer(sort),
            query.cells(sort).inked,
            own,
            fine,
            stored,
            alignment,
            shifts,
            gains,
            cv2.convertScaleAbs(moved / gains),
        )

    @cached_property
    def _near_ink(self) -> Pixels:
        """For each millimetre: is it on the region's ink, or where a further glyph would stand?"""
        own, stored = (
            cv2.resize(ink, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) for ink in (self.own, self.stored)
        )
        is_a_neighbours = cv2.dilate(cv2.subtract(stored, own), _BESIDE) > _INKED
        return np.asarray((own > _INKED) | ((cv2.dilate(own, _NEAR_INK) > _INKED) & ~is_a_neighbours))

    @cached_property
    def disagreement(self) -> Pixels:
        """From 0 to 255 for each pixel, leaving out what focus and the weight of the strokes explain."""
        wider = cv2.GaussianBlur(self.stored, (5, 5), 0)
        difference = _unexplained(self.stored, wider, self.seen, self.alignment.similarity)
        return cv2.GaussianBlur(cv2.convertScaleAbs(cv2.GaussianBlur(difference, (3, 3), 0)), (3, 3), 0)

    def spots(self) -> Pixels:
        """The x and y of each peak of disagreement, worst first."""
        near_found = cv2.dilate(self.alignment.similarity, _BESIDE)
        return _peaks(self.disagreement, self._near_ink, near_found, self.stored, self.shifts, self.inked)

    def to_query(self, points: Pixels) -> Floats:
        return np.asarray(points + self.shifts[points[:, 1], points[:, 0]], np.float32)

    def from_query(self, places: Floats) -> Pixels:
        """The points of the region under those of `places` that lie on or beside its ink."""
        height, width = self.stored.shape
        points = np.full(places.shape, (width // 2, height // 2))
        for _ in range(3):  # the shift hardly varies, so this settles at once
            exact = places - self.shifts[points[:, 1], points[:, 0]]
            points = exact.round().astype(np.int64).clip(0, (width - 1, height - 1))
        beside_ink = self._near_ink[points[:, 1] // 4, points[:, 0] // 4]
        return np.asarray(points[(np.abs(points - exact) < 1).all(axis=1) & beside_ink])

    def patches(self, spots: Pixels) -> Floats:
        """Shape (n, PATCH, PATCH, CHANNELS).

        The stored ink and the query's around each spot; their coarse surroundings; and the query's ground there.
        """
        layer, sign = self.layer, -1 if self.layer.sort is Sort.LIGHT else 1
        region = self.fine, self.stored, self.seen, self.shifts, self.gains
        return _patches(spots, *region, layer.source, layer.to_source, layer.ground, layer.white, sign)


@kernel
def _unexplained(stored: Pixels, wider: Pixels, seen: Pixels, similarity: Floats) -> Pixels:
    """`seen` less the mix of `stored` and its blurred form `wider` that fits the found tiles best."""
    aa = ab = bb = a_rest = b_rest = np.float32(0)
    for y in range(stored.shape[0]):
        for column in range(similarity.shape[1]):
            if similarity[y // TILE_HEIGHT, column]:
                for x in range(column * TILE_WIDTH, (column + 1) * TILE_WIDTH):
                    own, blurred = np.float32(stored[y, np.uint64(x)]), np.float32(wider[y, np.uint64(x)])
                    edge, rest = blurred - own, np.float32(seen[y, np.uint64(x)]) - own
                    aa, ab, bb = aa + blurred * blurred, ab + blurred * edge, bb + edge * edge
                    a_rest, b_rest = a_rest + blurred * rest, b_rest + edge * rest
    determinant = aa * bb - ab * ab + 1e6
    weight = np.float32(min(max(float((a_rest * bb - b_rest * ab) / determinant), -0.3), 0.5))
    blur = np.float32(min(max(float((b_rest * aa - a_rest * ab) / determinant), -1.0), 1.0))
    difference = np.empty(stored.shape, np.int16)
    for y in range(stored.shape[0]):
        for x in range(stored.shape[1]):
            own, blurred = np.float32(stored[y, x]), np.float32(wider[y, x])
            difference[y, x] = np.float32(seen[y, x]) - own - weight * blurred - blur * (blurred - own)
    return difference


@kernel
def _peaks(
    disagreement: Pixels, near_ink: Pixels, near_found: Pixels, stored: Pixels, shifts: Floats, inked: Pixels
) -> Pixels:
    peaks = []
    for y in range(1, disagreement.shape[0] - 1):
        row, above, below = disagreement[y], disagreement[y - 1], disagreement[y + 1]
        for x in range(1, len(row) - 1):
            value = row[x]
            if (
                value >= _FAINTEST_SPOT
                and value >= max(row[x - 1], row[x + 1], above[x], below[x])
                and near_ink[y // 4, x // 4]
            ):
                peaks.append((255 - np.int64(value)) << 32 | y << 16 | x)
    spots, count, astray = np.empty((len(peaks), 2), np.int64), 0, 0
    taken = np.zeros(disagreement.shape, np.bool_)
    for peak in np.sort(np.array(peaks, np.int64)):
        x, y = peak & 0xFFFF, peak >> 16 & 0xFFFF
        if not taken[y, x]:
            taken[max(y - _APART, 0) : y + _APART + 1, max(x - _APART, 0) : x + _APART + 1] = True
            if stored[y, x] < _INKED and not _at(inked, (x + shifts[y, x, 0]) / 4, (y + shifts[y, x, 1]) / 4):
                continue  # a window's frame, a rule or a shadow
            is_astray = near_found[y // TILE_HEIGHT, x // TILE_WIDTH] == 0
            astray += is_astray
            if not is_astray or astray <= _MOST_ASTRAY:
                spots[count, 0], spots[count, 1] = x, y
                count += 1
    return spots[:count].copy()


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


@inlined
def _at(image: Pixels, x: float, y: float) -> np.float32:
    """The pixel at x, y; 0 outside."""
    if not ((min(x, y) >= 0) & (x < np.float32(image.shape[1])) & (y < np.float32(image.shape[0]))):
        return np.float32(0)
    return np.float32(image[np.uint32(y), np.uint32(x)])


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
    ground: Pixels,
    white: Pixels,
    sign: int,
) -> Floats:
    patches = np.zeros((len(spots), PATCH, PATCH, CHANNELS), np.float32)
    unit, half = np.float32(1 / 255), PATCH // 2
    xx, xy, x0, yx, yy, y0 = to_source.ravel().astype(np.float32)
    for index in range(len(spots)):
        patch, left, top = patches[index], spots[index, 0] - half, spots[index, 1] - half
        shift_x, shift_y = shifts[spots[index, 1], spots[index, 0]]
        here = _at(ground, spots[index, 0] + shift_x, spots[index, 1] + shift_y)
        per_tone = np.float32(1) / max(
            here, _at(white, spots[index, 0] + shift_x, spots[index, 1] + shift_y), np.float32(30)
        )
        for row in range(max(0, -top), min(PATCH, stored.shape[0] - top)):
            for column in range(max(0, -left), min(PATCH, stored.shape[1] - left)):
                at = np.uint32(top + row), np.uint32(left + column)
                patch[row, column, 2], patch[row, column, 3] = stored[at] * unit, seen[at] * unit
                tone = _at(ground, np.float32(at[1]) + shift_x, np.float32(at[0]) + shift_y)
                patch[row, column, 4] = min(np.float32(2) * abs(tone - here) * per_tone, np.float32(2))
        left, top = COARSE * spots[index, 0] - half, COARSE * spots[index, 1] - half
        for row in range(max(0, -top), min(PATCH, fine.shape[0] - top), COARSE):
            for column in range(max(0, -left), min(PATCH, fine.shape[1] - left), COARSE):
                u, v = np.uint32((left + column) // COARSE), np.uint32((top + row) // COARSE)
                across, down = np.float32(u) + shifts[v, u, 0], np.float32(v) + shifts[v, u, 1]
                tone, full = _at(ground, across, down), _at(white, across, down)
                scale = np.float32(sign) * np.float32(full > 0) / (max(full, np.float32(1)) * gains[v, u])
                x = np.float32(COARSE) * (xx * across + xy * down) + x0
                y = np.float32(COARSE) * (yx * across + yy * down) + y0
                for j in range(COARSE):
                    for i in range(COARSE):
                        right, low = np.float32(i), np.float32(j)
                        grey = _sample(source, x + xx * right + xy * low, y + yx * right + yy * low, tone)
                        out = patch[np.uint32(row + j), np.uint32(column + i)]
                        out[0] = fine[np.uint32(top + row + j), np.uint32(left + column + i)] * unit
                        out[1] = min(max((tone - grey) * scale, np.float32(0)), np.float32(2))
    return patches
