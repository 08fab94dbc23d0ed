"""Reduces the blocks of a face to the ink that is stored."""

import math

import cv2
import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.record.ink import Ink, Region
from mailprint.record.tones import DARKEST
from mailprint.vision.address import appraise
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.face import Face
from mailprint.vision.segment import CELL, Block

_LEAST_CELLS = 40  # square millimetres: about one printed word of ten letters
_MOST_PIXELS = 5_000_000  # a C4 envelope inked from edge to edge
_FINE_CELLS = 900  # beyond this much ink, regions keep two tones, at half the bytes
_FOUR_TONES = (0.24, 0.5, 0.76)
_TWO_TONES = (0.45,) * DARKEST
_DARKNESSES = np.arange(256.0)


def require_ink(face: Face) -> None:
    cells = sum(cv2.countNonZero(block.cut(face.inked)) for block in face.blocks)
    if cells < _LEAST_CELLS:
        raise TooLittleInk(f"the letter shows {cells} square millimetres of print, and {_LEAST_CELLS} are needed")


def extract_ink(face: Face) -> Ink:
    """A region for each block, in order. Raises `TooLittleInk`."""
    require_ink(face)
    appraisals = [appraise(face, block) for block in face.blocks]
    regions: dict[int, Region] = {}
    cells = pixels = 0
    for index, appraisal in sorted(enumerate(appraisals), key=lambda entry: -entry[1].address_likeness):
        block = _clipped(face.blocks[index], _MOST_PIXELS - pixels)
        cells, pixels = cells + appraisal.cells, pixels + block.box[2] * block.box[3]
        fine = not regions or (cells <= _FINE_CELLS and appraisal.print_share >= 50)
        tones = _quantised(face.darkness(block.box) * block.mask(), _FOUR_TONES if fine else _TWO_TONES)
        regions[index] = Region.of(block.box, appraisal.print_share, appraisal.address_likeness, tones)
    return Ink(face.size, tuple(regions[index] for index in sorted(regions)))


def _clipped(block: Block, pixels: int) -> Block:
    """The middle of the block, no larger than `pixels` unless that is under one cell."""
    x, y, width, height = block.box
    if width * height <= pixels:
        return block
    cut = (1 - math.sqrt(max(pixels, 0) / (width * height))) / 2
    left, top = (min(math.ceil(side * cut), (side - 1) // 2) for side in (width // CELL, height // CELL))
    box = x + left * CELL, y + top * CELL, width - 2 * left * CELL, height - 2 * top * CELL
    return Block(box, block.cells[top : height // CELL - top, left : width // CELL - left])


def _quantised(darkness: Pixels, steps: tuple[float, ...]) -> Pixels:
    """Tones relative to the block's own ink, so that pencil keeps as much detail as toner."""
    counts = np.cumsum(cv2.calcHist([darkness], [0], None, [232], [24, 256]))
    full = max(24 + int(np.searchsorted(counts, 0.85 * counts[-1])), 60)
    return cv2.LUT(darkness, (full * np.array(steps)).searchsorted(_DARKNESSES, "right").astype(np.uint8))
