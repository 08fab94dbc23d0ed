"""Where a stored letter lies on the query, as far as is known before a region is aligned."""

import math

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.ink import Ink, Region, Sort
from mailprint.retrieval.fingerprint.index.votes import QUERY_Y, VOTE, Suspect
from mailprint.retrieval.fingerprint.measure.overlay import MARGIN, Overlay, with_margin
from mailprint.retrieval.fingerprint.measure.query import Query

_SAME_SIZE = 0.028  # two belts stretch a letter differently
_SLIPPED = 0.012, 0.09  # how much a slip changes a letter's length, at least and at most
_MOST_SEEDS = 8
_FARTHEST_SLIDE = 20 * MM / COARSE  # farther off, the same syllable is part of another word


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

    @classmethod
    def by_votes(cls, ink: Ink, query: Query, suspect: Suspect) -> Placement:
        centres = np.array([*ink.size, *query.face.size], np.float32) / (2 * COARSE)
        pairs = suspect.pairs[(-suspect.pairs[:, VOTE]).argsort(), : QUERY_Y + 1] + centres
        return cls(ink, query, suspect.flipped, pairs)

    def turned(self, box: Box) -> Box:
        """From the stored face as it lies to the face as the query lies, or back."""
        x, y, width, height = box
        return (self.ink.size[0] - x - width, self.ink.size[1] - y - height, width, height) if self.flipped else box

    def expected_shift(self, point: Floats) -> Floats:
        return self._by_outline(point) if self.is_whole or not len(self._pairs) else self._by_nearest_pair(point)

    def stored_place(self, place: Floats) -> Floats:
        """About where a place of the query lies on the letter."""
        return place - self.expected_shift(place - self.expected_shift(place))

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
        expected = shifts[0 if self.is_whole else -1]
        own = own[np.abs(own[:, 2:] - own[:, :2] - expected).max(axis=1) < _FARTHEST_SLIDE]
        most = _MOST_SEEDS + math.prod(size) // 20_000
        seeds = (
            np.concatenate([own[: int(most)], [[*middle, *(middle + shift)] for shift in shifts]], dtype=np.float32)
            / step
        )
        origin = self.origin(region)
        seeds[:, :2] -= origin
        alone = with_margin(self._darkness(region))
        fine = self._with_neighbours(region, alone)
        gain = max(self._gain * region.contrast / 255, 0.1)
        return Overlay.of(alone, fine, region.sort, self.query, seeds, expected / step + origin, gain, self._may_slip)

    def _darkness(self, region: Region) -> Pixels:
        return cv2.flip(region.darkness, -1) if self.flipped else region.darkness

    def _with_neighbours(self, region: Region, alone: Pixels) -> Pixels:
        """Where one line of print was cut into two regions, each would else find the other's glyphs to be new."""
        if region.is_two_toned or region.sort is Sort.BROAD:
            return alone
        left, top = (COARSE * self.origin(region)).round().astype(int).tolist()
        return self.print_in((left, top, alone.shape[1], len(alone)), region.sort, region.contrast)

    def print_in(self, box: Box, sort: Sort, contrast: int) -> Pixels:
        """The letter's fine ink in a box of its face, turned as the query lies. Ink of this `contrast` is 255."""
        ink = np.zeros((box[3], box[2]), np.uint8)
        for region in self.ink.regions:
            x, y, width, height = self.turned(region.box)
            x, y = x - box[0], y - box[1]
            if region.sort is sort and -width < x < box[2] and -height < y < box[3] and not region.is_two_toned:
                window = ink[max(y, 0) : y + height, max(x, 0) : x + width]
                part = self._darkness(region)[max(-y, 0) :, max(-x, 0) :][: len(window), : window.shape[1]]
                np.maximum(window, cv2.convertScaleAbs(part, alpha=region.contrast / max(contrast, 1)), out=window)
        return ink

    def learn(self, middle: Floats, shift: Floats, gain: float) -> None:
        """A region that surely fits is a better guide to the next than a code is."""
        self._pairs = np.concatenate([[[*middle, *(middle + shift)]], self._pairs], dtype=np.float32)
        self._gain = gain
