"""Finds where each tile of a stored region lies in the query.

Paper bulges and belts flutter or slip, so no single transform fits. Alignment grows outwards from one sure tile, each
tile moving only a little from its neighbours. A word therefore cannot slide along its line to where it happens to fit.
All positions are in coarse pixels.
"""

from dataclasses import dataclass

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.measure.correlation import climb, seek, workspace

TILE_WIDTH, TILE_HEIGHT = 20, 16  # 5 x 4 mm
SURE = 0.7
"""The correlation from which a tile counts as found."""
_FITTING_UNDER_MARKS = 0.45  # added ink lowers the correlation but, unlike other print, not the gain
_WORTH_STRETCHING, _BETTER_STRETCHED = 0.88, 0.02  # correlations
_SLIPS = (1.0, 0.82, 0.87, 0.93, 1.07, 1.13, 1.2)  # the stretches that are tried where the belt may have slipped
_SEEKS = 4
_LEAST_INK = 1500
_LEAST_PATCH = 10  # tiles; a smaller patch that fits somewhere else is chance, or a word that moved
_SHIFT_X, _SHIFT_Y, _GAIN, _SIMILARITY, _STRETCH, _PATCH = range(6)


@dataclass(frozen=True)
class Alignment:
    """Each array has one entry for each tile."""

    ink: Floats
    """How much the stored tile holds; 0 where there is too little to align."""
    similarity: Floats
    """Correlation with the query, where the tile was found; else 0."""
    shifts: Floats
    """In x and y, from stored to query. Smooth, with no gaps."""
    gains: Floats
    """The query's ink relative to the stored, likewise."""


def align(stored: Pixels, query: Pixels, seeds: Floats, expected: Floats, gain: float, may_slip: bool) -> Alignment:
    """`stored` is a whole number of tiles, the outer ones blank.

    `seeds` holds stored x, y and query x, y of points that may correspond. If they fail, the
    region is sought around the shift `expected`. If it is not found at all, it is taken to lie there, at this `gain`.
    """
    return Alignment(*_align(stored, query, seeds, float(expected[0]), float(expected[1]), gain, may_slip))


@kernel
def _align(
    stored: Pixels, query: Pixels, seeds: Floats, shift_x: float, shift_y: float, gain: float, may_slip: bool
) -> tuple[Floats, Floats, Floats, Floats]:
    ink = _tile_ink(stored)
    tiles = np.argwhere(ink)
    middles = np.empty(tiles.shape, np.int64)
    middles[:, 0], middles[:, 1] = (tiles[:, 1] + 0.5) * TILE_WIDTH, (tiles[:, 0] + 0.5) * TILE_HEIGHT
    found, space = np.zeros((len(tiles), 6), np.float32), workspace()

    for tile, across, down, _ in _starts(stored, query, middles, seeds, shift_x, shift_y, space):
        if not found[int(tile), _SIMILARITY]:
            _grow(stored, query, middles, found, int(tile), across, down, may_slip, space, 0.0)
    for quarter in (1, 3, 0, 2):
        lost = np.flatnonzero(found[:, _SIMILARITY] == 0)
        if len(lost) < (_LEAST_PATCH if len(lost) < len(tiles) else 1):
            break
        inkiest = lost[quarter * len(lost) // _SEEKS]
        for tile in lost[quarter * len(lost) // _SEEKS :][: len(lost) // _SEEKS + 1]:
            if ink[tiles[tile, 0], tiles[tile, 1]] > ink[tiles[inkiest, 0], tiles[inkiest, 1]]:
                inkiest = tile
        across, down = seek(stored, query, middles[inkiest, 0], middles[inkiest, 1], shift_x, shift_y, space)
        _grow(stored, query, middles, found, inkiest, across, down, may_slip, space, 0.0)
    for tile in range(0, len(tiles), len(tiles) // 8 + 1):  # a cancellation may lie over all of it
        if not found[:, _SIMILARITY].any():
            _grow(stored, query, middles, found, tile, shift_x, shift_y, False, space, gain)

    similarity = np.zeros_like(ink)
    for tile in range(len(tiles)):
        similarity[tiles[tile, 0], tiles[tile, 1]] = found[tile, _SIMILARITY]
    shifts, gains = np.empty((*ink.shape, 2), np.float32), np.full_like(ink, gain)
    shifts[:, :, 0], shifts[:, :, 1] = shift_x, shift_y
    _smooth(middles, found, 0.5 if may_slip else 1.2, shifts, gains)
    return ink, similarity, shifts, gains


@kernel
def _starts(
    stored: Pixels, query: Pixels, middles: Pixels, seeds: Floats, shift_x: float, shift_y: float, space: Floats
) -> Floats:
    """Tiles to grow from, each with a shift and its correlation: one at each seed, and a few at the expected shift.

    The best comes first, since the same syllable in another word fits too, and would keep the right fit out.
    """
    if not len(middles):
        return np.empty((0, 4), np.float32)
    spread = np.arange(0, len(middles), len(middles) // _SEEKS + 1)
    starts = np.empty((len(seeds) + len(spread), 4), np.float32)
    for index, start in enumerate(starts):
        if index < len(seeds):
            x, y, query_x, query_y = seeds[index]
            tile = (np.abs(middles[:, 0] - x) + np.abs(middles[:, 1] - y)).argmin()
            start[1], start[2] = query_x - x, query_y - y
        else:
            tile, start[1], start[2] = spread[index - len(seeds)], shift_x, shift_y
        fit = climb(stored, query, middles[tile, 0], middles[tile, 1], float(start[1]), float(start[2]), 1.0, space)
        start[0], start[3] = tile, fit[_SIMILARITY]
    return starts[np.argsort(-starts[:, 3])]


@kernel
def _smooth(middles: Pixels, found: Floats, softness: float, shifts: Floats, gains: Floats) -> None:
    """Each tile follows the nearest patch of found tiles alone: a label does not bend towards the cover under it."""
    nearest, chosen = np.full(gains.shape, np.inf, np.float32), np.flatnonzero(found[:, _SIMILARITY])
    known = np.empty((7, len(chosen)), np.float32)
    for seed in chosen[found[chosen, _PATCH] == chosen]:
        patch = chosen[found[chosen, _PATCH] == seed]
        for index, tile in enumerate(patch):
            _note(known, index, middles[tile], found[tile])
        for row, column in np.ndindex(gains.shape):
            apart = np.float32(1e9)
            for index in range(len(patch) if len(patch) < len(chosen) else 0):
                apart = min(apart, np.float32(abs(column + 0.5 - known[0, index]) + abs(row + 0.5 - known[1, index])))
            if apart < nearest[row, column]:
                smooth = _average(known, len(patch), (column + 0.5) * TILE_WIDTH, (row + 0.5) * TILE_HEIGHT, softness)
                shifts[row, column, 0], shifts[row, column, 1], gains[row, column], _ = smooth
                nearest[row, column] = apart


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
def _fit(
    stored: Pixels, query: Pixels, middle: Pixels, x: float, y: float, stretch: float, enough: float, space: Floats
) -> tuple[float, float, float, float, float]:
    """The best fit of one tile near the shift x, y: the start of a row of `found`.

    Other stretches are tried unless the correlation is `enough`.
    """
    best = climb(stored, query, middle[0], middle[1], x, y, stretch, space)
    if best[_SIMILARITY] < enough:
        to_beat, tried = best[_SIMILARITY] + _BETTER_STRETCHED, stretch
        for slip in _SLIPS:
            if abs(slip - tried) > 0.02:
                other = climb(stored, query, middle[0], middle[1], x, y, slip, space)
                if other[_SIMILARITY] > max(to_beat, SURE):
                    best, stretch, to_beat = other, slip, other[_SIMILARITY]
    return best[0], best[1], best[2], best[3], stretch


@kernel
def _is_under_marks(similarity: float, gain: float, usual_gain: float) -> bool:
    return similarity >= _FITTING_UNDER_MARKS and gain >= 0.8 * usual_gain > 0


@kernel
def _grow(
    stored: Pixels,
    query: Pixels,
    middles: Pixels,
    found: Floats,
    seed: int,
    x: float,
    y: float,
    may_slip: bool,
    space: Floats,
    usual_gain: float,
) -> None:
    """Aligns the tiles not yet found, outwards from `seed` at the shift x, y.

    The seed has to be sure of its fit, unless `usual_gain` gives the gain that it would have under marks.
    """
    # The seed tries every stretch, since the other tiles start from its own.
    fit = _fit(stored, query, middles[seed], float(x), float(y), 1.0, 1.0 if may_slip else -1.0, space)
    if fit[_SIMILARITY] < SURE and not _is_under_marks(fit[_SIMILARITY], fit[_GAIN], usual_gain):
        return
    least = _LEAST_PATCH if found[:, _SIMILARITY].any() else min(0.25 * len(middles), _LEAST_PATCH)
    enough = _WORTH_STRETCHING if may_slip else -1.0
    patch, size = np.full(len(middles), seed), 1
    found[seed], known = (*fit, np.float64(seed)), np.empty((7, len(middles)), np.float32)
    _note(known, 0, middles[seed], found[seed])
    for tile in np.argsort((middles[:, 0] - middles[seed, 0]) ** 2 + (middles[:, 1] - middles[seed, 1]) ** 2):
        if not found[tile, _SIMILARITY]:
            across, down, gain, stretch = _average(known, size, float(middles[tile, 0]), float(middles[tile, 1]), 0.3)
            fit = _fit(stored, query, middles[tile], across, down, stretch, enough, space)
            usual = max(gain, 0.9 * found[seed, _GAIN])
            if fit[_SIMILARITY] >= SURE or _is_under_marks(fit[_SIMILARITY], fit[_GAIN], usual):
                found[tile], patch[size] = (*fit, np.float64(seed)), tile
                _note(known, size, middles[tile], found[tile])
                size += 1
    if size < least:
        for tile in patch[:size]:
            found[tile] = 0


@kernel
def _note(known: Floats, index: int, middle: Pixels, found: Floats) -> None:
    """Makes a found tile a column of `known`: a layout over which `_average` is vectorised."""
    known[0, index], known[1, index] = middle[0] / TILE_WIDTH, middle[1] / TILE_HEIGHT
    known[2, index], known[3, index], known[4, index] = found[_SHIFT_X], found[_SHIFT_Y], found[_GAIN]
    known[5, index] = max(found[_SIMILARITY] - SURE + 0.03, 0.03) ** 2
    known[6, index] = (found[_STRETCH] - 1) * TILE_WIDTH


@kernel
def _average(known: Floats, count: int, x: float, y: float, softness: float) -> tuple[float, float, float, float]:
    """The shift, gain and stretch at x, y: that of the first `count` tiles, the near and well-fitting counting most."""
    column, row, least = np.float32(x / TILE_WIDTH), np.float32(y / TILE_HEIGHT), np.float32(softness)
    shift_x = shift_y = gain = slope = total = np.float32(0)
    for tile in range(count):
        across, down = column - known[0, tile], row - known[1, tile]
        apart = least + across * across + down * down
        weight = known[5, tile] / (apart * apart * apart)
        shift_x += weight * (known[2, tile] + known[6, tile] * min(max(across, np.float32(-2)), np.float32(2)))
        shift_y, gain = shift_y + weight * known[3, tile], gain + weight * known[4, tile]
        slope, total = slope + weight * known[6, tile], total + weight
    share = 1 / np.float64(total)
    return shift_x * share, shift_y * share, gain * share, 1 + slope * share / TILE_WIDTH
