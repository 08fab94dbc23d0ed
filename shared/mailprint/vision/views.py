"""Cuts the face from a scan, in each way that the scan leaves open."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from mailprint.record.arrays import CELL, COARSE, INK_DPI, MM, Pixels
from mailprint.record.direction import CLEARLY, runs_across
from mailprint.record.ink import Sort
from mailprint.vision.decode import Scan
from mailprint.vision.face import Face
from mailprint.vision.layer import Affine, Layer, halved, warp
from mailprint.vision.outline import Outline, find_outline
from mailprint.vision.scale import Size, likely_resolutions

LONGEST_SIDE_MM = 1000
"""A resolution that would make the image larger than this is raised, which bounds the work on it."""
_FEWEST_CELLS = 8  # on a side
_SQUARISH = 1.35  # a letter that lost 40% of its length can be this much taller than wide


@dataclass(frozen=True)
class _Reduced:
    grey: Pixels
    reduction: int


def read_face(scan: Scan) -> Face:
    """The most likely view of the letter."""
    return next(views(scan))


def views(scan: Scan, stored_sizes: Iterable[Size] = ()) -> Iterator[Face]:
    """The most likely view, then others at another quarter turn, skew or scale. A view may still be upside down.

    `stored_sizes` are those of the faces that the letter may be among, the commonest first.
    """
    pyramid = _pyramid(scan.grey, scan.dpi if scan.dpi_known else max(scan.grey.shape) / 10)
    outline = find_outline(pyramid[-1].grey, pyramid[-1].reduction)
    lowest_dpi = max(scan.grey.shape) * 25.4 / LONGEST_SIDE_MM
    bilevel = _is_bilevel(scan.grey)
    for attempt, dpi in enumerate(max(dpi, lowest_dpi) for dpi in likely_resolutions(scan, outline, stored_sizes)):
        long, short = max(outline.size), min(outline.size)
        turns = int(outline.size[1] > outline.size[0])
        face = Face(_cut(pyramid, outline, dpi, turns), bilevel)
        across = _print_runs_across(face)
        if across < 1 / CLEARLY:
            face, turns = Face(_cut(pyramid, outline, dpi, 1 - turns), bilevel), 1 - turns
        yield face
        if across < CLEARLY or long < _SQUARISH * short:
            yield Face(_cut(pyramid, outline, dpi, 1 - turns), bilevel)
        if attempt == 0 and not outline.on_belt:  # handwriting need not run level with the letter's edge
            for degrees in (-3, 3):
                turned = replace(outline, skew=outline.skew + math.radians(degrees))
                yield Face(_cut(pyramid, turned, dpi, turns), bilevel)


def _is_bilevel(grey: Pixels) -> bool:
    sample = grey[::8, ::8]
    return bool(np.count_nonzero((sample > 32) & (sample < 224)) < 0.002 * sample.size)


def _pyramid(grey: Pixels, dpi: float) -> list[_Reduced]:
    """Halves the image until it is near 50 dpi."""
    pyramid = [_Reduced(grey, 1)]
    while (dpi > 70 * pyramid[-1].reduction or max(grey.shape) > 1500) and min(grey.shape) >= 4:
        grey = halved(grey)
        pyramid.append(_Reduced(grey, 2 * pyramid[-1].reduction))
    return pyramid


def _cut(pyramid: list[_Reduced], outline: Outline, dpi: float, turns: int) -> Layer:
    sides = outline.size[::-1] if turns else outline.size
    most = int(LONGEST_SIDE_MM * MM) // CELL
    width, height = (min(max(round(side * INK_DPI / dpi / CELL), _FEWEST_CELLS), most) * CELL for side in sides)
    angle = outline.skew + turns * math.pi / 2

    def sampling(step: int) -> tuple[Pixels, Affine]:
        """The smallest image that has the detail of pixels `step` times the ink's, and the map into it."""
        stride = dpi / INK_DPI * step
        image = next((image for image in reversed(pyramid) if image.reduction <= 1.1 * stride), pyramid[0])
        cos, sin = (stride / image.reduction * f(angle) for f in (math.cos, math.sin))
        x, y = (side / step / 2 - 0.5 for side in (width, height))
        left, top = (centre / image.reduction - 0.5 for centre in outline.centre)
        return image.grey, np.array([[cos, -sin, left - cos * x + sin * y], [sin, cos, top - sin * x - cos * y]])

    source, to_source = sampling(COARSE)
    grey = warp(source, to_source, (width // COARSE, height // COARSE))
    return Layer.dark(Sort.DARK, grey, _in_view(grey.shape, source, to_source), *sampling(1))


def _in_view(shape: tuple[int, ...], source: Pixels, to_source: Affine) -> Pixels:
    """255 where the face lies within the image. Beyond it, print at the edge is drawn out into stripes."""
    height, width = source.shape
    corners = np.array([[[-1, -1], [width, -1], [width, height], [-1, height]]], np.float64)
    image = cv2.transform(corners, cv2.invertAffineTransform(to_source)).astype(np.int32)
    if any(cv2.pointPolygonTest(image, corner, False) < 0 for corner in product((0, shape[1]), (0, shape[0]))):
        return cv2.fillConvexPoly(np.zeros(shape, np.uint8), image, 255)
    return np.full(shape, 255, np.uint8)


def _print_runs_across(face: Face) -> float:
    """Pictures and rules run either way, and have no say."""
    fine = (cells for sort, cells in face.cells.items() if sort is not Sort.BROAD)
    return runs_across(np.bitwise_or.reduce([cv2.subtract(cells.shaped, cells.pictures) for cells in fine]))
