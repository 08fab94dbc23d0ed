"""Binary codes of the ink around its densest points: about a syllable of print each.

A code is the signs of fixed mixtures of a patch's cosine terms. Turning the patch upside down keeps half of those signs
and inverts the other half, so one search finds a letter either way up. `training/projection.py` chose the mixtures that
vary most between syllables and least between cameras, the steadiest first.
"""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, Floats, Pixels
from mailprint.record.ink import Ink, Region, Sort
from mailprint.record.jit import kernel
from mailprint.vision.face import Face
from mailprint.vision.layer import halved
from mailprint.vision.scale import Size

CODES_VERSION = 3
"""Raise it with any change here or to a segment: an index of another version is rebuilt from the records."""
BITS = 52
"""In each of a code's two words; the low 12 bits of the words hold its x and y."""
POSITION_BITS = 64 - BITS
CENTRE = 2 ** (POSITION_BITS - 1)
"""A position is in coarse pixels from the face's centre, plus this. A half turn then only changes its sign."""
EVEN, ODD, SURE_EVEN, SURE_ODD, DOUBTS = range(WORDS := 5)
"""The columns of `Codes`: the word that a half turn keeps and the one that it inverts; which of their bits are far from
changing; and the numbers of the leading bits that are nearest to it, `DOUBT_BITS` each, the nearest lowest."""
LEADING_BITS, DOUBT_BITS, MOST_DOUBTS = 24, 5, 12
PATCH_WIDTH, PATCH_HEIGHT = 48, 14  # coarse pixels: 12 x 3.5 mm

_MOST_OF_A_LETTER, _MOST_OF_A_QUERY = 800, 1200
_MOST_OF_A_TEXTURE = 12
_ACROSS, _DOWN = 24, 7  # frequencies

Codes = NDArray[np.uint64]


def _basis(frequencies: int, length: int) -> Floats:
    positions = (np.arange(length) + 0.5) / length
    taper = np.sin(np.pi * positions) ** 0.5  # or a small shift would move whole strokes in and out of the patch
    return np.asarray(np.cos(np.pi * np.outer(positions, np.arange(frequencies))) * taper[:, None], np.float32)


_BASIS_ACROSS, _BASIS_DOWN = _basis(_ACROSS, PATCH_WIDTH), _basis(_DOWN, PATCH_HEIGHT)
INVERTED = np.add.outer(np.arange(_DOWN), np.arange(_ACROSS)).ravel() % 2 == 1
"""Which cosine terms change sign in a half turn."""


@cache
def _projection() -> Floats:
    with files(__package__).joinpath("projection.npy").open("rb") as file:
        return np.asarray(np.load(file), np.float32)


def places_of(codes: Codes, size: Size) -> Floats:
    """The x and y of each code on a face of this size, in coarse pixels."""
    from_centre = (codes[:, :2] & np.uint64(2**POSITION_BITS - 1)).astype(np.float32) - CENTRE
    return np.asarray(from_centre + np.array(size, np.float32) / (2 * COARSE))


def query_codes(face: Face) -> tuple[Codes, Pixels]:
    """The codes, and the `Sort` of each."""
    found = {Sort.DARK: np.empty((0, WORDS), np.uint64)}
    for sort, cells in face.cells.items():
        if cv2.countNonZero(cells.inked):
            points, strength = keypoints(face.layer(sort).coarse, cells.inked)
            found[sort] = codes_at(face, sort, points[np.argsort(-strength)[:_MOST_OF_A_QUERY]])
    return np.concatenate([*found.values()]), np.repeat([*found], [len(codes) for codes in found.values()])


def codes_at(face: Face, sort: Sort, points: Floats) -> Codes:
    """`points` are in coarse pixels of that sort's layer."""
    return _codes(face.layer(sort).coarse, points, points * sort.step, face.size)


def letter_codes(ink: Ink) -> bytes:
    """What the index may keep of a letter: its size, and codes from all over its ink, the steadiest first."""
    found = [region_codes(region, page.size) for page in ink.pages for region in page.regions]
    # Every region's best code comes early, since nobody knows yet which print a mailing will turn out to share.
    turns = np.concatenate([np.arange(len(codes)) / np.sqrt(max(len(codes), 1)) for codes in found])
    codes = np.concatenate(found)[np.argsort(turns, kind="stable")[:_MOST_OF_A_LETTER]]
    return pack(ink.size, codes)


def pack(size: Size, codes: Codes) -> bytes:
    return np.array(size, "<u4").tobytes() + codes.astype("<u8").tobytes()


def unpack(packed: bytes) -> tuple[Size, Codes]:
    width, height = np.frombuffer(packed, "<u4", 2).tolist()
    return (width, height), np.frombuffer(packed, "<u8", offset=8).reshape(-1, WORDS)


def region_codes(region: Region, size: Size) -> Codes:
    margin, step = PATCH_WIDTH // 4, region.sort.step
    coarse = cv2.copyMakeBorder(halved(region.darkness), margin, margin, margin, margin, cv2.BORDER_CONSTANT)
    points, strength = keypoints(coarse)
    is_texture = region.is_two_toned and region.sort is not Sort.BROAD
    points = points[np.argsort(-strength)[: _MOST_OF_A_TEXTURE if is_texture else _MOST_OF_A_LETTER]]
    return _codes(coarse, points, (points - margin) * step + np.array(region.box[:2], np.float32) / COARSE, size)


def _codes(coarse: Pixels, points: Floats, on_face: Floats, size: Size) -> Codes:
    places = on_face + (CENTRE - np.array(size, np.float32) / (2 * COARSE))
    return _encode(cosine_terms(coarse, points) @ _projection(), places)


@kernel
def _encode(mixtures: Floats, places: Floats) -> Codes:
    codes, certainty = np.zeros((len(mixtures), WORDS), np.uint64), np.empty(2 * BITS, np.float32)
    for index in range(len(mixtures)):
        for bit in range(2 * BITS):
            certainty[bit] = abs(mixtures[index, bit])
        typical = 0.7 * certainty.mean()
        for word in (EVEN, ODD):
            signs, sure = np.uint64(min(max(places[index, word] + 0.5, 0), 2 * CENTRE - 1)), np.uint64(0)
            for bit in range(BITS):
                signs |= np.uint64(mixtures[index, word * BITS + bit] > 0) << np.uint64(63 - bit)
                sure |= np.uint64(certainty[word * BITS + bit] > typical) << np.uint64(63 - bit)
            codes[index, word], codes[index, SURE_EVEN + word] = signs, sure
        for rank in range(MOST_DOUBTS):
            weakest = certainty[:LEADING_BITS].argmin()
            certainty[weakest] = 1e30
            codes[index, DOUBTS] |= np.uint64(weakest) << np.uint64(DOUBT_BITS * rank)
    return codes


def keypoints(coarse: Pixels, inked: Pixels | None = None) -> tuple[Floats, Floats]:
    """The x and y of the densest points of the ink, on `inked` cells if given, and their strength."""
    if inked is None:
        inked = np.ones((coarse.shape[0] // 4, coarse.shape[1] // 4), np.uint8)
    half = halved(coarse)
    peaks = _peaks(cv2.GaussianBlur(half.astype(np.float32), (7, 9), 0.9, sigmaY=1.4), inked)
    return peaks[:, :2], peaks[:, 2]


@kernel
def _peaks(density: Pixels, inked: Pixels) -> Floats:
    """The x, y (in pixels half the size, to a fraction) and strength of each local maximum on an inked cell."""
    peaks = np.empty((density.size // 4 + 1, 3), np.float32)
    count = 0
    for y in range(1, min(density.shape[0] - 1, 2 * inked.shape[0])):
        for x in range(1, min(density.shape[1] - 1, 2 * inked.shape[1])):
            if not inked[y // 2, x // 2]:
                continue
            middle, left, right = density[y, x], density[y, x - 1], density[y, x + 1]
            up, down = density[y - 1, x], density[y + 1, x]
            if middle < 6 or middle <= left or middle < right or middle <= up or middle < down:
                continue
            if middle < max(density[y - 1, x - 1], density[y - 1, x + 1], density[y + 1, x - 1], density[y + 1, x + 1]):
                continue
            if count < len(peaks):
                peaks[count, 0] = 2 * (x + 0.5 * (right - left) / (2 * middle - left - right)) + 0.5
                peaks[count, 1] = 2 * (y + 0.5 * (down - up) / (2 * middle - up - down)) + 0.5
                peaks[count, 2] = middle
                count += 1
    return peaks[:count].copy()


def cosine_terms(coarse: Pixels, points: Floats) -> Floats:
    patches = _patches(coarse, np.ascontiguousarray(points))
    across = (patches.reshape(-1, PATCH_WIDTH) @ _BASIS_ACROSS).reshape(len(points), PATCH_HEIGHT, _ACROSS)
    terms: Floats = (_BASIS_DOWN.T @ across).reshape(len(points), _DOWN * _ACROSS)
    return terms


@kernel
def _patches(coarse: Pixels, points: Floats) -> Floats:
    patches = np.zeros((len(points), PATCH_HEIGHT, PATCH_WIDTH), np.float32)
    for index in range(len(points)):
        x, y = points[index, 0] - (PATCH_WIDTH - 1) / 2, points[index, 1] - (PATCH_HEIGHT - 1) / 2
        left, top = int(np.floor(x)), int(np.floor(y))
        right_share, low_share = np.float32(x - left), np.float32(y - top)
        first, last = max(0, -left), min(PATCH_WIDTH, coarse.shape[1] - 1 - left)
        for row in range(max(0, -top), min(PATCH_HEIGHT, coarse.shape[0] - 1 - top)):
            upper, lower = coarse[top + row, left + first :], coarse[top + row + 1, left + first :]
            out = patches[index, row, first:]
            for column in range(last - first):
                a, b = np.float32(upper[column]), np.float32(upper[column + 1])
                c, d = np.float32(lower[column]), np.float32(lower[column + 1])
                above, below = a + (b - a) * right_share, c + (d - c) * right_share
                out[column] = above + (below - above) * low_share
    return patches
