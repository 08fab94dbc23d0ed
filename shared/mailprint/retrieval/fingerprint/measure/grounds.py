"""Divides the query into grounds: patches of even tone, such as its paper, a label or what covers one side.

Ink that is missing from the letter's own paper was never there. On another ground, it may only lie underneath.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.vision.layer import Layer, cell_middles

_STEP = 0.025  # of the tone, within two millimetres; light changes more slowly
_ACROSS = 0.5  # of a side of the face
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Grounds(NamedTuple):
    numbers: Pixels
    """For each cell. It is 0 on an edge, and where the tone is uneven."""
    areas: Pixels
    is_wide: Pixels
    """For each number: its cells, and whether it reaches farther across the face than a label would."""


def find_grounds(dark: Layer) -> Grounds:
    tones = cell_middles(dark.ground)
    is_even = cv2.morphologyEx(tones, cv2.MORPH_GRADIENT, _NEIGHBOURS) <= cv2.convertScaleAbs(
        tones, alpha=_STEP, beta=dark.grain / 2
    )
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(is_even.view(np.uint8), connectivity=4)
    stats[0] = 0
    sides = stats[:, [cv2.CC_STAT_HEIGHT, cv2.CC_STAT_WIDTH]]
    return Grounds(numbers, stats[:, cv2.CC_STAT_AREA], (sides > _ACROSS * np.array(tones.shape)).any(axis=1))
