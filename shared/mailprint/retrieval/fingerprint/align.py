"""Finds where each tile of a stored region lies in the query.

Paper bulges and belts flutter, so no single transform fits. Alignment grows outwards from one sure tile, each tile
moving only a little from its neighbours. A word therefore cannot slide along its line to where it happens to fit.
All positions are in coarse pixels.
"""

from dataclasses import dataclass

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel

TILE_WIDTH, TILE_HEIGHT = 20, 16  # 5 x 4 mm
FITTING = 0.7
"""The correlation from which a tile counts as found."""
BORDER = 32
"""Blank pixels that the query needs on every side."""
_WIDTH, _HEIGHT = 32, 24  # a tile is matched with some of its surroundings
_STEPS = 3  # how far a tile may move from where its neighbours put it
_SLIDE = 36  # 9 mm: an insert that slid one way on the first pass and the other way on the second
_LEAST_INK = 1500
_LEAST_PATCH = 10  # tiles; a smaller patch that fits somewhere else is chance, or a word that moved


@dataclass(frozen=True)
class Alignment:
    """Each array has one entry for each tile."""

    ink: Floats
    """How much the stored tile holds; 0 where there is too little to align."""
    similarity: Floats
    """Correlation with the query, where the tile was found; else 0."""
    field: Floats
    """The shift in x and y from stored to query, and the query's ink relative to the stored. Smooth, with no gaps."""

    @property
    def found_share(self) -> float:
        return float(self.ink[self.similarity > 0].sum() / max(self.ink.sum(), 1))

    @property
    def quality(self) -> float:
        """The mean similarity, by ink."""
        return float((self.ink * self.similarity).sum() / max(self.ink.sum(), 1))


def align(stored: Pixels, query: Pixels, seeds: Floats, expected: Floats, seek: bool) -> Alignment:
    """`stored` is a whole number of tiles, the outer ones blank.

    `seeds` holds stored x, y and query x, y of points that may correspond, the likeliest first. If they fail, the region
    is taken to lie at the shift `expected`; with `seek` it is sought around there, which is slow.
    """
    return Alignment(*_align(stored, query, seeds, float(expected[0]), float(expected[1]), seek))


@kernel
def _align(
    stored: Pixels, query: Pixels, seeds: Floats, shift_x: float, shift_y: float, seek: bool
) -> tuple[Floats, Floats, Floats]:
    rows, columns = stored.shape[0] // TILE_HEIGHT, stored.shape[1] // TILE_WIDTH
    ink = np.zeros((rows, columns), np.float32)
    for row in range(1, rows - 1):
        for column in range(1, columns - 1):
            top, left = row * TILE_HEIGHT, column * TILE_WIDTH
            mass = stored[top : top + TILE_HEIGHT, left : left + TILE_WIDTH].sum()
            ink[row, column] = mass if mass >= _LEAST_INK else 0
    tiles = np.argwhere(ink)
    found = np.zeros((len(tiles), 4), np.float32)  # shift x, shift y, gain, similarity
    template = np.empty((_HEIGHT, _WIDTH), np.float32)

    growths = 0
    for seed in seeds:
        if growths < 4 and len(tiles):
            offsets = np.abs((tiles[:, 1] + 0.5) * TILE_WIDTH - seed[0]) + np.abs(
                (tiles[:, 0] + 0.5) * TILE_HEIGHT - seed[1]
            )
            nearest = offsets.argmin()
            if offsets[nearest] < TILE_WIDTH + TILE_HEIGHT and not found[nearest, 3]:
                growths += _grow(stored, query, tiles, found, nearest, seed[2] - seed[0], seed[3] - seed[1], template)
    mass = np.array([ink[row, column] for row, column in tiles])
    for attempt in range(4 * seek):
        lost = np.flatnonzero(found[:, 3] == 0)
        if len(lost) < (_LEAST_PATCH if len(lost) < len(tiles) else 1) or len(lost) < 0.15 * len(tiles):
            break
        quarter = lost[(1, 3, 0, 2)[attempt] * len(lost) // 4 :][: len(lost) // 4 + 1]
        tile = quarter[mass[quarter].argmax()]
        x, y = _seek(stored, query, tiles[tile], shift_x, shift_y, template)
        _grow(stored, query, tiles, found, tile, x, y, template)

    similarity = np.zeros((rows, columns), np.float32)
    for tile in range(len(tiles)):
        similarity[tiles[tile, 0], tiles[tile, 1]] = found[tile, 3]
    return ink, similarity, _smooth_field(tiles, found, rows, columns, shift_x, shift_y)


@kernel
def _load(stored: Pixels, tile: Pixels, template: Floats) -> tuple[int, int, float]:
    """Fills `template` with the tile's window less its mean. Returns its left, its top and its norm."""
    left = tile[1] * TILE_WIDTH - (_WIDTH - TILE_WIDTH) // 2
    top = tile[0] * TILE_HEIGHT - (_HEIGHT - TILE_HEIGHT) // 2
    total = energy = np.float32(0)
    for y in range(_HEIGHT):
        line = stored[top + y, left:]
        for x in range(_WIDTH):
            template[y, x] = line[x]
    flat = template.reshape(-1)
    for index in range(_HEIGHT * _WIDTH):
        total += flat[index]
    for index in range(_HEIGHT * _WIDTH):
        flat[index] -= total / np.float32(_HEIGHT * _WIDTH)
        energy += flat[index] * flat[index]
    return left, top, np.sqrt(energy) + 1


@kernel
def _correlate(template: Floats, norm: float, query: Pixels, left: int, top: int) -> tuple[float, float]:
    """The correlation and the gain."""
    left, top = left + BORDER, top + BORDER
    if left < 0 or top < 0 or left + _WIDTH > query.shape[1] or top + _HEIGHT > query.shape[0]:
        return 0.0, 0.0
    product = total = squares = np.float32(0)
    for y in range(_HEIGHT):
        for x in range(_WIDTH):
            value = np.float32(query[np.uint64(top + y), np.uint64(left + x)])  # unsigned: no wrap-around check
            product += value * template[y, x]
            total += value
            squares += value * value
    spread = np.sqrt(max(squares - total * total / (_WIDTH * _HEIGHT), 0) + 4 * _WIDTH * _HEIGHT)
    return product / (norm * spread), product / (norm * norm)


@kernel
def _seek(stored: Pixels, query: Pixels, tile: Pixels, x: float, y: float, template: Floats) -> tuple[float, float]:
    left, top, norm = _load(stored, tile, template)
    best, best_x, best_y = -1.0, x, y
    for down in range(round(y) - _SLIDE, round(y) + _SLIDE + 1, 2):
        for across in range(round(x) - _SLIDE + (down >> 1 & 1), round(x) + _SLIDE + 1, 3):
            similarity = _correlate(template, norm, query, left + across, top + down)[0]
            if similarity > best:
                best, best_x, best_y = similarity, across, down
    return best_x, best_y


@kernel
def _climb(stored: Pixels, query: Pixels, tile: Pixels, x: float, y: float, template: Floats, out: Floats) -> bool:
    """Moves the tile uphill from the shift x, y. Fills `out` if it comes to rest on a fitting peak."""
    left, top, norm = _load(stored, tile, template)
    across, down = left + round(x), top + round(y)
    here, gain = _correlate(template, norm, query, across, down)
    for _ in range(_STEPS + 1):
        west = _correlate(template, norm, query, across - 1, down)[0]
        east = _correlate(template, norm, query, across + 1, down)[0]
        north = _correlate(template, norm, query, across, down - 1)[0]
        south = _correlate(template, norm, query, across, down + 1)[0]
        best = max(west, east, north, south)
        if best <= here:
            if here < FITTING:
                return False
            out[0] = across - left + 0.5 * (east - west) / (2 * here - west - east + 1e-3)
            out[1] = down - top + 0.5 * (south - north) / (2 * here - north - south + 1e-3)
            out[2], out[3] = gain, here
            return True
        across += int(best == east) - int(best == west)
        down += int(best == south) - int(best == north)
        here, gain = _correlate(template, norm, query, across, down)
    return False


@kernel
def _grow(
    stored: Pixels, query: Pixels, tiles: Pixels, found: Floats, seed: int, x: float, y: float, template: Floats
) -> bool:
    """Aligns the tiles not yet found, outwards from `seed`. Returns whether the seed itself fitted."""
    if not _climb(stored, query, tiles[seed], x, y, template, found[seed]):
        return False
    earlier = np.count_nonzero(found[:, 3]) - 1
    patch, size = np.full(len(tiles), seed), 1
    for tile in np.argsort((tiles[:, 0] - tiles[seed, 0]) ** 2 + (tiles[:, 1] - tiles[seed, 1]) ** 2):
        if not found[tile, 3]:
            x, y, _ = _average(tiles, found, patch[:size], tiles[tile, 0], tiles[tile, 1], 0.3)
            if _climb(stored, query, tiles[tile], x, y, template, found[tile]):
                patch[size] = tile
                size += 1
    if size < (_LEAST_PATCH if earlier else min(0.25 * len(tiles), _LEAST_PATCH)):
        found[patch[:size]] = 0
    return True


@kernel
def _average(
    tiles: Pixels, found: Floats, chosen: Pixels, row: int, column: int, softness: float
) -> tuple[float, float, float]:
    """The shift and gain of the chosen tiles, the near and the well-fitting counting most."""
    x = y = gain = total = 0.0
    for tile in chosen:
        closeness = 1 / (softness + (tiles[tile, 0] - row) ** 2 + (tiles[tile, 1] - column) ** 2)
        weight = closeness**3 * (found[tile, 3] - FITTING + 0.03) ** 2
        x, y, gain = x + weight * found[tile, 0], y + weight * found[tile, 1], gain + weight * found[tile, 2]
        total += weight
    return x / total, y / total, gain / total


@kernel
def _smooth_field(tiles: Pixels, found: Floats, rows: int, columns: int, x: float, y: float) -> Floats:
    field = np.empty((rows, columns, 3), np.float32)
    chosen = np.flatnonzero(found[:, 3])
    for row in range(rows):
        for column in range(columns):
            field[row, column] = _average(tiles, found, chosen, row, column, 1.2) if len(chosen) else (x, y, 1.0)
    return field
