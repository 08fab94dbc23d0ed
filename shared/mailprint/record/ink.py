"""The regions of a letter with their ink: all that is kept of its image."""

import struct
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mailprint.record.arrays import Box, Pixels
from mailprint.record.tones import DARKEST, compress, expand
from mailprint.record.version import FORMAT_VERSION, NewerFormat

_HEADER = struct.Struct("<BHHB")  # format version, width, height, number of regions
_REGION = struct.Struct("<4HBBI")  # box, print share, address likeness, length of the ink that follows
_TONE = np.uint8(255 // DARKEST)


@dataclass(frozen=True)
class Region:
    box: Box
    print_share: int
    """Percent of the region's ink that lies outside any picture."""
    address_likeness: int
    """From 0 to 255: how much the region looks like an address. It orders the work and never rules a region out."""
    compressed: bytes

    @classmethod
    def of(cls, box: Box, print_share: int, address_likeness: int, tones: Pixels) -> "Region":
        region = cls(box, print_share, address_likeness, compress(tones))
        vars(region)["darkness"] = tones * _TONE  # fills the cache: the index's codes are made from it next
        return region

    @cached_property
    def darkness(self) -> Pixels:
        """From 0 for paper to 255 for the region's full ink, in four tones."""
        return expand(self.compressed, self.box[3], self.box[2]) * _TONE


@dataclass(frozen=True)
class Ink:
    size: tuple[int, int]
    """Width and height of the face."""
    regions: tuple[Region, ...]

    def by_address_likeness(self) -> list[Region]:
        return sorted(self.regions, key=lambda region: -region.address_likeness)

    def darkness(self) -> Pixels:
        canvas = np.zeros(self.size[::-1], np.uint8)
        for region in self.regions:
            x, y, width, height = region.box
            canvas[y : y + height, x : x + width] |= region.darkness
        return canvas

    def picture(self) -> Pixels:
        """The face, black on white."""
        return 255 - self.darkness()

    def to_bytes(self) -> bytes:
        return _HEADER.pack(FORMAT_VERSION, *self.size, len(self.regions)) + b"".join(
            _REGION.pack(*region.box, region.print_share, region.address_likeness, len(region.compressed))
            + region.compressed
            for region in self.regions
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> "Ink":
        """Raises `NewerFormat`, or `ValueError` if the bytes are damaged."""
        if data and data[0] > FORMAT_VERSION:
            raise NewerFormat(data[0])
        try:
            _, face_width, face_height, count = _HEADER.unpack_from(data)
            regions, start = [], _HEADER.size
            for _ in range(count):
                x, y, width, height, share, likeness, length = _REGION.unpack_from(data, start)
                if width % 8 or not (x < x + width <= face_width and y < y + height <= face_height):
                    raise ValueError("the stored ink is damaged: a region does not lie on the face")
                start += _REGION.size + length
                regions.append(Region((x, y, width, height), share, likeness, bytes(data[start - length : start])))
        except struct.error as error:
            raise ValueError("the stored ink is damaged: it ends early") from error
        if start != len(data):
            raise ValueError("the stored ink is damaged: it has the wrong length")
        return cls((face_width, face_height), tuple(regions))
