"""The face of a letter: cropped from the belt, deskewed, at a fixed scale, with the light flattened."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import cv2
import numpy as np

from mailprint.record.arrays import CELL, COARSE, Pixels
from mailprint.record.ink import Sort
from mailprint.vision.cells import Cells, broad_cells, light_ink_cells, print_cells
from mailprint.vision.layer import Layer, halved
from mailprint.vision.segment import Block, find_blocks, not_within

_LEAST_LIGHT_CELLS = 20


@dataclass(frozen=True)
class Face:
    """Positions are in pixels at `INK_DPI`. Layers other than the dark one are made when they are first needed."""

    dark: Layer
    bilevel: bool
    """The camera gave only black and white."""

    @property
    def size(self) -> tuple[int, int]:
        return self.dark.grey.shape[1] * COARSE, self.dark.grey.shape[0] * COARSE

    def layer(self, sort: Sort) -> Layer:
        return self.dark if sort is Sort.DARK else self._light if sort is Sort.LIGHT else self._broad

    @cached_property
    def cells(self) -> dict[Sort, Cells]:
        """For each sort of ink that the face has."""
        lit = light_ink_cells(self.dark)
        if cv2.countNonZero(lit) >= _LEAST_LIGHT_CELLS:
            fine = print_cells(self.dark, self._light, lit)
        else:
            fine = print_cells(self.dark, None, np.zeros_like(lit))
        broad = broad_cells(self._seen_from_afar(self.dark.ground), fine[0])
        return dict(zip((Sort.DARK, Sort.LIGHT), fine, strict=False)) | {Sort.BROAD: broad}

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        """Largest first."""
        found = {sort: find_blocks(sort, cells, self.layer(sort)) for sort, cells in self.cells.items()}
        if found.get(Sort.LIGHT):
            # The gaps between light strokes are dark ink, and those between dark strokes light: keep one of the two.
            shape = self.cells[Sort.DARK].inked.shape
            found[Sort.DARK] = not_within(found[Sort.DARK], found[Sort.LIGHT], shape)
            found[Sort.LIGHT] = not_within(found[Sort.LIGHT], found[Sort.DARK], shape)
        return tuple(sorted(chain(*found.values()), key=lambda block: -block.size))

    @cached_property
    def _light(self) -> Layer:
        return self.dark.light()

    @cached_property
    def _broad(self) -> Layer:
        return self._seen_from_afar(self.dark.grey)

    def _seen_from_afar(self, coarse: Pixels) -> Layer:
        step = Sort.BROAD.step
        height, width = (side * COARSE // (step * CELL) * step * CELL // COARSE for side in coarse.shape)
        source = halved(coarse[:height, :width])
        in_view = self.dark.white[step // 2 : height : step, step // 2 : width : step] > 0
        return Layer.dark(Sort.BROAD, halved(source), in_view * np.uint8(255), source, np.eye(2, 3))
