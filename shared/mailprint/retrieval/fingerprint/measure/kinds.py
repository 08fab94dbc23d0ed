"""What a region's ink is, print or handwriting or a picture, by what the spot network said at a few points of it.

Spots lie where the inks disagree: often beside the print, at a label's edge or on a scrap of the picture under it. So
each speaks only for the ink around it, and the rest of the ink may have to be sampled.
"""

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.evidence import SpotFact
from mailprint.retrieval.fingerprint.measure.growth import TILE_HEIGHT, TILE_WIDTH

_SAMPLES = 3


@kernel
def kinds_of_ink(tile_ink: Floats, points: Pixels, spots: Floats) -> tuple[float, float]:
    """The shares of the ink that are handwriting and a picture."""
    handwriting = picture = 0.0
    for row, column in np.argwhere(tile_ink):
        written = drawn = 0.0
        total = 1e-30
        for index, (x, y) in enumerate(points):
            apart = 1 + (x / TILE_WIDTH - column - 0.5) ** 2 + (y / TILE_HEIGHT - row - 0.5) ** 2
            say = (spots[index, SpotFact.INK.value] / apart) ** 2
            written += say * spots[index, SpotFact.HANDWRITING.value]
            drawn, total = drawn + say * spots[index, SpotFact.PICTURE.value], total + say
        handwriting += tile_ink[row, column] * written / total
        picture += tile_ink[row, column] * drawn / total
    ink = float(tile_ink.sum()) + 1
    return handwriting / ink, picture / ink


@kernel
def samples_of_ink(tile_ink: Floats, own: Pixels) -> Pixels:
    """The x and y of a few points that share the ink evenly among them, each the darkest of its tile."""
    so_far = np.cumsum(tile_ink.T.copy().ravel())
    tiles = np.unique(np.searchsorted(so_far, so_far[-1] * (np.arange(_SAMPLES) + 0.5) / _SAMPLES))
    points = np.empty((len(tiles), 2), np.int64)
    for index, tile in enumerate(tiles):
        left, top = tile // len(tile_ink) * TILE_WIDTH, tile % len(tile_ink) * TILE_HEIGHT
        down, across = divmod(own[top : top + TILE_HEIGHT, left : left + TILE_WIDTH].argmax(), TILE_WIDTH)
        points[index, 0], points[index, 1] = left + across, top + down
    return points
