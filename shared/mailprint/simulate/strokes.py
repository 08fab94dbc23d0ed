"""Stand-ins for Chinese characters, since neither Pillow nor OpenCV carries a font with them.

They mean nothing, but are built as real ones are: dense, square, and of parts that many characters share.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import Pixels
from mailprint.simulate.canvas import pick, seeded

_CANVAS = 128
_RADICALS = 90
# The left, top, width and height of each part, in a unit square.
_ARRANGEMENTS: tuple[list[tuple[float, float, float, float]], ...] = (
    [(0, 0, 1, 1)],
    [(0, 0, 0.34, 1), (0.44, 0, 0.56, 1)],
    [(0, 0, 1, 0.38), (0, 0.48, 1, 0.52)],
    [(0, 0, 0.32, 1), (0.42, 0, 0.58, 0.44), (0.42, 0.54, 0.58, 0.46)],
)


@cache
def _radical(number: int) -> list[NDArray[np.float64]]:
    rng = seeded("radical", number)
    strokes = []
    for y in rng.choice([0.05, 0.35, 0.65, 0.95], rng.integers(1, 4), replace=False):
        inset = pick(rng, (0, 0, 0.2))
        strokes.append([(inset, y), (1 - inset, y)])
    x, y = pick(rng, (0.3, 0.5, 0.5, 0.7)), pick(rng, (0.05, 0.35))
    others = [
        [(x, 0), (x, 1)],
        [(x, y), (x, 1), (x - 0.2, 0.9)],
        [(0.1, 0.95), (0.1, y), (0.9, y), (0.9, 0.95)],
        [(x, y), (x - 0.1, 0.65), (0, 1)],
        [(x, y + 0.1), (x + 0.15, 0.75), (1, 1)],
        [(0.1, 0.1), (0.3, 0.25)],
    ]
    strokes += [others[i] for i in rng.choice(len(others), rng.integers(2, 4), replace=False)]
    return [np.array(stroke, float) for stroke in strokes]


@cache
def _character(character: str, thickness: int) -> Pixels:
    rng = seeded("character", character)
    mask = np.zeros((_CANVAS, _CANVAS), np.uint8)
    for left, top, width, height in pick(rng, _ARRANGEMENTS):
        for stroke in _radical(int(rng.integers(_RADICALS))):
            points = (0.09 + 0.82 * (stroke * (width, height) + (left, top))) * _CANVAS
            cv2.polylines(mask, [points.astype(np.int32)], False, 255, thickness, cv2.LINE_AA)
    return mask


def stand_in(character: str, size: int, weight: int) -> Pixels:
    """A square mask, always the same for the same character."""
    return cv2.resize(_character(character, 2 + weight // 110), (size, size), interpolation=cv2.INTER_AREA)
