"""Reduces the blocks of a face to the ink that is stored."""

import cv2
import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.record.ink import Ink, Region
from mailprint.record.tones import DARKEST
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.face import Face
from mailprint.vision.levels import quantile
from mailprint.vision.segment import Block

_LEAST_CELLS = 40  # square millimetres: about one printed word of ten letters
_FOUR_TONES = (0.24, 0.5, 0.76)  # two tones alone lose a 6 against an 8 in their edge noise
_TWO_TONES = (0.45,) * DARKEST
_FAINTEST_FULL_INK = 40
_DARKNESSES = np.arange(256.0)


def has_enough_ink(face: Face) -> bool:
    return sum(cv2.countNonZero(cells.shaped) * sort.step for sort, cells in face.cells.items()) >= _LEAST_CELLS


def extract_ink(face: Face) -> Ink:
    """A region for each block, in order. Raises `TooLittleInk`."""
    if not has_enough_ink(face) or not face.blocks:
        raise TooLittleInk(f"the letter shows less than the {_LEAST_CELLS} square millimetres of print that are needed")
    return Ink(face.size, tuple(_region(face, block) for block in face.blocks), face.bilevel)


def _region(face: Face, block: Block) -> Region:
    darkness = face.layer(block.sort).darkness(block.box) * block.mask()
    full = max(_full_ink(darkness), face.cells[block.sort].best // 2, _FAINTEST_FULL_INK)
    steps = np.array(_TWO_TONES if block.is_texture else _FOUR_TONES)
    tones = cv2.LUT(darkness, (full * steps).searchsorted(_DARKNESSES, "right").astype(np.uint8))
    x, y, width, height = (side * block.sort.step for side in block.box)
    return Region.of((x, y, width, height), block.sort, full, tones)


def _full_ink(darkness: Pixels) -> int:
    """Tones are relative to the block's own ink, so that pencil keeps as much detail as toner."""
    sample = darkness[::2, ::2]
    darkest = quantile(sample, 0.98, above=16)
    return quantile(sample, 0.82, above=darkest // 5)
