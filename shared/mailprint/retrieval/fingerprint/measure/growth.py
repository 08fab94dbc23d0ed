"""Follows one motion of the print outwards from a tile that fits, each tile moving only a little from its neighbours.

Paper bulges and belts flutter or slip, so no single transform fits; yet a word cannot slide along its line to where it
happens to fit. All positions are in coarse pixels.
"""

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.measure.correlation import climb

TILE_WIDTH, TILE_HEIGHT = 20, 16  # 5 x 4 mm
SURE = 0.7
"""The correlation from which a tile counts as found."""
SHIFT_X, SHIFT_Y, GAIN, SIMILARITY, _STRETCH, STEERING = range(6)
"""The columns of a tile's fit. The last says how much it counts in placing the others; all are 0 if it has no fit."""
_X, _Y = STEERING + 1, STEERING + 2  # guides have these besides

_FITTING_UNDER_MARKS = 0.45  # added ink lowers the correlation but, unlike other print, not the gain
_GOOD = 0.85  # a tile that fits worse than this and also strays from its neighbours may be at a wrong stroke
_STRAYING = 1.5
_WORTH_STRETCHING, _BETTER_STRETCHED = 0.88, 0.02  # correlations
_SLIPS = (1.0, 0.82, 0.87, 0.93, 1.07, 1.13, 1.2)  # the stretches that are tried where the belt may have slipped
_ON_TRIAL, _TO_PASS = 12, 3  # of the tiles nearest to the first


@kernel
def grow(
    stored: Pixels,
    query: Pixels,
    middles: Pixels,
    first: int,
    x: float,
    y: float,
    may_slip: bool,
    space: Floats,
    usual_gain: float,
    fits: Floats,
) -> None:
    """Fills in the fit of each tile, outwards from the `first` at the shift x, y.

    That one has to be sure of its fit, unless `usual_gain` gives the gain that it would have under marks.
    """
    fits[:] = 0
    # The first tile tries every stretch, since the others start from its own.
    fit = _fit(stored, query, middles[first], float(x), float(y), 1.0, 1.0 if may_slip else -1.0, space)
    if fit[SIMILARITY] < SURE and not _is_under_marks(fit[SIMILARITY], fit[GAIN], usual_gain):
        return
    fits[first] = (*fit, _steering(fit[SIMILARITY], may_slip))
    guides, count, found, trend = np.empty((_Y + 1, len(middles)), np.float32), 1, 1, (0.0, 0.0)
    _note(guides, 0, middles[first], fits[first])
    enough = _WORTH_STRETCHING if may_slip else -1.0
    outwards = np.argsort((middles[:, 0] - middles[first, 0]) ** 2 + (middles[:, 1] - middles[first, 1]) ** 2)
    for tried, tile in enumerate(outwards[1:]):
        if tried == _ON_TRIAL and found < _TO_PASS:
            break
        column, row = middles[tile, 0] / TILE_WIDTH, middles[tile, 1] / TILE_HEIGHT
        across, down, gain, stretch = average(guides, count, trend, column, row, 0.3)
        fit = _fit(stored, query, middles[tile], across, down, stretch, enough, space)
        similarity, strays = fit[SIMILARITY], max(abs(fit[SHIFT_X] - across), abs(fit[SHIFT_Y] - down)) > _STRAYING
        is_marked = _is_under_marks(similarity, fit[GAIN], max(gain, 0.9 * fits[first, GAIN])) and not strays
        if similarity >= SURE or is_marked:
            steers = similarity >= (_GOOD if strays and not may_slip else SURE) or usual_gain > 0
            fits[tile], found = (*fit, steers * _steering(similarity, may_slip)), found + 1
            if steers:
                _note(guides, count, middles[tile], fits[tile])
                count += 1
                if count < 32 or count % 16 == 0:
                    trend = trend_of(guides, count, may_slip)


@kernel
def _fit(
    stored: Pixels, query: Pixels, middle: Pixels, x: float, y: float, stretch: float, enough: float, space: Floats
) -> tuple[float, float, float, float, float]:
    """The best fit of one tile near the shift x, y. Other stretches are tried unless the correlation is `enough`."""
    best = climb(stored, query, middle[0], middle[1], x, y, stretch, space)
    if best[SIMILARITY] < enough:
        to_beat, tried = best[SIMILARITY] + _BETTER_STRETCHED, stretch
        for slip in _SLIPS:
            if abs(slip - tried) > 0.02:
                other = climb(stored, query, middle[0], middle[1], x, y, slip, space)
                if other[SIMILARITY] > max(to_beat, SURE):
                    best, stretch, to_beat = other, slip, other[SIMILARITY]
    return best[0], best[1], best[2], best[3], stretch


@kernel
def _is_under_marks(similarity: float, gain: float, usual_gain: float) -> bool:
    return similarity >= _FITTING_UNDER_MARKS and gain >= 0.8 * usual_gain > 0


@kernel
def _steering(similarity: float, may_slip: bool) -> float:
    """A tile that a frame or a mark pulls aside fits worse. So does one at a slip, though it is in its place."""
    return float(max(similarity - SURE + 0.03, 0.03) ** (2 if may_slip else 4))


@kernel
def guides_of(middles: Pixels, fits: Floats) -> Floats:
    """The tiles that steer, a column each: a layout over which `average` is vectorised."""
    steering = np.flatnonzero(fits[:, STEERING])
    guides = np.empty((_Y + 1, len(steering)), np.float32)
    for index, tile in enumerate(steering):
        _note(guides, index, middles[tile], fits[tile])
    return guides


@kernel
def _note(guides: Floats, index: int, middle: Pixels, fit: Floats) -> None:
    for value in (SHIFT_X, SHIFT_Y, GAIN, STEERING):
        guides[value, index] = fit[value]
    guides[_X, index], guides[_Y, index] = middle[0] / TILE_WIDTH, middle[1] / TILE_HEIGHT
    guides[_STRETCH, index] = (fit[_STRETCH] - 1) * TILE_WIDTH


@kernel
def trend_of(guides: Floats, count: int, may_slip: bool) -> tuple[float, float]:
    """How the shift in x and in y changes from one column of tiles to the next. A slip is no trend."""
    middle, spread, stretch, turn = guides[_X, :count].mean(), 12.0, 0.0, 0.0  # so that a few tiles claim neither
    for tile in range(count):
        across = guides[_X, tile] - middle
        spread += across * across
        stretch, turn = stretch + across * guides[SHIFT_X, tile], turn + across * guides[SHIFT_Y, tile]
    return 0.0 if may_slip else stretch / spread, turn / spread


@kernel
def average(
    guides: Floats, count: int, trend: tuple[float, float], column: float, row: float, softness: float
) -> tuple[float, float, float, float]:
    """The shift, gain and stretch at a point, by the first `count` guides. The near and well-fitting count most."""
    x, y, least, two = np.float32(column), np.float32(row), np.float32(softness), np.float32(2)
    shift_x = shift_y = gain = slope = beside = total = np.float32(0)
    for tile in range(count):
        across, down = x - guides[_X, tile], y - guides[_Y, tile]
        apart = least + across * across + down * down
        weight = guides[STEERING, tile] / (apart * apart * apart)
        shift_x += weight * (guides[SHIFT_X, tile] + guides[_STRETCH, tile] * min(max(across, -two), two))
        shift_y, gain = shift_y + weight * guides[SHIFT_Y, tile], gain + weight * guides[GAIN, tile]
        slope, beside, total = slope + weight * guides[_STRETCH, tile], beside + weight * across, total + weight
    share = 1 / np.float64(total)
    across, down = (shift_x + trend[0] * beside) * share, (shift_y + trend[1] * beside) * share
    return across, down, gain * share, 1 + slope * share / TILE_WIDTH
