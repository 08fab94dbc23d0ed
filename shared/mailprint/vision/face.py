"""The face of a letter: cropped from the belt, deskewed, at a fixed scale, with the light flattened."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, INK_DPI, MM, Box, Pixels
from mailprint.vision.decode import Scan
from mailprint.vision.outline import Outline, find_outline
from mailprint.vision.scale import likely_resolutions
from mailprint.vision.segment import CELL, Block, find_blocks, inked_cells, picture_cells

LONGEST_SIDE_MM = 1000
"""A resolution that would make the image larger than this is raised, which bounds the work on it."""
_WIDEST_STROKE = np.ones((11, 11), np.uint8)  # coarse pixels: 2.8 mm; anything wider is a tone of the paper
_SQUARISH = 1.35  # a letter that lost 40% of its length can be this much taller than wide


@dataclass(frozen=True)
class _Layer:
    """The scan, or a reduction of it."""

    grey: Pixels
    reduction: int


@dataclass(frozen=True)
class Face:
    """Positions are in pixels of ink (`INK_DPI`). Only the coarse images are computed whole."""

    coarse_grey: Pixels
    """As the camera saw it, in pixels `COARSE` times larger."""
    paper: Pixels
    """The tone that the paper would have without its ink, coarse."""
    coarse: Pixels
    """Darkness, coarse: 0 is paper and 255 is black."""
    source: Pixels
    """The scan, at up to twice the ink's resolution."""
    to_source: NDArray[np.float64]
    """The 2 x 3 map from a pixel of ink to its place in `source`."""

    @property
    def size(self) -> tuple[int, int]:
        return self.coarse.shape[1] * COARSE, self.coarse.shape[0] * COARSE

    @cached_property
    def _inked_and_shaped(self) -> tuple[Pixels, Pixels]:
        return inked_cells(self.coarse, self.paper)

    @property
    def inked(self) -> Pixels:
        return self._inked_and_shaped[0]

    @cached_property
    def pictures(self) -> Pixels:
        return picture_cells(self.paper)

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return find_blocks(*self._inked_and_shaped, self.pictures)

    def darkness(self, box: Box) -> Pixels:
        """The darkness of a box whose sides lie on coarse pixels."""
        x, y, width, height = box
        shifted = self.to_source.copy()
        shifted[:, 2] += shifted[:, :2] @ (x, y)
        paper = self.paper[y // COARSE : (y + height) // COARSE, x // COARSE : (x + width) // COARSE]
        return _darkness(_warp(self.source, shifted, (width, height)), cv2.resize(paper, (width, height)))


def read_face(scan: Scan) -> Face:
    """The most likely view of the letter."""
    return next(views(scan))


def face_within(scan: Scan, outline: Outline) -> Face:
    """The view of a letter whose outline is known."""
    return _view(_pyramid(scan.grey, scan.dpi), outline, scan.dpi, 0)


def views(scan: Scan) -> Iterator[Face]:
    """The most likely view, then others where the image leaves its turn, skew or scale in doubt.

    A view may still be upside down.
    """
    layers = _pyramid(scan.grey, scan.dpi if scan.dpi_known else max(scan.grey.shape) / 10)
    outline = find_outline(layers[-1].grey, layers[-1].reduction)
    lowest_dpi = max(scan.grey.shape) * 25.4 / LONGEST_SIDE_MM
    resolutions = [scan.dpi] if scan.dpi_known else likely_resolutions(outline, scan.dpi)
    for attempt, dpi in enumerate(max(dpi, lowest_dpi) for dpi in resolutions):
        long, short = max(outline.size), min(outline.size)
        turns = int(outline.size[1] > outline.size[0])
        face = _view(layers, outline, dpi, turns)
        across = _print_runs_across(face)
        if across < 1 / 1.6:
            face, turns = _view(layers, outline, dpi, 1 - turns), 1 - turns
        yield face
        if across < 1 or long < _SQUARISH * short:
            yield _view(layers, outline, dpi, 1 - turns)
        if attempt == 0 and not outline.on_belt:  # handwriting need not run level with the letter's edge
            for degrees in (-3, 3):
                yield _view(layers, replace(outline, skew=outline.skew + math.radians(degrees)), dpi, turns)


def _pyramid(grey: Pixels, dpi: float) -> list[_Layer]:
    """Halves the image until it is near 50 dpi."""
    layers = [_Layer(grey, 1)]
    while (dpi > 70 * layers[-1].reduction or max(grey.shape) > 1500) and min(grey.shape) >= 4:
        even = grey[: grey.shape[0] & ~1, : grey.shape[1] & ~1]
        grey = cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        layers.append(_Layer(grey, 2 * layers[-1].reduction))
    return layers


def _view(layers: list[_Layer], outline: Outline, dpi: float, turns: int) -> Face:
    sides = outline.size[::-1] if turns else outline.size
    most = int(LONGEST_SIDE_MM * MM)
    width, height = (min(max(round(side * INK_DPI / dpi / CELL), 4) * CELL, most // CELL * CELL) for side in sides)
    angle = outline.skew + turns * math.pi / 2

    def sampling(step: int) -> tuple[Pixels, NDArray[np.float64]]:
        """The smallest layer that has the detail of pixels `step` times the ink's, and the map into it."""
        stride = dpi / INK_DPI * step
        layer = next((layer for layer in reversed(layers) if layer.reduction <= 1.1 * stride), layers[0])
        cos, sin = (stride / layer.reduction * f(angle) for f in (math.cos, math.sin))
        x, y = (side / step / 2 - 0.5 for side in (width, height))
        left, top = (centre / layer.reduction - 0.5 for centre in outline.centre)
        return layer.grey, np.array([[cos, -sin, left - cos * x + sin * y], [sin, cos, top - sin * x - cos * y]])

    layer, to_layer = sampling(COARSE)
    grey = _warp(layer, to_layer, (width // COARSE, height // COARSE))
    paper = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, _WIDEST_STROKE)
    darkness = _darkness(grey, paper)
    # Noise is large beside the tone of a dark belt or picture, and would pass for ink there.
    sample = np.sort(paper[::16, ::16], axis=None, kind="stable")
    lit = cv2.threshold(paper, 0.3 * int(sample[len(sample) * 9 // 10]), 255, cv2.THRESH_BINARY)[1]
    _clear_beyond(lit, layer, to_layer)
    return Face(grey, cv2.bitwise_and(paper, lit), cv2.bitwise_and(darkness, lit), *sampling(1))


def _clear_beyond(mask: Pixels, source: Pixels, to_source: NDArray[np.float64]) -> None:
    """Print at the image's edge is drawn out into stripes beyond it, which would pass for other print."""
    height, width = source.shape
    corners = np.array([[[-1, -1], [width, -1], [width, height], [-1, height]]], np.float64)
    image = cv2.transform(corners, cv2.invertAffineTransform(to_source)).astype(np.int32)
    if any(cv2.pointPolygonTest(image, corner, False) < 0 for corner in product((0, mask.shape[1]), (0, len(mask)))):
        mask &= cv2.fillConvexPoly(np.zeros_like(mask), image, 255)


def _warp(source: Pixels, to_source: NDArray[np.float64], size: tuple[int, int]) -> Pixels:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(source, to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _darkness(grey: Pixels, paper: Pixels) -> Pixels:
    return cv2.divide(cv2.subtract(paper, grey), paper, scale=255)


def _print_runs_across(face: Face) -> float:
    """Above 1 where lines of print run across the face: there are more edges between rows than between columns."""
    inked = face.inked
    between_rows = cv2.norm(inked[1:], inked[:-1], cv2.NORM_L1)
    between_columns = cv2.norm(inked[:, 1:], inked[:, :-1], cv2.NORM_L1)
    return (between_rows + 1) / (between_columns + 1)
