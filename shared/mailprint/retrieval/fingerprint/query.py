"""What all comparisons of one lookup share."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.vision.address import Appraisal, appraise
from mailprint.vision.face import Face
from mailprint.vision.segment import CELL, Block

_COMMON = 0.43  # share of the codes
_SEVERAL_LINES = 8 * MM


@dataclass(frozen=True)
class Query:
    face: Face
    points: Floats = field(default_factory=lambda: np.empty((0, 2), np.float32))
    """The coarse x and y of its codes."""
    common: Floats = field(default_factory=lambda: np.empty((0, 2), np.float32))
    """Those of them that many stored letters have."""

    @cached_property
    def soft(self) -> Pixels:
        soft = softened(self.face.coarse)
        sample = np.sort(soft[::12, ::12], axis=None)
        grain = float(sample[len(sample) // 3])  # noise makes blank paper a little dark, and stored paper is not
        return cv2.subtract(soft, np.array([grain]))

    @cached_property
    def tall_blocks(self) -> list[tuple[Block, Appraisal]]:
        """The blocks that could be an address."""
        return [(block, appraise(self.face, block)) for block in self.face.blocks if block.box[3] >= _SEVERAL_LINES]

    def likeness_at(self, box: Box) -> int:
        """How much the query's print in and around `box` looks like an address."""
        return max((found.address_likeness for block, found in self.tall_blocks if _overlap(block.box, box)), default=0)

    def is_common(self, box: Box) -> bool:
        """Whether many stored letters share the query's print in `box`."""
        return bool(np.count_nonzero(within(self.common, box)) >= _COMMON * np.count_nonzero(within(self.points, box)))


@kernel
def within(coarse_points: Floats, box: Box) -> NDArray[np.bool_]:
    """Which rows start with an x and a y in the box."""
    x, y, width, height = box
    inside = np.empty(len(coarse_points), np.bool_)
    for index, point in enumerate(coarse_points):
        inside[index] = x <= COARSE * point[0] < x + width and y <= COARSE * point[1] < y + height
    return inside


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
