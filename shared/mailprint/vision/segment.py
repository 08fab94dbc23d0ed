"""Groups the ink of a layer into blocks: an address, a stamp, a line of advertising."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import CELL, Box, Pixels
from mailprint.record.ink import MOST_REGIONS, Sort
from mailprint.record.jit import kernel
from mailprint.vision.cells import Cells, morphed
from mailprint.vision.layer import Layer

_MOST_GROUPS = MOST_REGIONS // 9  # a face is grouped nine times: four for each fine sort of ink, once for the broad
# A group is a block if its cells are worth enough: 30 of a word; else 4 of a clear mark or 8 of a faint one on plain
# paper, or 20 in a picture.
_ENOUGH, _WORD, _MARK, _FAINT_MARK, _GRAIN = 60, 2, 15, 8, 3
_RIM = 6  # millimetres, in which all but words is a border or wear
_ALMOST_ALL = 0.85
_GAP = np.ones((7, 9), np.uint8)  # in cells: lines and words this close belong together
_WIDE_GAP = np.ones((13, 13), np.uint8)
_FRINGE = np.ones((11, 11), np.uint8)
_MARGIN = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Block:
    sort: Sort
    box: Box
    """In pixels of its layer."""
    cells: Pixels
    """1 for each cell of the box that belongs to the block."""
    size: int
    """How many of them hold shaped ink."""
    is_texture: bool
    """It is the grain or the broad shapes of a picture, and holds no fine print."""

    def window(self, cells: Pixels) -> Pixels:
        """A view of the block's box in an array of the layer's cells."""
        x, y, width, height = (side // CELL for side in self.box)
        return cells[y : y + height, x : x + width]

    def mask(self) -> Pixels:
        """1 for each pixel of the box that belongs to the block."""
        return cv2.resize(self.cells, None, fx=CELL, fy=CELL, interpolation=cv2.INTER_NEAREST)


def find_blocks(sort: Sort, cells: Cells, layer: Layer) -> list[Block]:
    """Blocks that hold all of the shaped ink but for specks.

    Print never joins a picture, nor strong ink faint ink, nor does it reach across an edge: a label, a cover
    and what shows through each slide their own way. Straight strokes join nothing, or a crease would tie the address to
    the envelope.
    """
    shaped, strokes = cells.shaped, cv2.subtract(cells.inked, cells.shaped)
    if not cv2.countNonZero(shaped):
        return []
    if sort is Sort.BROAD:
        return _remaining_groups(sort, shaped, cells, strokes, np.zeros_like(shaped))
    near = cv2.boxFilter(shaped, -1, (5, 5), normalize=False)
    shaped = cv2.min(shaped, (near >= 3).view(np.uint8))  # lone specks would bridge gaps
    walls = cv2.subtract(cv2.dilate(layer.edges, _MARGIN), shaped)
    words = _strong_groups(sort, shaped, cells, strokes, walls)
    in_words = painted(words, shaped.shape)
    rest = cv2.subtract(shaped, in_words)
    others = _remaining_groups(sort, rest, cells, strokes, walls)
    # Where print is barely strong, a line's last glyph may not be, and is too small to be a block of its own.
    left_out = cv2.subtract(rest, cv2.max(painted(others, shaped.shape), cells.pictures))
    scraps = cv2.min(left_out, cv2.dilate(in_words, _MARGIN))
    if cv2.countNonZero(scraps):
        fringe = cv2.max(strokes, cv2.min(cv2.dilate(scraps, _FRINGE), shaped))
        words = _strong_groups(sort, shaped, cells, fringe, walls)
    return words + others


def _strong_groups(sort: Sort, shaped: Pixels, cells: Cells, strokes: Pixels, walls: Pixels) -> list[Block]:
    blocks: list[Block] = []
    for where, worth in ((1 - cells.pictures, _WORD), (cells.pictures, _WORD // 2)):
        blocks += _groups(sort, (shaped & cells.strong & where) * np.uint8(worth), _GAP, strokes, cells.pictures, walls)
    return blocks


def _remaining_groups(sort: Sort, rest: Pixels, cells: Cells, strokes: Pixels, walls: Pixels) -> list[Block]:
    """These are gathered more widely, or a picture would fall into dozens of scraps."""
    on_paper = np.where(cells.strong, np.uint8(_ENOUGH if sort is Sort.BROAD else _MARK), np.uint8(_FAINT_MARK))
    worths, rim = rest * np.where(cells.pictures, np.uint8(_GRAIN), on_paper), -(-_RIM // sort.step)
    worths[:rim] = worths[-rim:] = worths[:, :rim] = worths[:, -rim:] = 0
    fringe = cv2.max(strokes, cv2.min(rest, cells.paper))  # a block that reaches into the rim is not cut off there
    faint = list(_groups(sort, worths * cells.paper, _WIDE_GAP, fringe, cells.pictures, walls | (1 - cells.paper)))
    taken = painted(faint, rest.shape)
    return [*faint, *_groups(sort, worths * (1 - taken), _WIDE_GAP, strokes, cells.pictures, taken)]


def not_within(blocks: Sequence[Block], others: Sequence[Block], shape: tuple[int, ...]) -> list[Block]:
    """The blocks that do not lie almost wholly on the others."""
    taken = cv2.dilate(painted(others, shape), _MARGIN)
    return [block for block in blocks if (block.window(taken) & block.cells).sum() < _ALMOST_ALL * block.cells.sum()]


def painted(blocks: Sequence[Block], shape: tuple[int, ...]) -> Pixels:
    """1 for each cell that belongs to one of the blocks."""
    cells = np.zeros(shape, np.uint8)
    for block in blocks:
        block.window(cells)[:] |= block.cells
    return cells


def _groups(
    sort: Sort, worths: Pixels, gap: Pixels, strokes: Pixels, pictures: Pixels, walls: Pixels
) -> Iterator[Block]:
    """A block for each group of near cells that are worth enough together.

    It takes in the straight `strokes` around it, such as a lone 1.
    """
    if cv2.sumElems(worths)[0] < _ENOUGH:
        return
    cells = (worths > 0).view(np.uint8)
    count, labels = cv2.connectedComponents(
        (morphed(cells, cv2.MORPH_CLOSE, gap) > walls).view(np.uint8), connectivity=8
    )
    totals, extents = _census(labels, worths, count)
    largest = [label for label in np.argsort(-totals, kind="stable").tolist() if totals[label] >= _ENOUGH]
    groups = [[label] for label in largest[: _MOST_GROUPS - 1]]
    if rest := largest[_MOST_GROUPS - 1 :]:
        groups.append(rest)
    reach = len(_FRINGE) // 2 + len(_MARGIN) // 2
    for group in groups:
        left, top = (extents[group, :2].min(axis=0) - reach).clip(0).tolist()
        right, bottom = (extents[group, 2:].max(axis=0) + reach).tolist()
        around, is_member = np.s_[top:bottom, left:right], np.zeros(count, np.uint8)
        is_member[group] = 1
        core = is_member.take(np.asarray(labels[around], np.int32))
        whole = cv2.dilate(core | cv2.dilate(core, _FRINGE) & strokes[around], _MARGIN)
        x, y, width, height = cv2.boundingRect(whole)
        box = (left + x) * CELL, (top + y) * CELL, width * CELL, height * CELL
        own = core & cells[around]
        size, in_pictures = cv2.countNonZero(own), cv2.countNonZero(own & pictures[around])
        is_texture = sort is Sort.BROAD or (gap is _WIDE_GAP and 2 * in_pictures > size)
        yield Block(sort, box, whole[y : y + height, x : x + width].copy(), size, is_texture)


@kernel
def _census(labels: Pixels, worths: Pixels, count: int) -> tuple[Pixels, Pixels]:
    """What each label's cells are worth, and its left, top, right and bottom."""
    totals, extents = np.zeros(count, np.int64), np.zeros((count, 4), np.int64)
    extents[:, :2] = max(labels.shape)
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label > 0:
                totals[label] += worths[y, x]
                extents[label, 0], extents[label, 1] = min(extents[label, 0], x), min(extents[label, 1], y)
                extents[label, 2], extents[label, 3] = max(extents[label, 2], x + 1), y + 1
    return totals, extents
