"""Groups the ink of a face into blocks: an address, a stamp, a line of advertising."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, Box, Pixels
from mailprint.record.jit import kernel

CELL = 8
"""The side of the squares that blocks are made of, in pixels of ink: a millimetre."""
MAX_BLOCKS = 24
_FAINTEST_INK = 12  # of 255; anything fainter is paper grain, a streak or a crease
_LEAST_CELLS = 8
_GAP = np.ones((7, 9), np.uint8)  # in cells: lines and words this close belong together
_RULE = np.ones((1, 13), np.uint8)
_FRINGE = np.ones((11, 11), np.uint8)
_SMALLEST_PICTURE = np.ones((11, 11), np.uint8)
_STRAIGHT = 0.7  # coherence of the edges, from 0 to 1
_MARGIN = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Block:
    box: Box
    cells: Pixels
    """Nonzero for each cell of the box that belongs to the block."""

    def window(self, cells: Pixels) -> Pixels:
        """A view of the block's box in an array of the face's cells."""
        x, y, width, height = self.box
        return cells[y // CELL : (y + height) // CELL, x // CELL : (x + width) // CELL]

    def cut(self, cells: Pixels) -> Pixels:
        """The same, with 0 for the cells that are not the block's."""
        return cv2.bitwise_and(self.window(cells), self.cells)

    def mask(self, step: int = 1) -> Pixels:
        """Which pixels of the box belong to the block, with pixels `step` times the size of the ink's."""
        return cv2.resize(self.cells, None, fx=CELL // step, fy=CELL // step, interpolation=cv2.INTER_NEAREST) > 0


def inked_cells(darkness: Pixels, paper: Pixels) -> tuple[Pixels, Pixels]:
    """1 for each cell with ink other than a long straight rule; and for those of them with shaped ink, such as a glyph.

    Both images are coarse.
    """
    half = cv2.resize(darkness, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    peaks = np.ascontiguousarray(cv2.dilate(half, np.ones((2, 2), np.uint8))[1::2, 1::2])
    peaks[0] = peaks[-1] = peaks[:, 0] = peaks[:, -1] = 0  # the shadow of the letter's edge
    counts = np.cumsum(cv2.calcHist([peaks], [0], None, [256], [0, 256]).ravel()[::-1])
    strong = 255 - int(np.searchsorted(counts, 60))  # the darkness of the letter's best 60 square millimetres
    inked: Pixels = cv2.threshold(peaks, max(_FAINTEST_INK, 0.14 * strong), 1, cv2.THRESH_BINARY)[1]
    contrast = cv2.multiply(peaks, _tones(paper), scale=1 / 255)  # in grey levels, which is how noise comes
    sample = np.sort(contrast[::4, ::4], axis=None, kind="stable")
    inked &= contrast > 2 * int(sample[len(sample) // 3]) + 1
    shaped = _shaped_cells(darkness, inked)
    straight: Pixels = inked - shaped
    # A window's frame stays put while the address behind it slides.
    level = _morphed(cv2.dilate(straight, np.ones((2, 1), np.uint8)), cv2.MORPH_OPEN, _RULE)
    upright = _morphed(cv2.dilate(straight, np.ones((1, 2), np.uint8)), cv2.MORPH_OPEN, _RULE.T)
    corners = cv2.min(cv2.dilate(level, np.ones((1, 7), np.uint8)), cv2.dilate(upright, np.ones((7, 1), np.uint8)))
    frames = cv2.max(cv2.min(straight, cv2.max(level, upright)), corners)
    return cv2.subtract(inked, frames), cv2.subtract(shaped, corners)


def picture_cells(paper: Pixels) -> Pixels:
    """1 for each cell of a picture: an area wider than a crease where the paper's tone varies. `paper` is coarse."""
    tone, around = _tones(paper), np.ones((5, 5), np.uint8)
    uneven = cv2.erode(tone, around) <= cv2.convertScaleAbs(cv2.dilate(tone, around), alpha=0.86)
    wide = _morphed(_morphed(uneven.view(np.uint8), cv2.MORPH_CLOSE, _MARGIN), cv2.MORPH_OPEN, _SMALLEST_PICTURE)
    return _morphed(wide, cv2.MORPH_CLOSE, _SMALLEST_PICTURE)


def _tones(paper: Pixels) -> Pixels:
    step = CELL // COARSE
    return np.ascontiguousarray(paper[step // 2 :: step, step // 2 :: step])


def find_blocks(inked: Pixels, shaped: Pixels, pictures: Pixels) -> tuple[Block, ...]:
    """The `MAX_BLOCKS` blocks with the most inked cells, largest first.

    Only shaped ink joins up, and print never joins a picture: a crease or a piece of a frame would otherwise tie the
    address to print that the whole mailing shares.
    """
    near = cv2.boxFilter(shaped, -1, (5, 5), normalize=False)
    shaped = cv2.min(shaped, (near >= 3).view(np.uint8))  # lone specks would bridge gaps
    strokes = cv2.subtract(inked, shaped)
    found = [*_groups(shaped & (1 - pictures), strokes), *_groups(shaped & pictures, strokes)]
    return tuple(block for _, block in sorted(found, key=lambda entry: -entry[0])[:MAX_BLOCKS])


def _morphed(cells: Pixels, operation: int, shape: Pixels) -> Pixels:
    """With blank cells beyond the edge, or closing would draw blocks out to the edge of the letter."""
    pad = max(shape.shape) // 2
    padded = cv2.copyMakeBorder(cells, pad, pad, pad, pad, cv2.BORDER_CONSTANT)
    return cv2.morphologyEx(padded, operation, shape, borderValue=(0,))[pad:-pad, pad:-pad]


def _groups(cells: Pixels, strokes: Pixels) -> Iterator[tuple[int, Block]]:
    """Each group of near cells and its size. Its block takes in the straight `strokes` around it, such as a lone 1."""
    if cv2.countNonZero(cells) < _LEAST_CELLS:
        return
    count, labels = cv2.connectedComponents(_morphed(cells, cv2.MORPH_CLOSE, _GAP), connectivity=8)
    sizes, extents = _census(labels, cells, count)
    reach = len(_FRINGE) // 2 + len(_MARGIN) // 2
    for label in np.argsort(-sizes, kind="stable")[:MAX_BLOCKS]:
        if sizes[label] < _LEAST_CELLS:
            return
        left, top, right, bottom = extents[label].tolist()
        left, top = max(left - reach, 0), max(top - reach, 0)
        around = np.s_[top : bottom + reach, left : right + reach]
        core = (labels[around] == int(label)).view(np.uint8)
        whole = cv2.dilate(core | cv2.dilate(core, _FRINGE) & strokes[around], _MARGIN)
        x, y, width, height = cv2.boundingRect(whole)
        box = (left + x) * CELL, (top + y) * CELL, width * CELL, height * CELL
        yield int(sizes[label]), Block(box, whole[y : y + height, x : x + width].copy())


@kernel
def _census(labels: Pixels, cells: Pixels, count: int) -> tuple[Pixels, Pixels]:
    """How many of `cells` each label has, and its left, top, right and bottom."""
    sizes, extents = np.zeros(count, np.int64), np.zeros((count, 4), np.int64)
    extents[:, :2] = max(labels.shape)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label > 0:
                sizes[label] += cells[y, x]
                extents[label, 0], extents[label, 1] = min(extents[label, 0], x), min(extents[label, 1], y)
                extents[label, 2], extents[label, 3] = max(extents[label, 2], x + 1), y + 1
    return sizes, extents


@kernel
def _shaped_cells(darkness: Pixels, inked: Pixels) -> Pixels:
    """The inked cells around which edges run in more than one direction, as a glyph's do and a line's do not."""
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
