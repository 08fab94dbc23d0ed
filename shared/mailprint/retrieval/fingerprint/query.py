"""What all comparisons of one lookup share."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.codes import QueryCodes, query_codes
from mailprint.vision.address import Appraisal, appraise
from mailprint.vision.face import Face
from mailprint.vision.segment import CELL, Block

CLEAR_ADDRESS = 128  # likeness
UNEXPLAINED = 0.2  # a letter that accounts for less of a block's ink does not have that block
_HOPELESS = 0.05  # promise; a stored letter keeps next to no codes of its pictures
_ONE_LINE, _LIKELY = 0.2, 0.7  # promise
_LEAST_WEIGHT = 0.3
_FAINT_VOTE = 0.5
_WORD_WIDTH, _LINE_HEIGHT = 7.5 * MM / COARSE, 1.8 * MM / COARSE  # either way from a code
_COMMON = 0.43  # share of the codes
_SEVERAL_LINES = 8 * MM


class Query:
    def __init__(self, face: Face) -> None:
        self.face = face
        self.common: Floats = np.empty((0, 2), np.float32)
        """The points of those codes that a search found in many stored letters."""

    @cached_property
    def codes(self) -> QueryCodes:
        return query_codes(self.face, (self._promise >= _HOPELESS).view(np.uint8) & self.face.inked)

    @cached_property
    def weights(self) -> Floats:
        """For each code, the weight of its vote: 1 in a likely address."""
        columns, rows = (self.codes.points.T // (CELL // COARSE)).astype(np.intp)
        return np.asarray((self._promise[rows, columns] / _LIKELY).clip(_LEAST_WEIGHT, 1))

    def address_share(self, pairs: Floats) -> float:
        """How much of the likely address lies near a code that gave one of these votes."""
        return _share_near(self.codes.points[self.weights == 1], pairs)

    @cached_property
    def _promise(self) -> Floats:
        """For each cell, from 0 to 1: how much its block looks like an address, beside the likeliest block."""
        best = max((appraisal.address_likeness for _, appraisal in self.tall_blocks), default=0)
        cells = np.full(self.face.inked.shape, best < CLEAR_ADDRESS, np.float32)
        shares = [(block, appraisal.address_likeness / max(best, 1)) for block, appraisal in self.tall_blocks]
        for block, share in (*shares, *((block, _ONE_LINE) for block in self.face.blocks if not _is_tall(block))):
            window = block.window(cells)
            np.maximum(window, block.cells * np.float32(share), out=window)
        return cells

    @cached_property
    def soft(self) -> Pixels:
        soft = softened(self.face.coarse)
        sample = np.sort(soft[::12, ::12], axis=None, kind="stable")
        grain = float(sample[len(sample) // 3])  # noise makes blank paper a little dark, and stored paper is not
        return cv2.subtract(soft, np.array([grain]))

    @cached_property
    def tall_blocks(self) -> list[tuple[Block, Appraisal]]:
        """The blocks that could be an address."""
        return [(block, appraise(self.face, block)) for block in self.face.blocks if _is_tall(block)]

    def shares_in(self, cells: Pixels) -> Iterator[tuple[Appraisal, float]]:
        """For each tall block, the share of its ink that lies in `cells`."""
        inked = self.face.inked & cells
        return ((found, cv2.countNonZero(block.cut(inked)) / found.cells) for block, found in self.tall_blocks)

    def likeness_at(self, box: Box) -> int:
        """How much the query's print in and around `box` looks like an address."""
        return max((found.address_likeness for block, found in self.tall_blocks if _overlap(block.box, box)), default=0)

    def is_common(self, box: Box) -> bool:
        """Whether many stored letters share the query's print in `box`."""
        common, every = (np.count_nonzero(within(points, box)) for points in (self.common, self.codes.points))
        return bool(common >= _COMMON * every)


def _is_tall(block: Block) -> bool:
    return block.box[3] >= _SEVERAL_LINES


@kernel
def within(coarse_points: Floats, box: Box) -> NDArray[np.bool_]:
    """Which rows start with an x and a y in the box."""
    x, y, width, height = box
    inside = np.empty(len(coarse_points), np.bool_)
    for index, point in enumerate(coarse_points):
        inside[index] = x <= COARSE * point[0] < x + width and y <= COARSE * point[1] < y + height
    return inside


@kernel
def _share_near(points: Floats, pairs: Floats) -> float:
    count = 0
    for x, y in points:
        near = False
        for pair in pairs:
            near |= (pair[4] > _FAINT_VOTE) & (abs(pair[2] - x) <= _WORD_WIDTH) & (abs(pair[3] - y) <= _LINE_HEIGHT)
        count += near
    return count / max(len(points), 1)


def share_within(box: Box, cells: Pixels) -> float:
    x, y, width, height = (side // CELL for side in box)
    return float(cells[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)].sum() / (width * height))


def softened(coarse: Pixels) -> Pixels:
    return cv2.GaussianBlur(coarse, (3, 3), 0)


def _overlap(box: Box, other: Box) -> bool:
    """Whether each box is mostly the other: a cancellation over a small region is not that region's replacement."""
    width = min(box[0] + box[2], other[0] + other[2]) - max(box[0], other[0])
    height = min(box[1] + box[3], other[1] + other[3]) - max(box[1], other[1])
    return max(width, 0) * max(height, 0) > 0.3 * max(box[2] * box[3], other[2] * other[3])
