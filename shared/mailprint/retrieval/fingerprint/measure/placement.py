"""Where a stored letter lies on the query, as far as is known before a region is aligned."""

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Box, Floats, Pixels
from mailprint.record.ink import Ink, Region, Sort
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.index.votes import QUERY_Y, VOTE, Suspect
from mailprint.retrieval.fingerprint.measure.align import Clues
from mailprint.retrieval.fingerprint.measure.correlation import SLIDE
from mailprint.retrieval.fingerprint.measure.overlay import MARGIN, Overlay, with_margin
from mailprint.retrieval.fingerprint.measure.query import Query

_SAME_SIZE = 0.028  # two belts stretch a letter differently
_SLIPPED = 0.012, 0.09  # how much a slip changes a letter's length, at least and at most
_MOST_SEEDS, _MOST_GUIDES = 8, 3
_FARTHEST_SLIDE = 20 * MM / COARSE  # farther off, the same syllable is part of another word

Point = tuple[float, float]


class Placement:
    """Positions are in coarse pixels of the face, and the stored letter is turned as the query lies."""

    def __init__(self, ink: Ink, query: Query, flipped: bool, pairs: Floats) -> None:
        """`pairs` holds stored x, y and query x, y of points that may correspond, the likeliest first."""
        self.ink, self.query, self.flipped, self._pairs = ink, query, flipped, pairs
        self.growth = query.face.size[0] / ink.size[0] - 1, query.face.size[1] / ink.size[1] - 1
        """How much wider and higher the query is, as a share."""
        longer, taller = self.growth
        self.is_whole = max(abs(longer), abs(taller)) < _SAME_SIZE
        """Both images show the whole letter, so that its outline tells where its print lies."""
        self._may_slip = abs(taller) < _SLIPPED[0] < abs(longer) < _SLIPPED[1]
        self.guides: list[list[float]] = []
        """For each region that surely fits: a pair as in `pairs`, and its width and height."""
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

    def middle(self, region: Region) -> Point:
        x, y, width, height = self.turned(region.box)
        return (x + width / 2) / COARSE, (y + height / 2) / COARSE

    def expected_shift(self, x: float, y: float) -> Point:
        return self._by_outline(x, y) if self.is_whole else self._shifts_near(x, y)[0]

    def stored_place(self, x: float, y: float) -> Point:
        """About where a place of the query lies on the letter."""
        across, down = self.expected_shift(x, y)
        across, down = self.expected_shift(x - across, y - down)
        return x - across, y - down

    def _by_outline(self, x: float, y: float) -> Point:
        return x * self.growth[0], y * self.growth[1]

    def _shifts_near(self, x: float, y: float) -> list[Point]:
        """The likeliest first: by the nearest regions that were found, or else by a code; and by the outline."""
        known = self.guides or self._pairs[:_MOST_SEEDS].tolist()
        nearest = sorted(known, key=lambda pair: abs(pair[0] - x) + abs(pair[1] - y))
        shifts = [(pair[2] - pair[0], pair[3] - pair[1]) for pair in nearest[: _MOST_GUIDES if self.guides else 1]]
        return [*shifts, self._by_outline(x, y)]

    def origin(self, region: Region) -> Floats:
        """Where the first pixel of the region's overlay is, in coarse pixels of its layer."""
        (x, y, _, _), pixel = self.turned(region.box), COARSE * region.sort.step
        return np.array([x / pixel - MARGIN[0], y / pixel - MARGIN[1]], np.float32)

    def overlay(self, region: Region) -> Overlay:
        step, (x, y), origin = region.sort.step, self.middle(region), self.origin(region)
        across, down = self.expected_shift(x, y)
        guesses = np.array([(x, y, x + shift_x, y + shift_y) for shift_x, shift_y in self._shifts_near(x, y)])
        seeds = _seeds(self._pairs, guesses, self.turned(region.box), (across, down), step, origin)
        shift = across / step + float(origin[0]), down / step + float(origin[1])
        clues = Clues(seeds, *shift, max(self._gain * region.contrast / 255, 0.1), SLIDE // step, self._may_slip)
        alone = with_margin(self._darkness(region))
        return Overlay.of(alone, self._with_neighbours(region, alone), region.sort, self.query, clues)

    def _darkness(self, region: Region) -> Pixels:
        return cv2.flip(region.darkness, -1) if self.flipped else region.darkness

    def _with_neighbours(self, region: Region, alone: Pixels) -> Pixels:
        """Where one line of print was cut into two regions, each would else find the other's glyphs to be new."""
        if region.is_two_toned or region.sort is Sort.BROAD:
            return alone
        x, y, _, _ = self.turned(region.box)
        box = x - COARSE * MARGIN[0], y - COARSE * MARGIN[1], alone.shape[1], len(alone)
        regions = self.regions_at(box, region.sort)
        return self.print_in(box, regions, region.contrast) if len(regions) > 1 else alone

    def regions_at(self, box: Box, sort: Sort) -> list[Region]:
        left, top, across, down = self.turned(box)
        return [
            region
            for region in self.ink.regions
            if region.sort is sort
            if -region.box[2] < region.box[0] - left < across and -region.box[3] < region.box[1] - top < down
        ]

    def print_in(self, box: Box, regions: list[Region], contrast: int) -> Pixels:
        """The regions' fine ink in a box of the face, turned as the query lies. Ink of this `contrast` is 255."""
        left, top, across, down = self.turned(box)
        ink = np.zeros((down, across), np.uint8)
        for region in regions:
            x, y, width, height = region.box[0] - left, region.box[1] - top, *region.box[2:]
            window = ink[max(y, 0) : y + height, max(x, 0) : x + width]
            part = region.darkness[max(-y, 0) :, max(-x, 0) :][: len(window), : window.shape[1]]
            np.maximum(window, cv2.convertScaleAbs(part, alpha=region.contrast / max(contrast, 1)), out=window)
        return cv2.flip(ink, -1) if self.flipped else ink

    def learn(self, region: Region, middle: Floats, shift: Floats, gain: float) -> None:
        """A region that surely fits is a better guide to the next than a code is."""
        self.guides.append([*middle.tolist(), *(middle + shift).tolist(), *(side / COARSE for side in region.box[2:])])
        self._gain = gain


@kernel
def _seeds(pairs: Floats, guesses: Floats, box: Box, expected: Point, step: int, origin: Floats) -> Floats:
    """The likeliest pairs in the box, and the guesses, in the coarse pixels of an overlay and of its layer."""
    left, top, width, height = box
    most = _MOST_SEEDS + width * height // 80_000
    seeds, count = np.empty((most + len(guesses), 4), np.float32), len(guesses)
    seeds[:count] = guesses
    for index, (x, y, query_x, query_y) in enumerate(pairs):
        is_near = max(abs(query_x - x - expected[0]), abs(query_y - y - expected[1])) < _FARTHEST_SLIDE
        if count < len(seeds) and 0 <= COARSE * x - left <= width and 0 <= COARSE * y - top <= height and is_near:
            seeds[count] = pairs[index]
            count += 1
    seeds /= step
    seeds[:, :2] -= origin
    return seeds[:count]
