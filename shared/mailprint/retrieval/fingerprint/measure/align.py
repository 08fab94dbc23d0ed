"""Finds where each tile of a stored region lies in the query.

A region may hold print that moved in several ways, such as a label and the cover beside it. So several motions are
followed, each by itself, and a tile goes to the one that fits it best. All positions are in coarse pixels.
"""

from typing import NamedTuple

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import inlined, kernel
from mailprint.retrieval.fingerprint.measure.correlation import climb, seek, workspace
from mailprint.retrieval.fingerprint.measure.growth import (
    SIMILARITY,
    STEERING,
    SURE,
    TILE_HEIGHT,
    TILE_WIDTH,
    average,
    grow,
    guides_of,
    trend_of,
)

_LEAST_INK = 1500
_MOST_MOTIONS, _SEEKS = 5, 4
_LEAST_TILES = 10  # of a second motion; fewer that fit somewhere else are chance, or a word that moved
_DOUBTFUL, _BETTER = 0.8, 0.05  # correlations


class Clues(NamedTuple):
    """What is known of a region before it is aligned."""

    seeds: Floats
    """Stored x, y and query x, y of points that may correspond."""
    shift_x: float
    shift_y: float
    gain: float
    """What is expected. If the region is not found at all, it is taken to be so."""
    slide: int
    """How far from there it is sought."""
    may_slip: bool


class Alignment(NamedTuple):
    """Each array has one entry for each tile."""

    ink: Floats
    """How much the stored tile holds; 0 where there is too little to align."""
    similarity: Floats
    """Correlation with the query, where the tile was found; else 0."""
    shifts: Floats
    """In x and y, from stored to query, and then the query's ink relative to the stored. There are no gaps."""
    slopes: Floats
    """How the shift in x and in y changes with each pixel across, and down."""
    motions: Pixels
    """The number of the motion that the tile follows."""


@inlined
def moved(alignment: Alignment, row: int, column: int, x: float, y: float) -> tuple[float, float, float]:
    """Where the query shows the point x, y if that moved with this tile, and the gain there."""
    shifts, slopes = alignment.shifts, alignment.slopes
    across = np.float32(x) - np.float32((column + 0.5) * TILE_WIDTH)
    down = np.float32(y) - np.float32((row + 0.5) * TILE_HEIGHT)
    return (
        np.float32(x) + shifts[row, column, 0] + slopes[row, column, 0, 0] * across + slopes[row, column, 0, 1] * down,
        np.float32(y) + shifts[row, column, 1] + slopes[row, column, 1, 0] * across + slopes[row, column, 1, 1] * down,
        shifts[row, column, 2],
    )


@kernel
def align(own: Pixels, stored: Pixels, query: Pixels, clues: Clues) -> Alignment:
    """`own` is the region's ink in a whole number of tiles, the outer ones blank. `stored` has its neighbours' too."""
    ink = _tile_ink(own)
    tiles = np.argwhere(ink)
    middles, amounts = np.empty(tiles.shape, np.int64), np.empty(len(tiles), np.float32)
    for tile, (row, column) in enumerate(tiles):
        middles[tile, 0], middles[tile, 1] = (column + 0.5) * TILE_WIDTH, (row + 0.5) * TILE_HEIGHT
        amounts[tile] = ink[row, column]
    followed = _shared_out(_motions(stored, query, middles, amounts, clues))

    similarity, motions = np.zeros_like(ink), np.zeros(ink.shape, np.int64)
    shifts, nearest = np.empty((*ink.shape, 3), np.float32), np.full_like(ink, 1e9)
    shifts[:, :, 0], shifts[:, :, 1], shifts[:, :, 2] = clues.shift_x, clues.shift_y, clues.gain
    for number, fits in enumerate(followed):
        found, guides = np.flatnonzero(fits[:, SIMILARITY]), guides_of(middles, fits)
        count = guides.shape[1]
        if not count:
            continue
        for each in found:
            similarity[tiles[each, 0], tiles[each, 1]] = fits[each, SIMILARITY]
        trend, softness = trend_of(guides, count, clues.may_slip), 0.5 if clues.may_slip else 1.2
        for row, column in np.ndindex(ink.shape):  # a tile that was not found follows the nearest that was
            apart = 10**6
            for each in found[: len(found) if len(followed) > 1 else 0]:
                apart = min(apart, abs(row - tiles[each, 0]) + abs(column - tiles[each, 1]))
            if apart < nearest[row, column]:
                x, y, gain, _ = average(guides, count, trend, column + 0.5, row + 0.5, softness)
                shifts[row, column, 0], shifts[row, column, 1], shifts[row, column, 2] = x, y, gain
                nearest[row, column], motions[row, column] = apart, number
    return Alignment(ink, similarity, shifts, _slopes(shifts, motions), motions)


@kernel
def _motions(stored: Pixels, query: Pixels, middles: Pixels, amounts: Floats, clues: Clues) -> Floats:
    """The fits of all tiles, for each motion that enough of them follow."""
    space, tiles = workspace(), len(middles)
    motions, count, best = np.empty((_MOST_MOTIONS, tiles, STEERING + 1), np.float32), 0, np.zeros(tiles, np.float32)
    for start in _starts(stored, query, middles, clues, space):
        count += _follow(stored, query, middles, start, clues.may_slip, space, 0.0, best, motions[count:])
    for quarter in (1, 3, 0, 2):
        doubtful = np.flatnonzero(best < _DOUBTFUL)
        if len(doubtful) < min(max(0.4 * tiles, 1), _LEAST_TILES):
            break
        among = doubtful[quarter * len(doubtful) // _SEEKS : (quarter + 1) * len(doubtful) // _SEEKS]
        if len(among):
            tile = among[amounts[among].argmax()]
            x, y = seek(
                stored, query, middles[tile, 0], middles[tile, 1], clues.shift_x, clues.shift_y, clues.slide, space
            )
            start = _start(stored, query, middles, tile, x, y, space)
            count += _follow(stored, query, middles, start, clues.may_slip, space, 0.0, best, motions[count:])
    for tile in range(0, tiles, tiles // 8 + 1):  # a cancellation may lie over all of it
        if not count:
            start = _start(stored, query, middles, tile, clues.shift_x, clues.shift_y, space)
            count += _follow(stored, query, middles, start, clues.may_slip, space, clues.gain, best, motions)
    return motions[:count]


@kernel
def _follow(
    stored: Pixels,
    query: Pixels,
    middles: Pixels,
    start: Floats,
    may_slip: bool,
    space: Floats,
    gain_under_marks: float,
    best: Floats,
    room: Floats,
) -> bool:
    """Puts the motion from this start first in `room`, if it is a new one. `best` is each tile's correlation so far."""
    tile, x, y, similarity = int(start[0]), np.float64(start[1]), np.float64(start[2]), start[3]
    if not len(room) or (best[tile] and similarity < best[tile] + _BETTER):
        return False
    fits = room[0]
    grow(stored, query, middles, tile, x, y, may_slip, space, gain_under_marks, fits)
    if np.count_nonzero(fits[:, SIMILARITY]) < min(0.25 * len(middles), _LEAST_TILES):
        return False
    for tile in range(len(best)):
        best[tile] = max(best[tile], fits[tile, SIMILARITY])
    return True


@kernel
def _start(stored: Pixels, query: Pixels, middles: Pixels, tile: int, x: float, y: float, space: Floats) -> Floats:
    similarity = climb(stored, query, middles[tile, 0], middles[tile, 1], x, y, 1.0, space)[SIMILARITY]
    return np.array([tile, x, y, similarity], np.float32)


@kernel
def _starts(stored: Pixels, query: Pixels, middles: Pixels, clues: Clues, space: Floats) -> Floats:
    """Tiles to grow from, each with a shift and its correlation: one at each seed, and a few at the expected shift.

    The best comes first, since a poorer one that the same motion fits is then passed over.
    """
    if not len(middles):
        return np.empty((0, 4), np.float32)
    seeds, spread = clues.seeds, range(0, len(middles), len(middles) // _SEEKS + 1)
    starts = np.empty((len(seeds) + len(spread), 4), np.float32)
    for index, (x, y, query_x, query_y) in enumerate(seeds):
        nearest = (np.abs(middles[:, 0] - x) + np.abs(middles[:, 1] - y)).argmin()
        starts[index] = _start(stored, query, middles, nearest, np.float64(query_x - x), np.float64(query_y - y), space)
    for index, tile in enumerate(spread):
        starts[len(seeds) + index] = _start(stored, query, middles, tile, clues.shift_x, clues.shift_y, space)
    return starts[np.argsort(-starts[:, 3])]


@kernel
def _shared_out(motions: Floats) -> Floats:
    """Leaves each tile to one motion: the one that fits most of the region, unless another fits many tiles better."""
    totals, taken = np.empty(len(motions), np.float32), np.zeros(motions.shape[1], np.float32)
    for number, fits in enumerate(motions):
        totals[number] = fits[:, SIMILARITY].sum()
    for rank, chosen in enumerate(np.argsort(-totals)):
        similarity = motions[chosen, :, SIMILARITY]
        wins = similarity > taken + _BETTER
        # Print that repeats, as a form's boxes do, also fits a row away. So only tiles that had no fit count.
        is_kept = rank == 0 or np.count_nonzero((taken < SURE) & wins & (similarity >= SURE)) >= _LEAST_TILES
        for tile in range(len(taken)):
            if not (is_kept and wins[tile]):
                motions[chosen, tile] = 0
            taken[tile] = max(taken[tile], similarity[tile])
    for fits in motions:
        for tile in range(len(taken)):
            if fits[tile, SIMILARITY] < taken[tile]:
                fits[tile] = 0
    return motions


@kernel
def _slopes(shifts: Floats, motions: Pixels) -> Floats:
    """Within each motion alone: a label does not bend towards the cover beside it."""
    slopes = np.zeros((*motions.shape, 2, 2), np.float32)
    for row, column in np.ndindex(motions.shape):
        own = motions[row, column]
        left = column - (column > 0 and motions[row, column - 1] == own)
        right = column + (column + 1 < motions.shape[1] and motions[row, column + 1] == own)
        above = row - (row > 0 and motions[row - 1, column] == own)
        below = row + (row + 1 < len(motions) and motions[row + 1, column] == own)
        for axis in range(2):
            across = (shifts[row, right, axis] - shifts[row, left, axis]) / (TILE_WIDTH * max(right - left, 1))
            down = (shifts[below, column, axis] - shifts[above, column, axis]) / (TILE_HEIGHT * max(below - above, 1))
            slopes[row, column, axis, 0], slopes[row, column, axis, 1] = across, down
    return slopes


@kernel
def _tile_ink(own: Pixels) -> Floats:
    ink, sums = (
        np.zeros((len(own) // TILE_HEIGHT, own.shape[1] // TILE_WIDTH), np.float32),
        np.empty_like(own[0], np.int32),
    )
    for row in range(1, len(ink) - 1):
        sums[:] = 0
        for line in own[row * TILE_HEIGHT : (row + 1) * TILE_HEIGHT]:
            for x in range(len(line)):
                sums[x] += line[x]
        for column in range(1, ink.shape[1] - 1):
            mass = sums[column * TILE_WIDTH : (column + 1) * TILE_WIDTH].sum()
            ink[row, column] = mass if mass >= _LEAST_INK else 0
    return ink
