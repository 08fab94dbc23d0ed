"""What all comparisons with one view of the query share."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.record.ink import Sort
from mailprint.retrieval.fingerprint.measure.grounds import Grounds, find_grounds
from mailprint.vision.cells import Cells
from mailprint.vision.face import Face
from mailprint.vision.levels import quantile


@dataclass(frozen=True)
class Query:
    face: Face
    _soft: dict[Sort, Pixels] = field(default_factory=dict)

    def soft(self, sort: Sort) -> Pixels:
        """The coarse ink of one sort, as it is aligned."""
        if sort not in self._soft:
            self._soft[sort] = softened(self.face.layer(sort).coarse)
        return self._soft[sort]

    def cells(self, sort: Sort) -> Cells:
        """Where no light ink was made out, the gaps between its strokes stand in for it."""
        return self.face.cells.get(sort) or self.face.cells[Sort.DARK]

    @cached_property
    def usual_ground(self) -> int:
        return quantile(self.face.dark.ground[::16, ::16], 0.6)

    @cached_property
    def grounds(self) -> Grounds:
        return find_grounds(self.face.dark)

    @cached_property
    def print_cells(self) -> Pixels:
        """1 for each cell with clear print, dark or light, outside any picture."""
        fine = (cells for sort, cells in self.face.cells.items() if sort is not Sort.BROAD)
        return np.asarray(
            np.bitwise_or.reduce([(cells.shaped & cells.strong) > cells.pictures for cells in fine]), np.uint8
        )

    @cached_property
    def ink_up_to(self) -> tuple[Pixels, Pixels]:
        """How many cells with print or a picture lie left of each column of cells, and above each row."""
        sums = cv2.integral(cv2.max(self.print_cells, self.face.cells[Sort.DARK].pictures))
        return sums[-1].copy(), sums[:, -1].copy()


def softened(coarse: Pixels) -> Pixels:
    """So that a shift by a fraction of a pixel makes little difference."""
    return cv2.GaussianBlur(coarse, (3, 3), 0)
