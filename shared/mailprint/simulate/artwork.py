"""Masks of everything on a letter that is not plain text: pictures, stamps, logos, codes and postmarks."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.record.arrays import Pixels
from mailprint.simulate.canvas import as_pixels, mm, pick, seeded, smooth_field, tilted
from mailprint.simulate.lettering import Typeface, printed
from mailprint.simulate.words import digits, word

_STAMPS_ON_SALE = 40


def _overlay(mask: Pixels, part: Pixels, left: int, top: int) -> None:
    place = mask[top : top + part.shape[0], left : left + part.shape[1]]
    np.maximum(place, part[: place.shape[0], : place.shape[1]], out=place)


def _scatter_shapes(rng: Generator, mask: Pixels, count: int, tones: tuple[int, int]) -> None:
    size = np.array(mask.shape[::-1])
    for _ in range(count):
        tone, centre, reach = int(rng.integers(*tones)), rng.uniform(0.2, 0.8, 2) * size, rng.uniform(0.08, 0.4) * size
        if rng.random() < 0.5:
            corners = centre + rng.uniform(-1, 1, (rng.integers(3, 6), 2)) * reach
            cv2.fillPoly(mask, [corners.astype(np.int32)], tone, cv2.LINE_AA)
        else:
            outline = (tuple(centre), tuple(reach * rng.uniform(0.6, 1.6, 2)), rng.uniform(0, 180))
            cv2.ellipse(mask, outline, tone, pick(rng, (-1, 2, 5)), cv2.LINE_AA)


def picture(rng: Generator, width: int, height: int) -> Pixels:
    """Something like a photograph: broad tones, hard edges and fine grain."""
    tones = rng.uniform(70, 170) + 45 * smooth_field(rng, width, height, rng.uniform(30, 300))
    tones += rng.uniform(5, 30) * smooth_field(rng, width, height, np.exp(rng.uniform(1.8, 4.2)))
    mask = as_pixels(tones)
    _scatter_shapes(rng, mask, int(rng.integers(3, 12)), (0, 256))
    if rng.random() < 0.5:
        return mask
    return as_pixels(mask + rng.uniform(2, 14) * smooth_field(rng, width, height, rng.uniform(4, 10)))


def logo(rng: Generator) -> Pixels:
    mask = np.zeros((mm(rng.uniform(9, 17)), mm(rng.uniform(9, 22))), np.uint8)
    _scatter_shapes(rng, mask, int(rng.integers(3, 6)), (150, 256))
    return mask


@cache
def _stamp(issue: int) -> Pixels:
    rng = seeded("stamp", issue)
    width, height = pick(rng, ((mm(20), mm(24)), (mm(30), mm(22)), (mm(24), mm(24))))
    mask = np.pad(picture(rng, width, height), mm(1.2), constant_values=20)
    _overlay(mask, printed([digits(rng, 2)], Typeface(size=5, weight=700)), mm(2), mm(1))
    _overlay(mask, printed([word(rng, "latin")], Typeface(size=2.4, capitals=True)), mm(2), height - mm(3))
    for edge in (mask[:4], mask[-4:], mask.T[:4], mask.T[-4:]):
        edge[:, np.arange(edge.shape[1]) % 12 < 6] = 0  # the perforation
    return mask


def stamp(rng: Generator) -> Pixels:
    """One of the few that everybody buys."""
    return _stamp(int(_STAMPS_ON_SALE * rng.random() ** 3))


def matrix_code(rng: Generator, module: int = 4) -> Pixels:
    cells = rng.integers(0, 2, (20, 20), np.uint8) * np.uint8(255)
    cells[:, 0] = cells[-1] = 255
    return np.kron(cells, np.ones((module, module), np.uint8))


def bar_code(rng: Generator, bars: int = 50) -> Pixels:
    """A postal code of bars in four heights."""
    thirds = rng.integers(0, 2, (3, bars), np.uint8) * np.uint8(255)
    thirds[1] = 255
    return np.kron(thirds, np.tile(np.array([1, 1, 1, 1, 0, 0, 0, 0, 0], np.uint8), (11, 1)))


def franking(rng: Generator, face: Typeface) -> Pixels:
    """A boxed mark of postage paid, with or without a matrix code."""
    text = printed([word(rng, "latin"), f"{word(rng, 'latin')} {digits(rng, 2)}", digits(rng, 6)], face.sized(3))
    mask = np.pad(text, mm(rng.uniform(1.5, 4)))
    cv2.rectangle(mask, (2, 2), (mask.shape[1] - 3, mask.shape[0] - 3), 255, int(rng.integers(1, 5)))
    if rng.random() < 0.5:
        mask = np.pad(mask, ((0, 0), (mm(13), 0)))
        _overlay(mask, matrix_code(rng), 0, mm(2))
    return mask


def postmark(rng: Generator) -> Pixels:
    """A dated ring and wavy lines, unevenly inked."""
    radius, length = mm(rng.uniform(10, 13)), mm(rng.uniform(35, 60))
    mask = np.zeros((2 * radius + 8, 2 * radius + length), np.uint8)
    cv2.circle(mask, (radius + 4, radius + 4), radius, 255, 3, cv2.LINE_AA)
    text = printed([word(rng, "latin")[:8], f"{digits(rng, 2)}.{digits(rng, 2)}.{digits(rng, 2)}"], Typeface(size=3.2))
    _overlay(mask, text, radius // 3, radius * 2 // 3)
    along = np.arange(2 * radius + mm(3), mask.shape[1], 4)
    wave = mm(1.3) * np.sin(along / mm(rng.uniform(2, 4)))
    for level in np.linspace(0.35, 1.65, rng.integers(4, 8)) * radius:
        cv2.polylines(mask, [np.stack([along, level + wave], axis=1).astype(np.int32)], False, 255, 2, cv2.LINE_AA)
    inking = (0.8 + 0.25 * smooth_field(rng, mask.shape[1], mask.shape[0], mm(6))).clip(0, 1)
    return tilted(as_pixels(mask * inking), rng.normal(0, 5))


def tint(rng: Generator, width: int, height: int) -> Pixels:
    """A fine pattern over an area: a security tint, or the fibres of recycled paper."""
    if rng.random() < 0.5:
        fibres = smooth_field(rng, width, height, rng.uniform(2, 7))
        return as_pixels(200 * (fibres - rng.uniform(0, 1.8)))
    motif: Pixels = np.zeros(rng.integers(8, 40, 2), np.uint8)
    cv2.polylines(motif, [(rng.random((3, 2)) * motif.shape[::-1]).astype(np.int32)], False, 255, 1, cv2.LINE_AA)
    return np.tile(motif, (height // len(motif) + 1, width // motif.shape[1] + 1))[:height, :width].copy()


def border(rng: Generator, width: int, height: int) -> Pixels:
    """The slanting stripes around an airmail envelope."""
    period, depth = mm(rng.uniform(12, 25)), mm(rng.uniform(3, 6))
    mask = (np.add.outer(np.arange(height), np.arange(width)) % period < 0.45 * period) * np.uint8(170)
    mask[depth:-depth, depth:-depth] = 0
    return mask


def tick(rng: Generator, width: int, height: int) -> Pixels:
    """What people put in a box of a form: a cross, a tick or a blot."""
    mask, size = np.zeros((height, width), np.uint8), np.array([width, height])
    cross, check = [[(0, 0), (1, 1)], [(1, 0), (0, 1)]], [[(0, 0.5), (0.35, 1), (1, 0)]]
    for stroke in pick(rng, (np.array(cross), np.array(check), rng.random((1, 30, 2)))):
        points = (0.15 + 0.7 * stroke + rng.normal(0, 0.06, (len(stroke), 2))) * size
        cv2.polylines(mask, [points.astype(np.int32)], False, 255, int(rng.integers(2, 5)), cv2.LINE_AA)
    return mask
