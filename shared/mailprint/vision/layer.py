"""Tells ink from its ground. A face has one layer for each sort of ink."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import CELL, COARSE, Box, Pixels
from mailprint.record.ink import Sort
from mailprint.vision.edges import straight_edges
from mailprint.vision.levels import quantile

_WIDEST_STROKE = np.ones((11, 11), np.uint8)  # coarse pixels: 2.8 mm of print; anything wider is ground
_DARKEST_WHITE = 8  # times the grain; on a darker ground, noise would pass for ink

Affine = NDArray[np.float64]


@dataclass(frozen=True)
class Layer:
    """Positions are in pixels of the sort. Only the coarse images, in pixels `COARSE` times larger, are made whole."""

    sort: Sort
    grey: Pixels
    """As the camera saw it, coarse."""
    ground: Pixels
    """The tone that the face would have without this ink, coarse."""
    white: Pixels
    """The difference from the ground that counts as the fullest ink, coarse. It is 0 beyond the image."""
    grain: int
    """How far the camera's noise strays from the ground, in grey levels."""
    source: Pixels
    """The scan, at up to twice the layer's resolution."""
    to_source: Affine
    """The 2 x 3 map from a pixel of the layer to its place in `source`."""

    @classmethod
    def dark(cls, sort: Sort, grey: Pixels, in_view: Pixels, source: Pixels, to_source: Affine) -> Layer:
        lightest = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _WIDEST_STROKE)
        grain = quantile(lightest[::12, ::12] - grey[::12, ::12], 1 / 3)
        white = np.maximum(lightest, np.uint8(min(_DARKEST_WHITE * grain + 1, 255))) & in_view
        return cls(sort, grey, cv2.subtract(lightest, _level(grain)), white, grain, source, to_source)

    def light(self) -> Layer:
        """The light ink of the face whose dark ink this is."""
        ground = cv2.add(cv2.morphologyEx(self.grey, cv2.MORPH_OPEN, _WIDEST_STROKE), _level(self.grain))
        white = cv2.blur(cv2.dilate(self.white, _WIDEST_STROKE), _WIDEST_STROKE.shape)
        white = white * (self.white > 0)
        return Layer(Sort.LIGHT, self.grey, ground, white, self.grain, self.source, self.to_source)

    @cached_property
    def coarse(self) -> Pixels:
        """From 0 for the ground to 255 for the fullest ink."""
        return self._ink(self.grey, self.ground, self.white)

    @cached_property
    def edges(self) -> Pixels:
        """1 for each cell at the edge of a label, a panel or a window."""
        return straight_edges(cell_middles(self.ground), cell_middles(self.white), self.grain)

    def darkness(self, box: Box) -> Pixels:
        """The same at full resolution, for a box whose sides lie on coarse pixels."""
        x, y, width, height = box
        shifted = self.to_source.copy()
        shifted[:, 2] += shifted[:, :2] @ (x, y)
        window = np.s_[y // COARSE : (y + height) // COARSE, x // COARSE : (x + width) // COARSE]
        ground, white = (cv2.resize(image[window], (width, height)) for image in (self.ground, self.white))
        return self._ink(warp(self.source, shifted, (width, height)), ground, white)

    def _ink(self, grey: Pixels, ground: Pixels, white: Pixels) -> Pixels:
        contrast = cv2.subtract(grey, ground) if self.sort is Sort.LIGHT else cv2.subtract(ground, grey)
        return cv2.divide(contrast, white, scale=255)


def warp(source: Pixels, to_source: Affine, size: tuple[int, int]) -> Pixels:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(source, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def halved(image: Pixels) -> Pixels:
    even = image[: image.shape[0] & ~1, : image.shape[1] & ~1]
    return cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def cell_middles(coarse: Pixels) -> Pixels:
    """One pixel of each cell."""
    step = CELL // COARSE
    return np.ascontiguousarray(coarse[step // 2 :: step, step // 2 :: step])


def _level(grey: int) -> NDArray[np.float64]:
    """OpenCV's form of a scalar."""
    return np.array([grey], np.float64)
