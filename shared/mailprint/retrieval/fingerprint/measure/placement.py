"""Where a stored letter lies on the query, as far as is known before a region is aligned."""

import math

import numpy as np

from mailprint.record.arrays import COARSE, Box, Floats
from mailprint.record.ink import Ink, Region
from mailprint.retrieval.fingerprint.measure.overlay import MARGIN, Overlay
from mailprint.retrieval.fingerprint.measure.query import Query

_SAME_SIZE = 0.028  # two belts stretch a letter differently
_SLIPPED = 0.012, 0.09  # how much a slip changes a letter's length, at least and at most
_MOST_SEEDS = 8


class Placement:
    """Positions are in coarse pixels of the face, and the stored letter is turned as the query lies."""

    def __init__(self, ink: Ink, query: Query, flipped: bool, pairs: Floats) -> None:
        """`pairs` holds stored x, y and query x, y of points that may correspond, the likeliest first."""
        self.ink, self.query, self.flipped, self._pairs = ink, query, flipped, pairs
        self.growth = np.array(query.face.size, np.float32) / ink.size
        """The query's width and height over the stored letter's."""
        longer, taller = (self.growth - 1).tolist()
        self.is_whole = max(abs(longer), abs(taller)) < _SAME_SIZE
        """Both images show the whole letter, so that its outline tells where its print lies."""
        self._may_slip = abs(taller) < _SLIPPED[0] < abs(longer) < _SLIPPED[1]
        self._gain = 1.0

    def turned(self, box: Box) -> Box:
        """From the stored face as it lies to the face as the query lies, or back."""
        x, y, width, height = box
        return (self.ink.size[0] - x - width, self.ink.size[1] - y - height, width, height) if self.flipped else box

    def expected_shift(self, point: Floats) -> Floats:
        return self._by_outline(point) if self.is_whole or not len(self._pairs) else self._by_nearest_pair(point)

    def _by_outline(self, point: Floats) -> Floats:
        return np.asarray(point * (self.growth - 1), np.float32)

    def _by_nearest_pair(self, point: Floats) -> Floats:
        likely = self._pairs[:_MOST_SEEDS]
        nearest = likely[np.abs(likely[:, :2] - point).sum(axis=1).argmin()]
        return np.asarray(nearest[2:] - nearest[:2])

    def origin(self, region: Region) -> Floats:
        """Where the first pixel of the region's overlay is, in coarse pixels of its layer."""
        return np.array(self.turned(region.box)[:2], np.float32) / (COARSE * region.sort.step) - MARGIN

    def overlay(self, region: Region) -> Overlay:
        step, pairs = region.sort.step, self._pairs
        corner, size = np.array(self.turned(region.box), np.float32).reshape(2, 2) / COARSE
        middle = corner + size / 2
        own = pairs[(np.abs(pairs[:, :2] - middle) <= size / 2).all(axis=1)]
        shifts = [self._by_outline(middle), *([self._by_nearest_pair(middle)] if len(pairs) else [])]
        most = _MOST_SEEDS + math.prod(size) // 20_000
        seeds = (
            np.concatenate([own[: int(most)], [[*middle, *(middle + shift)] for shift in shifts]], dtype=np.float32)
            / step
        )
        origin = self.origin(region)
        seeds[:, :2] -= origin
        darkness = np.ascontiguousarray(region.darkness[::-1, ::-1]) if self.flipped else region.darkness
        expected, gain = self.expected_shift(middle) / step + origin, self._gain * region.contrast / 255
        return Overlay.of(darkness, region.sort, self.query, seeds, expected, max(gain, 0.1), self._may_slip)

    def learn(self, middle: Floats, shift: Floats, gain: float) -> None:
        """A region that surely fits is a better guide to the next than a code is."""
        self._pairs = np.concatenate([[[*middle, *(middle + shift)]], self._pairs], dtype=np.float32)
        self._gain = gain
