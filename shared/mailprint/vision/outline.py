"""Finds the letter on the belt, and its skew.

The belt is whatever lies between the image's rim and the first step in tone. That holds for a belt of any shade under
any light, since light changes gradually and an edge does not.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.vision.levels import quantile

_FAINTEST_EDGE = 5  # grey levels
_FAINTEST_PRINT = 24
_STRAIGHT_SHARE = 0.4  # of the image's side: so much of it must show a straight edge
_SMALLEST_LETTER, _DARK_BELT = 0.3, 100  # a smaller share of a lighter image is a picture on a letter that fills it
_EDGE_WIDTH = 1.5  # pixels either way
_SPECKS = 0.04  # the share of the steps on one side that may be dirt on the belt
_MOST_POINTS = 2000
_EVERY = 3  # rows and columns
_SQUARE = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Outline:
    """A rectangle in pixels of the image, with the origin at the first pixel's corner."""

    centre: tuple[float, float]
    size: tuple[float, float]
    skew: float
    """Radians, within an eighth of a turn."""
    on_belt: bool
    """False where no edge was found: the rectangle holds the whole image, and the skew is that of its print."""


def find_outline(small: Pixels, reduction: int) -> Outline:
    """`small` is the image at about 50 dpi, `reduction` times smaller than the original."""
    height, width = small.shape
    without_print = cv2.morphologyEx(small, cv2.MORPH_CLOSE, _SQUARE)
    tone = cv2.morphologyEx(without_print, cv2.MORPH_OPEN, _SQUARE[:3, :3])
    printed = _points(cv2.subtract(without_print, small) > _FAINTEST_PRINT)
    rim = np.concatenate([tone[0], tone[-1], tone[:, 0], tone[:, -1]])[None]
    roughness = quantile(cv2.absdiff(rim, np.roll(rim, 2)), 0.75)
    steps = _first_steps(tone, max(_FAINTEST_EDGE, 3 * roughness))

    skew = _sharpest_angle(np.concatenate(steps))
    axes = _axes(skew)
    outwards = (-axes[0], axes[0], -axes[1], axes[1])  # left, right, top and bottom
    sides = [_side(points @ outward) for points, outward in zip(steps, outwards, strict=True)]
    straight = sum(
        _EVERY * count >= _STRAIGHT_SHARE * length
        for (_, count), length in zip(sides, (height, height, width, width), strict=True)
    )
    area = (sides[0][0] + sides[1][0]) * (sides[2][0] + sides[3][0])
    is_a_picture = area < _SMALLEST_LETTER * small.size and quantile(rim, 0.5) > _DARK_BELT
    if on_belt := straight >= 2 and all(map(len, steps)) and not is_a_picture:
        # Where the image cuts the letter off, the first step is one of the letter's own, and print may lie beyond it.
        reaches = [
            float((printed @ outward + 1).max(initial=side)) for (side, _), outward in zip(sides, outwards, strict=True)
        ]
    else:
        skew = _sharpest_angle(printed) if len(printed) else 0.0
        axes, corners = _axes(skew), np.array([[0, 0], [width, 0], [0, height], [width, height]])
        reaches = [float((corners @ outward).max()) for outward in (-axes[0], axes[0], -axes[1], axes[1])]
    left, right, top, bottom = (reach * reduction for reach in reaches)
    x, y = (np.array([right - left, bottom - top]) / 2 @ axes).tolist()
    return Outline((x, y), (max(left + right, 1), max(top + bottom, 1)), skew, on_belt)


def _axes(skew: float) -> Floats:
    return np.array([[math.cos(skew), math.sin(skew)], [-math.sin(skew), math.cos(skew)]], np.float32)


def _points(mask: Pixels) -> Floats:
    """The x and y of an even sample of the pixels that are set."""
    found = cv2.findNonZero(mask.view(np.uint8))
    points = np.empty((0, 2)) if found is None else found.reshape(-1, 2)
    return points[:: len(points) // _MOST_POINTS + 1].astype(np.float32) + np.float32(0.5)


def _first_steps(tone: Pixels, least: int) -> list[Floats]:
    """The x and y of the first step in rows from the left and the right, and in columns from above and below."""
    found = []
    for lines, order in ((tone, np.s_[:]), (tone.T, np.s_[::-1])):
        for backwards in (False, True):
            found.append(np.ascontiguousarray(_steps_in(lines, backwards, least)[:, order]))
    return found


@kernel
def _steps_in(lines: Pixels, backwards: bool, least: int) -> Floats:
    """For each line with a step: the step's position along it, and the line's."""
    steps, count, length = np.empty((len(lines), 2), np.float32), 0, lines.shape[1]
    for number in range(0, len(lines), _EVERY):
        line = lines[number, ::-1] if backwards else lines[number, :]
        for at in range(length - 3):
            belt = np.int64(line[at])
            if abs(line[at + 2] - belt) >= least + belt // 32:
                before, after = abs(line[at + 2] - np.int64(line[at + 1])), abs(line[at + 3] - np.int64(line[at + 2]))
                position = at + 2 + after / (before + after + 1e-3)
                steps[count, 0], steps[count, 1] = length - position if backwards else position, number + 0.5
                count += 1
                break
    return steps[:count]


def _side(reaches: Floats) -> tuple[float, int]:
    """How far out a side lies, given how far out its steps are; and the most steps that lie in a straight line."""
    if not len(reaches):
        return 0.0, 0
    ordered = np.sort(reaches)
    in_line = ordered.searchsorted(ordered + 2 * _EDGE_WIDTH) - np.arange(len(ordered))
    return float(ordered[int((1 - _SPECKS) * len(ordered))]), int(in_line.max())


def _sharpest_angle(points: Floats) -> float:
    """The angle at which the points fall most sharply into rows and columns."""
    best = 0.0
    for step, count in ((1.0, 45), (0.1, 8)):
        offsets = np.arange(-count, count + 1) * step
        angles = best + np.radians(offsets[np.abs(offsets).argsort(kind="stable")])  # in a tie, the least turn
        best = float(angles[_sharpness(points, angles).argmax()])
    return best


@kernel
def _sharpness(points: Floats, angles: Pixels) -> Floats:
    reach = int(np.abs(points).max() * 1.5) + 4 if len(points) else 4
    sharpness, profiles = np.zeros(len(angles), np.float32), np.empty((2, 2 * reach), np.float32)
    for index, angle in enumerate(angles):
        cos, sin = np.float32(np.cos(angle)), np.float32(np.sin(angle))
        profiles[:] = 0
        for point in range(len(points)):
            x, y = points[point, 0], points[point, 1]
            for axis, position in enumerate((x * cos + y * sin + reach, y * cos - x * sin + reach)):
                slot = int(position)
                profiles[axis, slot] += 1 - (position - slot)
                profiles[axis, slot + 1] += position - slot
        total, bins = np.float32(0), profiles.reshape(-1)
        for slot in range(len(bins) - 3):
            step = bins[slot + 3] + bins[slot + 2] - bins[slot + 1] - bins[slot]
            total += step * step
        sharpness[index] = total
    return sharpness
