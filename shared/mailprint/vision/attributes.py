"""Measures the regions of a face for the two papers. Numbers in brackets are the graph paper's equations."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Box, Pixels
from mailprint.record.features import NODE_WIDTH, TEXTURE_WIDTH, Features
from mailprint.record.ink import Sort
from mailprint.vision.face import Face
from mailprint.vision.glcm import FEATURES, Doubles, cooccurrences, texture_features

GREY_LEVELS = 16
MAX_NODES = 8
"""The regions with the most ink are kept: a graph distance costs the cube of this."""

_STEP = 2 * COARSE  # at 50 dpi a camera's focus and noise hardly show in the texture, and print still does
_RING = 4  # pixels around a region in which its paper is seen
_PAPER_QUANTILE = 0.9
_GRAIN = 12  # of 255: darkness up to this is not foreground
_EDGE_OF_INK = 0.3  # of a region's darkest pixel
_LEAST_INK = 3 * 255 * (MM / _STEP) ** 2  # three square millimetres of black
_TYPICAL_INK = 110
_NODE_FEATURES = [FEATURES.index(name) for name in ("entropy", "contrast", "homogeneity")]  # (2) to (4)

Corners = tuple[int, int, int, int]


@dataclass(frozen=True)
class Region:
    left: int
    top: int
    darkness: Pixels
    """Against the paper around it, so that the light does not matter: 0 is paper and 255 is black."""


def measure(face: Face) -> Features:
    """A face with no ink has no nodes."""
    grey = cv2.pyrDown(face.dark.grey)
    boxes = (block.box for block in face.blocks if block.sort is not Sort.BROAD)
    return measure_regions(_region(grey, corners) for corners in _joined(boxes))


def measure_regions(regions: Iterable[Region]) -> Features:
    weighed = [(region, cv2.moments(_foreground(region.darkness))) for region in regions]
    weighed.sort(key=lambda pair: -pair[1]["m00"])
    least = max(min(_LEAST_INK, weighed[0][1]["m00"]), 1) if weighed else 0
    kept = [(region, ink) for region, ink in weighed[:MAX_NODES] if ink["m00"] >= least]
    all_ink = sum(ink["m00"] for _, ink in kept)
    nodes, textures = np.empty((len(kept), NODE_WIDTH), np.float32), np.empty((len(kept), TEXTURE_WIDTH), np.float32)
    whole = np.zeros((4, GREY_LEVELS, GREY_LEVELS))
    for row, (region, ink) in enumerate(kept):
        x, y = region.left + ink["m10"] / ink["m00"], region.top + ink["m01"] / ink["m00"]
        share = ink["m00"] / all_ink  # (1)
        nodes[row] = x * _STEP / MM, y * _STEP / MM, share, *moment_and_texture(_levelled(region.darkness))
        matrices = _matrices(region.darkness)
        textures[row] = texture_features(matrices).mean(axis=0)
        whole += matrices
    return Features(texture_features(whole).mean(axis=0).astype(np.float32), nodes, textures)


def moment_and_texture(darkness: Pixels) -> list[float]:
    """M (5), then T: the mean and the deviation over four directions of entropy, contrast and homogeneity."""
    by_direction = texture_features(_matrices(darkness))[:, _NODE_FEATURES]
    means, deviations = cv2.meanStdDev(np.ascontiguousarray(by_direction[:, None]))
    return [cv2.meanStdDev(darkness)[1].item() ** 2, *np.hstack([means, deviations]).flat]


def _matrices(darkness: Pixels) -> Doubles:
    return cooccurrences(darkness // (256 // GREY_LEVELS), GREY_LEVELS)


def _foreground(darkness: Pixels) -> Pixels:
    """A soft count: a threshold would make a stroke's weight jump with the focus."""
    return np.maximum(darkness, _GRAIN) - _GRAIN


def _levelled(darkness: Pixels) -> Pixels:
    """With its ink brought to one strength, since cameras differ in contrast and (12) multiplies every difference."""
    ink = cv2.norm(darkness, cv2.NORM_L2SQR) / cv2.norm(darkness, cv2.NORM_L1)
    return cv2.convertScaleAbs(darkness, alpha=_TYPICAL_INK / ink)


def _joined(boxes: Iterable[Box]) -> list[Corners]:
    """Overlapping boxes become one: a picture breaks into blocks differently on every pass."""
    waiting = [(x // _STEP, y // _STEP, (x + width) // _STEP, (y + height) // _STEP) for x, y, width, height in boxes]
    apart: list[Corners] = []
    while waiting:
        left, top, right, bottom = box = waiting.pop()
        for other in apart:
            if left < other[2] and other[0] < right and top < other[3] and other[1] < bottom:
                apart.remove(other)
                waiting.append((min(left, other[0]), min(top, other[1]), max(right, other[2]), max(bottom, other[3])))
                break
        else:
            apart.append(box)
    return apart


def _region(grey: Pixels, corners: Corners) -> Region:
    left, top, right, bottom = corners
    around = grey[max(top - _RING, 0) : bottom + _RING, max(left - _RING, 0) : right + _RING]
    counts = cv2.calcHist([around], [0], None, [256], [0, 256]).cumsum()
    paper = max(int(counts.searchsorted(_PAPER_QUANTILE * counts[-1])), 1)
    darkness = cv2.convertScaleAbs(paper - np.minimum(grey[top:bottom, left:right], paper), alpha=255 / paper)
    # A block's box moves in whole millimetres, and with it the share of paper; the ink's own box does not.
    x, y, width, height = cv2.boundingRect((darkness >= _EDGE_OF_INK * darkness.max()).view(np.uint8))
    return Region(left + x, top + y, darkness[y : y + height, x : x + width])
