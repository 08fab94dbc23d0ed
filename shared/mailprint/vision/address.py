"""How much each block of a face looks like an address, in any script and with no reading."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Pixels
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


def inked_part(face: Face, block: Block) -> Pixels:
    return cv2.bitwise_and(_cells_of(face.inked, block), block.cells)


def appraise(face: Face, blocks: list[Block]) -> list[Appraisal]:
    """An address is several lines of print on even paper, and seldom in a corner, whichever way up it lies."""
    step, around = CELL // COARSE, np.ones((5, 5), np.uint8)
    tone = np.ascontiguousarray(face.paper[step // 2 :: step, step // 2 :: step])
    even = cv2.compare(cv2.erode(tone, around), cv2.convertScaleAbs(cv2.dilate(tone, around), alpha=0.86), cv2.CMP_GT)
    return [_appraisal(face, block, even) for block in blocks]


def _appraisal(face: Face, block: Block, even: Pixels) -> Appraisal:
    inked = inked_part(face, block)
    printed = inked & _cells_of(even, block)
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


def _cells_of(cells: Pixels, block: Block) -> Pixels:
    x, y, width, height = (side // CELL for side in block.box)
    return cells[y : y + height, x : x + width]
