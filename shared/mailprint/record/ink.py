"""The regions of a letter with their ink: all that is kept of its image."""

import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

import cv2
import numpy as np

from mailprint.record.arrays import CELL, Box, Pixels
from mailprint.record.direction import runs_down
from mailprint.record.tones import DARKEST, compress, expand
from mailprint.record.version import FORMAT_VERSION, NewerFormat

_HEADER = struct.Struct("<BHHB")  # format version, width, height, number of regions
_REGION = struct.Struct("<4HBBI")  # box, sort of ink, contrast, length of the ink that follows
_BILEVEL, _TWO_TONED, _SORT = 0x80, 0x40, 0x3F  # flags beside the sort
_TONE = np.uint8(255 // DARKEST)
_USUAL_CONTRAST = 170
MOST_REGIONS = 255


class Sort(IntEnum):
    """Each sort of ink is told from its ground in a way of its own, and is compared only with its like."""

    DARK = 0
    LIGHT = 1
    """Lighter than its ground, as white print on a dark panel is."""
    BROAD = 2
    """Dark, and too wide for a stroke of print: large type, blots and the shapes of a picture."""

    @property
    def step(self) -> int:
        """The side of one of its pixels, in pixels of the face."""
        return 4 if self is Sort.BROAD else 1


@dataclass(frozen=True)
class Region:
    box: Box
    sort: Sort
    contrast: int
    """Of its darkest tone with the ground, from 0 to 255."""
    compressed: bytes
    is_two_toned: bool = False
    """So are kept the grain and the shapes of pictures, which hold no fine print."""

    @classmethod
    def of(cls, box: Box, sort: Sort, contrast: int, tones: Pixels, compressed: bytes | None = None) -> Region:
        region = cls(box, sort, contrast, compressed or compress(tones), not (tones[::2] == 1).any())
        vars(region)["darkness"] = tones * _TONE  # fills the cache, since it is needed next
        return region

    @cached_property
    def darkness(self) -> Pixels:
        """From 0 for the ground to 255 for the region's full ink, in four tones and in pixels of its sort."""
        return expand(self.compressed, self.box[3] // self.sort.step, self.box[2] // self.sort.step) * _TONE

    def to_bytes(self, is_bilevel: bool) -> bytes:
        flagged_sort = self.sort | _BILEVEL * is_bilevel | _TWO_TONED * self.is_two_toned
        return _REGION.pack(*self.box, flagged_sort, self.contrast, len(self.compressed)) + self.compressed


@dataclass(frozen=True)
class Ink:
    size: tuple[int, int]
    """Width and height of the face."""
    regions: tuple[Region, ...]
    bilevel: bool = False
    """The camera gave only black and white."""
    other_pages: tuple[Ink, ...] = ()
    """Such as the letter's back."""

    @property
    def pages(self) -> tuple[Ink, ...]:
        return self, *self.other_pages

    def picture(self) -> Pixels:
        """The face, with print in black and broad ink in grey."""
        canvas = np.zeros(self.size[::-1], np.uint8)
        for region in self.regions:
            (x, y, width, height), step = region.box, region.sort.step
            window = canvas[y : y + height, x : x + width]
            np.maximum(window, (region.darkness // step).repeat(step, 0).repeat(step, 1), out=window)
        return 255 - canvas

    def to_bytes(self) -> bytes:
        header = _HEADER.pack(FORMAT_VERSION, *self.size, len(self.regions))
        regions = (region.to_bytes(self.bilevel) for region in self.regions)
        return b"".join([header, *regions, *(page.to_bytes() for page in self.other_pages)])

    @classmethod
    def from_bytes(cls, data: bytes) -> Ink:
        """Raises `NewerFormat`, or `ValueError` if the bytes are damaged."""
        if data and data[0] > FORMAT_VERSION:
            raise NewerFormat(data[0])
        first, start = cls._page_at(data, 0)
        others = []
        while start < len(data) and data[start] == data[0]:
            page, start = cls._page_at(data, start)
            others.append(page)
        if start != len(data):
            raise ValueError("the stored ink is damaged: it has the wrong length")
        return replace(first, other_pages=tuple(others))

    @classmethod
    def _page_at(cls, data: bytes, start: int) -> tuple[Ink, int]:
        """Also gives where it ends."""
        try:
            version, face_width, face_height, count = _HEADER.unpack_from(data, start)
            regions, start, bilevel = [], start + _HEADER.size, False
            for _ in range(count):
                x, y, width, height, flagged_sort, contrast, length = _REGION.unpack_from(data, start)
                if version == 1:  # all of its ink is dark, and these two bytes held guesses at the address
                    flagged_sort, contrast = Sort.DARK, _USUAL_CONTRAST
                if flagged_sort & _SORT > max(Sort):
                    raise ValueError("the stored ink is damaged: a region is of no known sort")
                sort, bilevel = Sort(flagged_sort & _SORT), bool(flagged_sort & _BILEVEL)
                in_whole_pixels = width % (8 * sort.step) == height % sort.step == 0
                if not (in_whole_pixels and x < x + width <= face_width and y < y + height <= face_height):
                    raise ValueError("the stored ink is damaged: a region does not lie on the face")
                start += _REGION.size + length
                box, compressed = (x, y, width, height), bytes(data[start - length : start])
                if version == 1:  # it did not note which regions have two tones
                    regions.append(Region.of(box, sort, contrast, expand(compressed, height, width), compressed))
                else:
                    regions.append(Region(box, sort, contrast, compressed, bool(flagged_sort & _TWO_TONED)))
        except struct.error as error:
            raise ValueError("the stored ink is damaged: it ends early") from error
        page = cls((face_width, face_height), tuple(regions), bilevel)
        return (_levelled(page) if version == 1 else page), start


def _levelled(ink: Ink) -> Ink:
    """Format 1 left many a tall letter on its side, and the search would not find it among its upright look-alikes."""
    width, height = ink.size
    if not ink.regions or any(region.box[3] % CELL for region in ink.regions):  # a width must be whole cells
        return ink
    cells = cv2.resize(255 - ink.picture(), None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
    if not runs_down(cells):
        return ink
    regions = []
    for region in ink.regions:
        x, y, across, down = region.box
        tones = np.rot90(region.darkness).copy() // _TONE
        regions.append(Region.of((y, width - x - across, down, across), region.sort, region.contrast, tones))
    return Ink((height, width), tuple(regions))
