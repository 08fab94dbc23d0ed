"""Groups the ink of a face into blocks: an address, a stamp, a line of advertising."""

from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Box, Pixels

CELL = 8
"""The side of the squares that blocks are made of, in pixels of ink: a millimetre."""
MAX_BLOCKS = 24
_FAINTEST_INK = 20  # of 255; anything fainter is paper grain, a streak or a crease
_LEAST_CELLS = 8
_GAP = np.ones((5, 7), np.uint8)  # in cells: lines and words this close belong together
_RULE_LENGTH = round(18 * MM / COARSE / 2) | 1
_MARGIN = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Block:
    box: Box
    cells: Pixels
    """Nonzero for each cell of the box that belongs to the block."""

    def mask(self, step: int = 1) -> Pixels:
        """Which pixels of the box belong to the block, with pixels `step` times the size of the ink's."""
        return cv2.resize(self.cells, None, fx=CELL // step, fy=CELL // step, interpolation=cv2.INTER_NEAREST) > 0


def inked_cells(darkness: Pixels) -> Pixels:
    """Nonzero for each cell that holds ink other than a long straight rule. `darkness` is coarse."""
    half = cv2.resize(darkness, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    # A window's frame would tie the address that slides behind it to the print around it.
    rules = cv2.max(_rules(half, (2, 1), (1, _RULE_LENGTH)), _rules(half, (1, 2), (_RULE_LENGTH, 1)))
    free = cv2.addWeighted(half, 1, cv2.dilate(rules, _MARGIN), -1.4, 0)
    free[:2] = free[-2:] = free[:, :2] = free[:, -2:] = 0  # the shadow of the letter's edge
    peaks = np.ascontiguousarray(cv2.dilate(free, np.ones((2, 2), np.uint8))[1::2, 1::2])
    counts = np.cumsum(cv2.calcHist([peaks], [0], None, [256], [0, 256]).ravel()[::-1])
    strong = 255 - int(np.searchsorted(counts, 60))  # the darkness of the letter's best 60 square millimetres
    return cv2.threshold(peaks, max(0.6 * _FAINTEST_INK, 0.14 * strong), 1, cv2.THRESH_BINARY)[1]


def _rules(half: Pixels, slack: tuple[int, int], length: tuple[int, int]) -> Pixels:
    return cv2.morphologyEx(cv2.dilate(half, np.ones(slack, np.uint8)), cv2.MORPH_OPEN, np.ones(length, np.uint8))


def find_blocks(inked: Pixels) -> tuple[Block, ...]:
    """The `MAX_BLOCKS` blocks with the most inked cells, largest first."""
    inked = inked & (cv2.boxFilter(inked, -1, (5, 5), normalize=False) >= 3)  # lone specks would bridge gaps
    pad = max(_GAP.shape)  # or closing would draw blocks out to the edge of the letter
    padded = cv2.copyMakeBorder(inked, pad, pad, pad, pad, cv2.BORDER_CONSTANT)
    joined = cv2.dilate(cv2.morphologyEx(padded, cv2.MORPH_CLOSE, _GAP), _MARGIN)[pad:-pad, pad:-pad]
    count, labels = cv2.connectedComponents(joined, connectivity=4)
    sizes = np.bincount(labels[inked > 0], minlength=count)
    blocks = []
    for label in np.argsort(-sizes, kind="stable")[:MAX_BLOCKS]:
        if sizes[label] < _LEAST_CELLS:
            break
        cells = (labels == label).view(np.uint8)
        x, y, width, height = cv2.boundingRect(cells)
        box = x * CELL, y * CELL, width * CELL, height * CELL
        blocks.append(Block(box, cells[y : y + height, x : x + width].copy()))
    return tuple(blocks)
