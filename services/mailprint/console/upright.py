"""Guesses which way up a letter lies. Matching has no need of that, but a person who reads its picture has."""

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import MM, Pixels

_GLYPH_HEIGHTS_MM = 1.0, 9.0
_MOST_SHAPES = 1500
Edges = NDArray[np.float64]
"""A row of left, top, right and bottom for each shape."""


def is_upside_down(picture: Pixels, pixels_a_mm: float = MM) -> bool:
    """`picture` is ink on white. No text is read: this goes by habits of print and of envelopes."""
    ink = (picture < 128).astype(np.uint8)
    glyphs = _shapes(ink)
    heights = (glyphs[:, 3] - glyphs[:, 1]) / pixels_a_mm
    glyphs = glyphs[(heights > _GLYPH_HEIGHTS_MM[0]) & (heights < _GLYPH_HEIGHTS_MM[1])]
    if len(glyphs) < 2:
        return False
    lines = _lines(glyphs, ink.shape, pixels_a_mm)
    signs = _stand_on_a_line(glyphs), _begin_together(lines, pixels_a_mm), _corners_in_use(picture)
    return sum(signs) < 0


def _shapes(mask: Pixels) -> Edges:
    """The largest ones."""
    stats = cv2.connectedComponentsWithStats(mask)[2][1:]
    left, top, width, height, _ = stats[np.argsort(-stats[:, 4], kind="stable")[:_MOST_SHAPES]].T
    return np.stack([left, top, left + width, top + height], axis=1).astype(np.float64)


def _lines(glyphs: Edges, shape: tuple[int, ...], pixels_a_mm: float) -> Edges:
    middles, reach = np.zeros(shape, np.uint8), 2 * pixels_a_mm
    for left, top, right, bottom in glyphs:
        third = (bottom - top) / 3
        middles[int(top + third) : int(bottom - third) + 1, max(int(left - reach), 0) : int(right + reach)] = 1
    lines = _shapes(middles)
    return lines[lines[:, 2] - lines[:, 0] > 12 * pixels_a_mm]


def _lead(ones: int, others: int) -> float:
    """By how many standard deviations one count exceeds the other."""
    return float((ones - others) / np.sqrt(ones + others + 1))


def _stand_on_a_line(glyphs: Edges) -> float:
    """More letters rise above their neighbours than hang below them."""
    left, top, right, bottom = (edge[:, None] for edge in glyphs.T)
    height = np.maximum(bottom - top, (bottom - top).T)
    beside = (left < left.T) & (left.T - right < 0.5 * height)
    at_top, at_bottom = abs(top - top.T) / height, abs(bottom - bottom.T) / height
    level_below = beside & (at_bottom < 0.1) & (at_top > 0.17) & (at_top < 0.45)
    level_above = beside & (at_top < 0.1) & (at_bottom > 0.17) & (at_bottom < 0.45)
    return _lead(int(level_below.sum()), int(level_above.sum()))


def _begin_together(lines: Edges, pixels_a_mm: float) -> float:
    """The lines of an address begin below each other, and end anywhere."""
    left, top, right, _ = (edge[:, None] / pixels_a_mm for edge in lines.T)
    below = (top < top.T) & (top.T - top < 14)
    at_left, at_right = abs(left - left.T), abs(right - right.T)
    flush_left, flush_right = below & (at_left < 1.5) & (at_right > 3), below & (at_right < 1.5) & (at_left > 3)
    return _lead(int(flush_left.sum()), int(flush_right.sum()))


def _corners_in_use(picture: Pixels) -> float:
    """The postage is at the top right, and the opposite corner is mostly bare."""
    height, width = (side // 4 for side in picture.shape)
    postage, opposite = (
        float((corner < 224).mean()) for corner in (picture[:height, -width:], picture[-height:, :width])
    )
    return 2 * (postage - opposite) / (postage + opposite + 0.01)
