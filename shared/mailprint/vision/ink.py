"""Reduces the blocks of a face to the ink that is stored."""

import math

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Pixels
from mailprint.record.ink import Ink, Region
from mailprint.record.tones import DARKEST, compress
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.face import Face
from mailprint.vision.segment import CELL, Block

_LEAST_CELLS = 40  # square millimetres: about one printed word of ten letters
_MOST_PIXELS = 5_000_000  # a C4 envelope inked from edge to edge
_FINE_CELLS = 900  # beyond this much ink, regions keep two tones, at half the bytes
_ADDRESS_CELLS = 250
_FOUR_TONES = (0.24, 0.5, 0.76)
_TWO_TONES = (0.45,) * DARKEST


def require_ink(face: Face) -> None:
    cells = sum(cv2.countNonZero(_inked(face, block)) for block in face.blocks)
    if cells < _LEAST_CELLS:
        raise TooLittleInk(f"the letter shows {cells} square millimetres of print, and {_LEAST_CELLS} are needed")


def extract_ink(face: Face) -> Ink:
    """A region for each block, in order. Raises `TooLittleInk`."""
    require_ink(face)
    even = _even_paper(face.paper)
    inked = [_inked(face, block) for block in face.blocks]
    printed = [cells & _cells_of(even, block) for cells, block in zip(inked, face.blocks, strict=True)]
    shares = [cv2.countNonZero(part) / cv2.countNonZero(whole) for part, whole in zip(printed, inked, strict=True)]
    likeness = [_address_likeness(face, *facts) for facts in zip(face.blocks, printed, shares, strict=True)]

    regions: dict[int, Region] = {}
    cells = pixels = 0
    for index in sorted(range(len(inked)), key=lambda index: -likeness[index]):
        block = _clipped(face.blocks[index], _MOST_PIXELS - pixels)
        cells, pixels = cells + cv2.countNonZero(inked[index]), pixels + block.box[2] * block.box[3]
        fine = not regions or (cells <= _FINE_CELLS and shares[index] >= 0.5)
        tones = _quantised(face.darkness(block.box) * block.mask(), _FOUR_TONES if fine else _TWO_TONES)
        regions[index] = Region(block.box, round(100 * shares[index]), round(255 * likeness[index]), compress(tones))
    return Ink(face.size, tuple(regions[index] for index in sorted(regions)))


def _cells_of(cells: Pixels, block: Block) -> Pixels:
    x, y, width, height = (side // CELL for side in block.box)
    return cells[y : y + height, x : x + width]


def _inked(face: Face, block: Block) -> Pixels:
    return cv2.bitwise_and(_cells_of(face.inked, block), block.cells)


def _even_paper(paper: Pixels) -> Pixels:
    """1 for each cell around which the paper has one tone."""
    step, around = CELL // COARSE, np.ones((5, 5), np.uint8)
    tone = np.ascontiguousarray(paper[step // 2 :: step, step // 2 :: step])
    return (cv2.erode(tone, around) > 0.86 * cv2.dilate(tone, around)).view(np.uint8)


def _address_likeness(face: Face, block: Block, printed: Pixels, share: float) -> float:
    """From 0 to 1. An address is several lines of print, and seldom in a corner, whichever way up it lies."""
    moments = cv2.moments(printed, binaryImage=True)
    if not (cells := moments["m00"]):
        return 0
    x = (block.box[0] + moments["m10"] / cells * CELL) / face.size[0] - 0.5
    y = (block.box[1] + moments["m01"] / cells * CELL) / face.size[1] - 0.5
    several_lines = min(float(np.percentile(printed.sum(axis=0), 80)) * CELL / (6 * MM), 1) ** 2
    central = math.exp(-((x / 0.5) ** 2) - (y / 0.4) ** 2)
    return math.sqrt(min(cells / _ADDRESS_CELLS, 1)) * share**2 * several_lines * central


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
    return cv2.LUT(darkness, np.digitize(np.arange(256), full * np.array(steps)).astype(np.uint8))
