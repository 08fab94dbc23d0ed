"""Reads any JPEG file whose pixels are whole, whatever else is odd about it."""

import re

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image

from mailprint.record.arrays import Pixels
from mailprint.vision.errors import BadImage

_END, _START_OF_SCAN, _JFIF, _RESTARTS = 0xD9, 0xDA, 0xE0, range(0xD0, 0xD8)
_MARKER = re.compile(rb"\xff[^\x00\xff]")
_NOISE = bytes(range(0x35, 0xF5, 3))  # with no 0xFF, which would start a marker
_INCHES_A_UNIT = {2: 1, 3: 1 / 2.54}  # by EXIF's ResolutionUnit


def jpeg_dpi(image: Image.Image) -> tuple[float, float]:
    """Pillow gives EXIF's x resolution for both axes, and drops a JFIF density that is only a ratio."""
    if image.info.get("jfif_unit") in (1, 2):
        across, down = image.info["dpi"]
        return across, down
    exif, tags = image.getexif(), ExifTags.Base
    try:
        inches = _INCHES_A_UNIT[exif.get(tags.ResolutionUnit, 2)]
        across = exif[tags.XResolution]
        return float(across) / inches, float(exif.get(tags.YResolution, across)) / inches
    except KeyError, TypeError, ValueError:
        across, down = image.info.get("jfif_density", (1, 1))
        return 1, down / (across or 1)


def jpeg_grey(image: Image.Image, data: bytes) -> Pixels:
    if image.mode != "CMYK":
        return _samples(data, "GRAY")[..., 0]
    inks = _samples(data, "CMYK")
    light = inks if "adobe" in image.info else 255 - inks  # only Adobe's files store their samples inverted
    return cv2.multiply(cv2.cvtColor(light, cv2.COLOR_RGBA2GRAY), light[..., 3].copy(), scale=1 / 255)


def _samples(data: bytes, colours: str) -> Pixels:
    try:
        return np.asarray(simplejpeg.decode_jpeg(data, colours, fastdct=True))
    except ValueError:
        # The strict decoder objects to any oddity, and the lenient one makes up the pixels that it lacks. If they
        # come out the same whatever follows the coded data, it lacked none.
        plain, probed = (
            np.asarray(simplejpeg.decode_jpeg(_repacked(data, filler), colours, fastdct=True, strict=False))
            for filler in (b"", _NOISE)
        )
        if not np.array_equal(plain, probed):
            raise BadImage("the image file is damaged: some of its pixels are missing") from None
        return plain


def _repacked(data: bytes, filler: bytes) -> bytes:
    """The file's segments alone, with `filler` in place of any padding after each run of coded data."""
    parts, at, in_scan, restarts = [data[:2]], 2, False, 0
    while True:
        found = _MARKER.search(data, at)
        start, code = (found.start(), data[found.start() + 1]) if found else (len(data), _END)
        if in_scan:
            parts += [_unpadded(data[at:start]), filler]
            if filler and code not in _RESTARTS:  # for a scan that ends before its last restart
                parts += [bytes([0xFF, _RESTARTS[restarts % len(_RESTARTS)]]), filler]
        if code == _END:
            return b"".join([*parts, bytes([0xFF, _END])])
        if code in _RESTARTS:
            if code != _RESTARTS[restarts % len(_RESTARTS)]:
                raise BadImage("the image file is damaged: some of its rows are missing")
            at, restarts = start + 2, restarts + 1
        else:
            at = start + 2 + max(int.from_bytes(data[start + 2 : start + 4]), 2)
            in_scan, restarts = code == _START_OF_SCAN, 0
        if code != _JFIF:  # it holds nothing that the pixels need, and its version may be unknown
            parts.append(data[start:at])


def _unpadded(coded: bytes) -> bytes:
    """Padding would stand in for data that is missing. A few of its bytes stay, since the data may end in the same."""
    coded = coded.rstrip(b"\xff")
    return coded[: len(coded.rstrip(coded[-1:])) + 4]
