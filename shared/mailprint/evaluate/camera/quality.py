"""What one image shows of its camera, whatever the letter: light, focus and streaks."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from mailprint.record.arrays import Pixels
from mailprint.vision.decode import Scan

_USUAL_LENGTH_INCHES = 8.7
_WORKING_DPI = 200
_LONGEST_SIDE = 3000  # pixels; it bounds the work on an image whose tag is far too low
_SMALLEST_SIDE = 64
_FINE, _COARSE = 1.0, 2.5  # the two smoothings between which an edge is compared, in pixels
_STEEPEST = 500  # so many points of edges are measured
_FAINTEST_EDGE = 0.01  # of white, a pixel
_STRETCHES = 40  # into which a line of pixels is cut
_WIDEST_STREAK = 15  # pixels
_MOSTLY = 0.15  # a streak may be missing from this share of its line, where the belt or print hides it
_RIM = 0.04  # of a side: a scanner leaves lines of its own there
_STREAK_DEPTH = 0.25
_EVEN = 0.7  # the shadow of an edge comes and goes, and a streak keeps this share of its depth
_LEAST_ROOM = 24  # grey levels


@dataclass(frozen=True)
class Quality:
    white: int
    """The grey level of the brightest paper."""
    blur_mm: float
    """The sigma of the sharpest edges, in the direction in which they are softest. 0 if there are no edges."""
    streaks: int
    """Thin lines that run the whole way along rows or columns of pixels."""


def measure_quality(scan: Scan) -> Quality | None:
    """None for an image too small to tell."""
    longest = max(scan.grey.shape)
    dpi = scan.dpi if scan.dpi_known else longest / _USUAL_LENGTH_INCHES
    scale = min(1, _WORKING_DPI / dpi, _LONGEST_SIDE / longest)
    if min(scan.grey.shape) * scale < _SMALLEST_SIDE:
        return None
    grey = cv2.resize(scan.grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    white = int(np.quantile(cv2.blur(grey, (3, 3))[::3, ::3], 0.995))
    both_ways = grey, cv2.transpose(grey)
    blur = max(_blur_along_rows(each, white) for each in both_ways)
    return Quality(white, blur * 25.4 / (dpi * scale), sum(map(_streaks_along_rows, both_ways)))


def _blur_along_rows(grey: Pixels, white: int) -> float:
    """Smoothing flattens a sharp edge more than a soft one: its slope falls as 1 / hypot(blur, smoothing)."""
    rows = cv2.blur(grey.astype(np.float32), (1, 3))[::3]
    fine, coarse = (np.abs(np.diff(cv2.GaussianBlur(rows, (21, 1), sigma))) for sigma in (_FINE, _COARSE))
    around = np.ones((1, 7), np.uint8)
    is_edge = (fine == cv2.dilate(fine, around)) & (fine > _FAINTEST_EDGE * white)
    if not is_edge.any():
        return 0
    steepest = np.argsort(-fine[is_edge])[:_STEEPEST]
    ratios = fine[is_edge][steepest] / cv2.dilate(coarse, around)[is_edge][steepest]
    flattening = max(float(np.median(ratios)) ** 2, 1.01)
    return math.sqrt(max(_COARSE**2 - flattening * _FINE**2, 0) / (flattening - 1))


def _streaks_along_rows(grey: Pixels) -> int:
    """A printed rule ends before the image does and leans with its letter. A flaw of the sensor does neither."""
    lines = cv2.resize(grey, (_STRETCHES, len(grey)), interpolation=cv2.INTER_AREA)
    beside = median_filter(lines, (2 * _WIDEST_STREAK + 1, 1))
    is_streak = _is_darker(lines, beside) | _is_darker(255 - lines, 255 - beside)
    rim = math.ceil(_RIM * len(lines))
    return int(np.count_nonzero(np.diff(is_streak[rim:-rim].astype(int), prepend=0) == 1))


def _is_darker(lines: Pixels, beside: Pixels) -> NDArray[np.bool_]:
    """For each row, whether it lacks about the same share of the light beside it, nearly all the way along."""
    lacking = cv2.subtract(beside, lines) / np.maximum(beside, _LEAST_ROOM)
    least, most = np.quantile(lacking, (_MOSTLY, 1 - _MOSTLY), axis=1)
    return np.asarray((least > _STREAK_DEPTH) & (least > _EVEN * most))
