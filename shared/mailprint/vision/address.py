"""How much each block of a face looks like an address, in any script and with no reading."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import MM
from mailprint.vision.face import Face
from mailprint.vision.segment import CELL, Block

_ADDRESS_CELLS = 250
_SEVERAL_LINES = 6 * MM / CELL  # inked cells in a column


@dataclass(frozen=True)
class Appraisal:
    cells: int
    """Square millimetres of ink."""
    print_share: int
    address_likeness: int
    """As in a stored `Region`."""


def appraise(face: Face, block: Block) -> Appraisal:
    """An address is several lines of print outside any picture, and seldom in a corner, whichever way up it lies."""
    inked = block.cut(face.inked)
    printed = cv2.subtract(inked, block.cut(face.pictures))
    cells, moments = cv2.countNonZero(inked), cv2.moments(printed, binaryImage=True)
    if not (area := moments["m00"]):
        return Appraisal(cells, 0, 0)
    x = (block.box[0] + moments["m10"] / area * CELL) / face.size[0] - 0.5
    y = (block.box[1] + moments["m01"] / area * CELL) / face.size[1] - 0.5
    heights = np.sort(printed.sum(axis=0))
    several_lines = min(int(heights[len(heights) * 4 // 5]) / _SEVERAL_LINES, 1) ** 2
    central = math.exp(-((x / 0.5) ** 2) - (y / 0.4) ** 2)
    likeness = math.sqrt(min(area / _ADDRESS_CELLS, 1)) * (area / cells) ** 2 * several_lines * central
    return Appraisal(cells, round(100 * area / cells), round(255 * likeness))
