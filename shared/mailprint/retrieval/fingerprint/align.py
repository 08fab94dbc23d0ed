"""Finds where each tile of a stored region lies in the query.

Paper bulges and belts flutter, so no single transform fits. Alignment grows outwards from one sure tile, each tile
moving only a little from its neighbours. A word therefore cannot slide along its line to where it happens to fit.
All positions are in coarse pixels.
"""

from dataclasses import dataclass

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.correlation import climb, seek, workspace

TILE_WIDTH, TILE_HEIGHT = 20, 16  # 5 x 4 mm
_FITTING = 0.7  # the correlation from which a tile counts as found
_FITTING_UNDER_MARKS = 0.5  # added ink lowers the correlation but, unlike other print, not the gain
_SEEKS = 4
_LEAST_INK = 1500
_LEAST_PATCH = 10  # tiles; a smaller patch that fits somewhere else is chance, or a word that moved


@dataclass(frozen=True)
class Alignment:
    """Each array has one entry for each tile. Shares and means are by ink."""

    ink: Floats
    """How much the stored tile holds; 0 where there is too little to align."""
    similarity: Floats
    """Correlation with the query, where the tile was found; else 0."""
    shifts: Floats
    """In x and y, from stored to query. Smooth, with no gaps."""
    gains: Floats
    """The query's ink relative to the stored, likewise."""
    tiles: int
    """Those with ink."""
    found_share: float
    sure_tiles: int
    sure_share: float
    """Of the tiles that fit by themselves. Dense print resembles any other enough to be found."""
    quality: float
    """The mean similarity."""
    other_ink: float
    """The query's ink where the tiles that were not found should lie, relative to their own."""

    def paint(self, cells: Pixels, side: int) -> None:
        """Sets the cells of the query, `side` pixels square, that lie under a tile that was found."""
        _paint(self.similarity, self.shifts, cells, side)


@kernel
def _ink_in_place(ink: Floats, similarity: Floats, shifts: Floats, gains: Floats, query: Pixels) -> float:
    lost = shown = 0.0
    for row, column in np.ndindex(ink.shape):
        if ink[row, column] and not similarity[row, column]:
            x = column * TILE_WIDTH + round(shifts[row, column, 0])
            y = row * TILE_HEIGHT + round(shifts[row, column, 1])
            there = query[max(y, 0) : max(y + TILE_HEIGHT, 0), max(x, 0) : max(x + TILE_WIDTH, 0)]
            lost, shown = lost + float(ink[row, column]), shown + float(there.sum() / gains[row, column])
    return shown / max(lost, 1)


@kernel
def _paint(similarity: Floats, shifts: Floats, cells: Pixels, side: int) -> None:
    for row, column in np.ndindex(similarity.shape):
        if similarity[row, column]:
            x, y = (
                (column * TILE_WIDTH + shifts[row, column, 0]) / side,
                (row * TILE_HEIGHT + shifts[row, column, 1]) / side,
            )
            right, bottom = max(int(x + TILE_WIDTH / side) + 1, 0), max(int(y + TILE_HEIGHT / side) + 1, 0)
            cells[max(int(y), 0) : bottom, max(int(x), 0) : right] = 1


def align(stored: Pixels, query: Pixels, seeds: Floats, expected: Floats, seeking: bool) -> Alignment:
    """`stored` is a whole number of tiles, the outer ones blank.

    `seeds` holds stored x, y and query x, y of points that may correspond, the likeliest first. If they fail, the
    region is taken to lie at the shift `expected`; if `seeking`, it is sought around there, which is slow.
    """
    ink, similarity, shifts, gains = _align(stored, query, seeds, float(expected[0]), float(expected[1]), seeking)
    other_ink = _ink_in_place(ink, similarity, shifts, gains, query)
    return Alignment(ink, similarity, shifts, gains, *_summary(ink, similarity), other_ink)


@kernel
def _summary(ink: Floats, similarity: Floats) -> tuple[int, float, int, float, float]:
    shares = ink / max(ink.sum(), 1)
    found, sure, quality = shares * (similarity > 0), shares * (similarity >= _FITTING), shares * similarity
    return int(np.count_nonzero(ink)), found.sum(), int(np.count_nonzero(sure)), sure.sum(), quality.sum()


@kernel
def _align(
    stored: Pixels, query: Pixels, seeds: Floats, shift_x: float, shift_y: float, seeking: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    ink = _tile_ink(stored)
    tiles = np.argwhere(ink)
    middles = np.empty(tiles.shape, np.int64)
    middles[:, 0], middles[:, 1] = (tiles[:, 1] + 0.5) * TILE_WIDTH, (tiles[:, 0] + 0.5) * TILE_HEIGHT
    found = np.zeros((len(tiles), 4), np.float32)  # shift x, shift y, gain, similarity
    space = workspace()

    growths = 0
    for x, y, query_x, query_y in seeds:
        if growths < 4 and len(tiles):
            nearest = (np.abs(middles[:, 0] - x) + np.abs(middles[:, 1] - y)).argmin()
            if not found[nearest, 3]:
                growths += _grow(
                    stored, query, middles, found, nearest, float(query_x - x), float(query_y - y), space, _FITTING
                )
    for attempt in range(_SEEKS * seeking):
        lost = np.flatnonzero(found[:, 3] == 0)
        if len(lost) < (_LEAST_PATCH if len(lost) < len(tiles) else 1) or len(lost) < 0.15 * len(tiles):
            break
        tile = lost[(1, 3, 0, 2)[attempt] * len(lost) // 4]
        for other in lost[(1, 3, 0, 2)[attempt] * len(lost) // 4 :][: len(lost) // 4 + 1]:  # the inkiest of a quarter
            if ink[tiles[other, 0], tiles[other, 1]] > ink[tiles[tile, 0], tiles[tile, 1]]:
                tile = other
        across, down = seek(stored, query, middles[tile, 0], middles[tile, 1], shift_x, shift_y, space)
        _grow(stored, query, middles, found, tile, across, down, space, _FITTING)
    for tile in range(0, len(tiles) * seeking * (len(seeds) > 0), len(tiles) // 8 + 1):
        if not found[:, 3].any():  # a cancellation may lie over all of it
            across, down = float(seeds[0, 2] - seeds[0, 0]), float(seeds[0, 3] - seeds[0, 1])
            _grow(stored, query, middles, found, tile, across, down, space, _FITTING_UNDER_MARKS)

    similarity, chosen = np.zeros_like(ink), np.flatnonzero(found[:, 3])
    known = np.empty((6, len(chosen)), np.float32)
    for index, tile in enumerate(chosen):
        similarity[tiles[tile, 0], tiles[tile, 1]] = found[tile, 3]
        _note(known, index, middles[tile], found[tile])
    shifts, gains = np.empty((*ink.shape, 2), np.float32), np.empty_like(ink)
    for row, column in np.ndindex(ink.shape):
        middle = (column + 0.5) * TILE_WIDTH, (row + 0.5) * TILE_HEIGHT
        smooth = _average(known, len(chosen), *middle, 1.2) if len(chosen) else (shift_x, shift_y, 1.0)
        shifts[row, column, 0], shifts[row, column, 1], gains[row, column] = smooth
    return ink, similarity, shifts, gains


@kernel
def _tile_ink(stored: Pixels) -> Floats:
    ink = np.zeros((stored.shape[0] // TILE_HEIGHT, stored.shape[1] // TILE_WIDTH), np.float32)
    for row in range(1, ink.shape[0] - 1):
        for column in range(1, ink.shape[1] - 1):
            mass = 0
            for y in range(row * TILE_HEIGHT, (row + 1) * TILE_HEIGHT):
                for x in range(TILE_WIDTH):
                    mass += stored[np.uint64(y), np.uint64(column * TILE_WIDTH + x)]
            ink[row, column] = mass if mass >= _LEAST_INK else 0
    return ink


@kernel
def _grow(
    stored: Pixels,
    query: Pixels,
    middles: Pixels,
    found: Floats,
    seed: int,
    x: float,
    y: float,
    space: Floats,
    least_fit: float,
) -> bool:
    """Aligns the tiles not yet found, outwards from `seed` at the shift x, y. Returns whether the seed fitted."""
    peak = climb(stored, query, middles[seed, 0], middles[seed, 1], x, y, space)
    if peak[3] < least_fit:
        return False
    least = _LEAST_PATCH if found[:, 3].any() else min(0.25 * len(middles), _LEAST_PATCH)
    patch, size = np.full(len(middles), seed), 1
    found[seed], known = peak, np.empty((6, len(middles)), np.float32)
    _note(known, 0, middles[seed], found[seed])
    for tile in np.argsort((middles[:, 0] - middles[seed, 0]) ** 2 + (middles[:, 1] - middles[seed, 1]) ** 2):
        if not found[tile, 3]:
            x, y, gain = _average(known, size, float(middles[tile, 0]), float(middles[tile, 1]), 0.3)
            peak = climb(stored, query, middles[tile, 0], middles[tile, 1], x, y, space)
            if peak[3] >= _FITTING or (
                peak[3] >= _FITTING_UNDER_MARKS and peak[2] >= 0.85 * max(gain, 0.9 * found[seed, 2])
            ):
                found[tile], patch[size] = peak, tile
                _note(known, size, middles[tile], found[tile])
                size += 1
    if size < least:
        for tile in patch[:size]:
            found[tile] = 0
    return True


@kernel
def _note(known: Floats, index: int, middle: Pixels, found: Floats) -> None:
    """Makes a found tile a column of `known`: a layout over which `_average` is vectorised."""
    known[0, index], known[1, index] = middle[0] / TILE_WIDTH, middle[1] / TILE_HEIGHT
    known[2, index], known[3, index], known[4, index] = found[0], found[1], found[2]
    known[5, index] = max(found[3] - _FITTING + 0.03, 0.03) ** 2


@kernel
def _average(known: Floats, count: int, x: float, y: float, softness: float) -> tuple[float, float, float]:
    """The shift and gain at x, y: that of the first `count` tiles, the near and the well-fitting counting most."""
    column, row, least = np.float32(x / TILE_WIDTH), np.float32(y / TILE_HEIGHT), np.float32(softness)
    shift_x = shift_y = gain = total = np.float32(0)
    for tile in range(count):
        across, down = known[0, tile] - column, known[1, tile] - row
        apart = least + across * across + down * down
        weight = known[5, tile] / (apart * apart * apart)
        shift_x, shift_y = shift_x + weight * known[2, tile], shift_y + weight * known[3, tile]
        gain, total = gain + weight * known[4, tile], total + weight
    return np.float64(shift_x) / total, np.float64(shift_y) / total, np.float64(gain) / total
