"""Which cells of a face hold ink, of which sort, and whether it has the shape of print."""

from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import CELL, COARSE, Pixels
from mailprint.record.jit import kernel
from mailprint.vision.layer import Layer, cell_middles, halved
from mailprint.vision.levels import level_of_highest, quantile

_FAINTEST_INK = 10  # of 255; anything fainter is paper grain, a streak or a crease
_FAINTEST_BROAD_INK = 90  # shadows and folds are broad too
_VISIBLE, _VISIBLE_LIGHT, _STRONG = 0.15, 0.22, 0.36  # of the face's best ink
_BEST_CELLS = 60
_RULE = np.ones((1, 13), np.uint8)
_SMALLEST_PICTURE = np.ones((11, 11), np.uint8)
_SMALLEST_LABEL = np.ones((5, 13), np.uint8)  # less 2 mm on each side
_UNEVEN, _PLAIN = 0.86, 0.96  # the darkest ground within 2 mm, over the lightest
_NEIGHBOURS = np.ones((3, 3), np.uint8)
_STRAIGHT = 0.7  # coherence of the edges, from 0 to 1
_LIGHT_INK_STEPS = 0.008  # the mean step between neighbouring cells, as a share of white


@dataclass(frozen=True)
class Cells:
    """An array has 1 or 0 for each cell of a layer."""

    inked: Pixels
    """With ink other than a long straight rule."""
    shaped: Pixels
    """Those of them around which edges run in several directions, as a glyph's do and a line's do not."""
    strong: Pixels
    """With ink that is not much fainter than the face's best, as what shows through the paper is."""
    pictures: Pixels
    """In an area, wider than a crease, where the ground's tone varies."""
    paper: Pixels
    """On an even ground, be it only a label in a picture. Between the two lies the fringe of a picture."""
    best: int
    """The darkness of the face's best ink."""


def print_cells(dark: Layer, light: Layer | None, lit: Pixels) -> list[Cells]:
    """The cells of the dark layer, and of the light one if there is any. `lit` is from `light_ink_cells`.

    The gaps between light strokes count as dark ink too, so nothing is lost where it is unclear which is the ground.
    """
    dark_peaks = _peaks(dark.coarse)
    if not light:
        return [_cells(dark, dark_peaks, _VISIBLE, level_of_highest(dark_peaks, _BEST_CELLS))]
    light_peaks = _peaks(light.coarse) * lit
    best = level_of_highest(cv2.max(dark_peaks, light_peaks), _BEST_CELLS)
    return [_cells(dark, dark_peaks, _VISIBLE, best), _cells(light, light_peaks, _VISIBLE_LIGHT, best)]


def _cells(layer: Layer, peaks: Pixels, visible: float, best: int) -> Cells:
    contrast = cv2.multiply(peaks, cell_middles(layer.white), scale=1 / 255)  # in grey levels, as noise comes
    noise = max(2 * quantile(contrast[::4, ::4], 1 / 3), 1.5 * layer.grain) + 2
    inked = ((peaks > max(_FAINTEST_INK, visible * best)) & (contrast > noise)).view(np.uint8)
    strong = (peaks > _STRONG * best).view(np.uint8)
    return Cells(*_without_rules(layer, inked), strong, *_pictures_and_paper(layer), best)


def broad_cells(without_print: Layer, dark: Cells) -> Cells:
    """`without_print` is the broad layer of the face's ground: from afar, a line of print is a broad stroke too."""
    inked, step = (_peaks(without_print.coarse) > _FAINTEST_BROAD_INK).view(np.uint8), without_print.sort.step
    pictures = dark.pictures[step // 2 :: step, step // 2 :: step][: inked.shape[0], : inked.shape[1]]
    return Cells(inked, inked, inked, np.ascontiguousarray(pictures), np.zeros_like(inked), dark.best)


def light_ink_cells(dark: Layer) -> Pixels:
    """Where the ink is the lighter of two tones. The ground is whichever of them stays level while the other varies."""
    lightest = cell_middles(dark.ground)
    darkest = cv2.dilate(cell_middles(cv2.erode(dark.grey, np.ones((11, 11), np.uint8))), _NEIGHBOURS)
    above, below = _variation(lightest), _variation(darkest)
    excess = cv2.subtract(above, cv2.convertScaleAbs(below, alpha=1.3))
    return (excess > _LIGHT_INK_STEPS * cv2.dilate(cell_middles(dark.white), _NEIGHBOURS) + 1).view(np.uint8)


def _variation(tones: Pixels) -> Pixels:
    """The mean step between cells, in the direction with the smaller: a panel's straight edge has none along itself."""
    across, down = (
        cv2.blur(cv2.morphologyEx(tones, cv2.MORPH_GRADIENT, np.ones(shape, np.uint8)), (11, 11))
        for shape in ((1, 3), (3, 1))
    )
    return cv2.min(across, down)


def _peaks(darkness: Pixels) -> Pixels:
    """The darkness of the darkest quarter of each cell."""
    peaks = np.ascontiguousarray(cv2.dilate(halved(darkness), np.ones((2, 2), np.uint8))[1::2, 1::2])
    peaks[0] = peaks[-1] = peaks[:, 0] = peaks[:, -1] = 0  # the shadow of the letter's edge
    return peaks


def _without_rules(layer: Layer, inked: Pixels) -> tuple[Pixels, Pixels]:
    """The inked and the shaped cells. A window's frame is left out: it stays put while the address behind it slides."""
    shaped = _shaped_cells(layer.coarse, inked)
    straight: Pixels = inked - shaped
    level = morphed(cv2.dilate(straight, np.ones((2, 1), np.uint8)), cv2.MORPH_OPEN, _RULE)
    upright = morphed(cv2.dilate(straight, np.ones((1, 2), np.uint8)), cv2.MORPH_OPEN, _RULE.T)
    corners = cv2.min(cv2.dilate(level, np.ones((1, 7), np.uint8)), cv2.dilate(upright, np.ones((7, 1), np.uint8)))
    frames = cv2.max(cv2.min(straight, cv2.max(level, upright)), corners)
    return cv2.subtract(inked, frames), cv2.subtract(shaped, corners)


def _pictures_and_paper(layer: Layer) -> tuple[Pixels, Pixels]:
    tone, around = cell_middles(layer.ground), np.ones((5, 5), np.uint8)
    darkest, lightest = cv2.add(cv2.erode(tone, around), np.array([layer.grain])), cv2.dilate(tone, around)
    uneven = (darkest < cv2.convertScaleAbs(lightest, alpha=_UNEVEN)).view(np.uint8)
    wide = morphed(morphed(uneven, cv2.MORPH_CLOSE, _NEIGHBOURS), cv2.MORPH_OPEN, _SMALLEST_PICTURE)
    if not cv2.countNonZero(wide):
        return wide, np.ones_like(wide)
    plain = (darkest >= cv2.convertScaleAbs(lightest, alpha=_PLAIN)).view(np.uint8)
    paper = cv2.dilate(morphed(plain, cv2.MORPH_OPEN, _SMALLEST_LABEL), around)
    return cv2.subtract(morphed(wide, cv2.MORPH_CLOSE, _SMALLEST_PICTURE), paper), paper


def morphed(cells: Pixels, operation: int, shape: Pixels) -> Pixels:
    """With blank cells beyond the edge, or closing would draw blocks out to the edge of the letter."""
    pad = max(shape.shape) // 2
    padded = cv2.copyMakeBorder(cells, pad, pad, pad, pad, cv2.BORDER_CONSTANT)
    return cv2.morphologyEx(padded, operation, shape, borderValue=(0,))[pad:-pad, pad:-pad]


@kernel
def _shaped_cells(darkness: Pixels, inked: Pixels) -> Pixels:
    side = CELL // COARSE
    tensor = np.zeros((inked.shape[0], inked.shape[1], 3), np.float32)
    for row in range(1, inked.shape[0] - 1):
        for column in range(1, inked.shape[1] - 1):
            if inked[row, column]:
                xx = yy = xy = 0
                for y in range(row * side, (row + 1) * side):
                    upper, lower = darkness[y, column * side :], darkness[y + 1, column * side :]
                    for x in range(side):
                        falling, rising = np.int64(lower[x + 1]) - upper[x], np.int64(upper[x + 1]) - lower[x]
                        xx, yy, xy = xx + falling * falling, yy + rising * rising, xy + falling * rising
                tensor[row, column, 0], tensor[row, column, 1], tensor[row, column, 2] = xx, yy, xy
    shaped = np.zeros_like(inked)
    for row in range(2, inked.shape[0] - 2):
        for column in range(2, inked.shape[1] - 2):
            if inked[row, column]:
                a = b = c = 0.0
                for y in range(row - 1, row + 2):
                    for x in range(column - 1, column + 2):
                        a, b, c = a + tensor[y, x, 0], b + tensor[y, x, 1], c + tensor[y, x, 2]
                straight = (a - b) ** 2 + 4 * c * c >= (_STRAIGHT * (a + b)) ** 2
                # A barcode's edges are straight too, but it is a row of lines and not one.
                around = inked[row, max(column - 3, 0) : column + 4]
                shaped[row, column] = not straight or (c > 0.3 * (a + b) and around.sum() >= 6)
    return shaped
