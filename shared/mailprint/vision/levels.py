"""Order statistics of 8-bit images."""

import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.record.jit import kernel


def quantile(pixels: Pixels, share: float, above: int = -1) -> int:
    """The level under which lies `share` of the pixels that are over `above`. `pixels` may be a strided sample."""
    counts = _histogram(pixels)
    counts[: above + 1] = 0
    return _level(counts, share * counts.sum())


def level_of_highest(pixels: Pixels, count: int) -> int:
    """The level that `count` pixels reach."""
    return _level(_histogram(pixels), float(pixels.size - count))


@kernel
def _histogram(pixels: Pixels) -> Pixels:
    counts = np.zeros(256, np.int64)
    for row in pixels:
        for level in row:
            counts[level] += 1
    return counts


@kernel
def _level(counts: Pixels, rank: float) -> int:
    """The first level at which more than `rank` pixels are counted; 0 if there are none."""
    total = 0
    for level in range(256):
        total += counts[level]
        if total > rank:
            return level
    return 0
