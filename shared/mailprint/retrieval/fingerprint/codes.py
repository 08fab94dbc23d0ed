"""Binary codes of the ink around its densest points: about a syllable of print each.

A code is the signs of fixed mixtures of a patch's cosine terms. Turning the patch upside down keeps half of those signs
and inverts the other half, so one search finds a letter either way up. `training/projection.py` chose the mixtures that
vary most between syllables and least between cameras, the steadiest first.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files

import cv2
import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, Floats, Pixels
from mailprint.record.ink import Ink
from mailprint.record.jit import kernel
from mailprint.vision.face import Face

CODES_VERSION = 1
"""Raise it with any change here: an index of another version is rebuilt from the records."""
BITS = 52
"""In each of a code's two words; the low 12 bits of the words hold its x and y."""
POSITION_BITS = 64 - BITS
CODES_PER_LETTER = 64
_MOST_QUERY_CODES = 400
_PATCH_WIDTH, _PATCH_HEIGHT = 48, 14  # coarse pixels: 12 x 3.5 mm
_WIDE_GAP = 24.0
_ACROSS, _DOWN = 24, 7  # frequencies

Words = NDArray[np.uint64]


def _basis(frequencies: int, length: int) -> Floats:
    positions = (np.arange(length) + 0.5) / length
    taper = np.sin(np.pi * positions) ** 0.5  # or a small shift would move whole strokes in and out of the patch
    return np.asarray(np.cos(np.pi * np.outer(positions, np.arange(frequencies))) * taper[:, None], np.float32)


_BASIS_ACROSS, _BASIS_DOWN = _basis(_ACROSS, _PATCH_WIDTH), _basis(_DOWN, _PATCH_HEIGHT)
INVERTED = np.add.outer(np.arange(_DOWN), np.arange(_ACROSS)).ravel() % 2 == 1
"""Which cosine terms change sign in a half turn."""


@cache
def _projection() -> Floats:
    with files(__package__).joinpath("projection.npy").open("rb") as file:
        return np.asarray(np.load(file), np.float32)


@dataclass(frozen=True)
class QueryCodes:
    words: Words
    """Shape (n, 2), as stored."""
    certainty: Floats
    """Shape (n, 2 * BITS): how far each bit is from changing."""

    @cached_property
    def points(self) -> Floats:
        """The x and y of each code, in coarse pixels."""
        return (self.words & np.uint64(2**POSITION_BITS - 1)).astype(np.float32)


def query_codes(face: Face, cells: Pixels) -> QueryCodes:
    points, strength = keypoints(face.coarse, cells)
    if len(points) > _MOST_QUERY_CODES:  # dense print: keep the middle, where an address is likelier
        off_centre = np.square(points / face.coarse.shape[::-1] - 0.5).sum(axis=1)
        points = points[np.argsort(off_centre - strength / 2000)[:_MOST_QUERY_CODES]]
    return codes_at(face, points)


def codes_at(face: Face, points: Floats) -> QueryCodes:
    points = points.clip(0, np.array(face.coarse.shape[::-1]) - 1).astype(np.float32)
    terms = cosine_terms(face.coarse, points) @ _projection()
    return QueryCodes(_words(terms, points), np.abs(terms))


def letter_codes(ink: Ink) -> bytes:
    """The index's entry for a letter. The likelier a region is to be the address, the more of its codes are kept."""
    words, claims = np.empty((0, 2), np.uint64), np.empty(0)
    margin = _PATCH_WIDTH // 4
    for region in ink.by_address_likeness():
        weakest = claims[-1] if len(claims) == CODES_PER_LETTER else 0
        own = (region.address_likeness + 8) ** 1.4 / np.arange(1, CODES_PER_LETTER + 1)
        if not (room := np.count_nonzero(own > weakest)):
            break
        coarse = cv2.resize(region.darkness, None, fx=1 / COARSE, fy=1 / COARSE, interpolation=cv2.INTER_AREA)
        coarse = cv2.copyMakeBorder(coarse, margin, margin, margin, margin, cv2.BORDER_CONSTANT)
        points = _by_worth(*keypoints(coarse))[:room]
        corner = np.array(region.box[:2], np.float32) / COARSE - margin
        words = np.concatenate([words, _words(cosine_terms(coarse, points) @ _projection(), (points + corner).clip(0))])
        claims = np.concatenate([claims, own[: len(points)]])
        kept = np.argsort(-claims, kind="stable")[:CODES_PER_LETTER]
        words, claims = words[kept], claims[kept]
    return words.astype("<u8").tobytes()


def _by_worth(points: Floats, strength: Floats) -> Floats:
    """Strong points first, and above all those at the end of a word: a house number may have no other."""
    strongest = np.argsort(-strength)[: 4 * CODES_PER_LETTER]
    points = points[strongest]
    return points[np.argsort(-strength[strongest] * _room_beside(points))]


@kernel
def _room_beside(points: Floats) -> Floats:
    room = np.empty(len(points), np.float32)
    for index, (x, y) in enumerate(points):
        left = right = _WIDE_GAP
        for other in range(len(points)):
            across = points[other, 0] - x
            if abs(points[other, 1] - y) < _PATCH_HEIGHT / 2:
                left, right = min(left, -across) if across < 0 else left, min(right, across) if across > 0 else right
        room[index] = left + right + max(left, right)
    return room


def keypoints(coarse: Pixels, inked: Pixels | None = None) -> tuple[Floats, Floats]:
    """The x and y of the densest points of the ink, on `inked` cells if given, and their strength."""
    if inked is None:
        inked = np.ones((coarse.shape[0] // 4, coarse.shape[1] // 4), np.uint8)
    half = cv2.resize(coarse, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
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
    across = (patches.reshape(-1, _PATCH_WIDTH) @ _BASIS_ACROSS).reshape(len(points), _PATCH_HEIGHT, _ACROSS)
    terms: Floats = (_BASIS_DOWN.T @ across).reshape(len(points), _DOWN * _ACROSS)
    return terms


@kernel
def _patches(coarse: Pixels, points: Floats) -> Floats:
    patches = np.zeros((len(points), _PATCH_HEIGHT, _PATCH_WIDTH), np.float32)
    for index in range(len(points)):
        x, y = points[index, 0] - (_PATCH_WIDTH - 1) / 2, points[index, 1] - (_PATCH_HEIGHT - 1) / 2
        left, top = int(np.floor(x)), int(np.floor(y))
        right_share, low_share = np.float32(x - left), np.float32(y - top)
        first, last = max(0, -left), min(_PATCH_WIDTH, coarse.shape[1] - 1 - left)
        for row in range(max(0, -top), min(_PATCH_HEIGHT, coarse.shape[0] - 1 - top)):
            upper, lower = coarse[top + row, left + first :], coarse[top + row + 1, left + first :]
            out = patches[index, row, first:]
            for column in range(last - first):
                a, b = np.float32(upper[column]), np.float32(upper[column + 1])
                c, d = np.float32(lower[column]), np.float32(lower[column + 1])
                above, below = a + (b - a) * right_share, c + (d - c) * right_share
                out[column] = above + (below - above) * low_share
    return patches


def _words(terms: Floats, points: Floats) -> Words:
    bits = np.zeros((len(terms), 2, 64), bool)
    bits[:, :, :BITS] = terms.reshape(-1, 2, BITS) > 0
    words: Words = np.packbits(bits, axis=2).view(">u8")[..., 0].astype(np.uint64) | points.round().astype(np.uint64)
    return words
