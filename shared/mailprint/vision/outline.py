"""Finds the letter on the belt, and its skew."""

from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.record.arrays import Pixels

_SMALLEST_LETTER = 0.4  # of the image, where the belt is light; less is a window or a picture on a belt-less image
_FAINTEST_EDGE = 6  # grey levels
_SKEWS = np.radians(np.arange(-8, 8.01, 0.25))


@dataclass(frozen=True)
class Outline:
    """A rectangle in pixels of the image, with the origin at the first pixel's corner."""

    centre: tuple[float, float]
    size: tuple[float, float]
    skew: float
    """Radians, within an eighth of a turn."""
    on_belt: bool
    """False where no edge was found: the rectangle is the whole image, and the skew that of its print."""


def find_outline(small: Pixels, reduction: int) -> Outline:
    """`small` is the image at about 50 dpi, `reduction` times smaller than the original."""
    tone = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    corners = _hull(tone)
    if corners is not None:
        (x, y), (width, height), degrees = cv2.minAreaRect(corners)
        quarters = round(degrees / 90)
        width, height = (height, width) if quarters % 2 else (width, height)
        if cv2.contourArea(corners) > 0.85 * width * height > 0:
            centre = (x + 0.5) * reduction, (y + 0.5) * reduction
            return Outline(centre, (width * reduction, height * reduction), np.radians(degrees - 90 * quarters), True)
    height, width = small.shape[0] * reduction, small.shape[1] * reduction
    return Outline((width / 2, height / 2), (width, height), _print_skew(cv2.subtract(tone, small)), False)


def _hull(tone: Pixels) -> Pixels | None:
    """The convex hull of what differs from the belt, or None if the image shows no belt."""
    rim = np.sort(np.concatenate([tone[0, ::4], tone[-1, ::4], tone[::4, 0], tone[::4, -1]]), kind="stable")
    sample = np.sort(tone[::8, ::8], axis=None, kind="stable")
    belt, paper = int(rim[len(rim) * 2 // 5]), int(sample[len(sample) * 3 // 4])
    if belt < 0.55 * paper:
        letter, least = cv2.threshold(tone, belt + 0.3 * (paper - belt), 1, cv2.THRESH_BINARY)[1], 0.02
    else:  # uneven light outweighs the difference in tone, so follow the belt until it meets a step
        steps = cv2.morphologyEx(tone, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > _FAINTEST_EDGE
        letter = cv2.copyMakeBorder(steps.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT)
        cv2.floodFill(letter, None, (0, 0), 2)
        letter, least = cv2.erode((letter[1:-1, 1:-1] != 2).view(np.uint8), np.ones((3, 3), np.uint8)), _SMALLEST_LETTER
    letter = cv2.morphologyEx(letter, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))  # dust streaks on the belt
    contours = cv2.findContours(letter, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    parts = [contour for contour in contours if cv2.contourArea(contour) > least * tone.size]  # a dark band splits it
    if not parts:
        return None
    hull = cv2.convexHull(np.concatenate(parts))
    return hull if cv2.contourArea(hull) < 0.96 * tone.size else None


def _print_skew(darkness: Pixels) -> float:
    """The angle at which the ink's rows, or else its columns, project most sharply."""
    rows, columns = np.nonzero(darkness > max(int(darkness.max()) // 4, 8))
    if len(rows) < 20:
        return 0.0
    step = len(rows) // 3000 + 1
    rows, columns = rows[::step], columns[::step]
    reach = sum(darkness.shape)
    starts = (np.arange(len(_SKEWS)) * 2 * reach + reach // 2)[:, None]
    sharpness = np.zeros(len(_SKEWS))
    for along, across in ((columns, rows), (-rows, columns)):
        position = across * np.cos(_SKEWS)[:, None] - along * np.sin(_SKEWS)[:, None] + starts
        bins, part = position.astype(np.intp).ravel(), (position % 1).ravel()
        length = len(_SKEWS) * 2 * reach
        profile = np.bincount(bins, 1 - part, length) + np.bincount(bins + 1, part, length)
        profile = profile.reshape(len(_SKEWS), -1)
        sharpness += np.square(profile[:, 3:] + profile[:, 2:-1] - profile[:, 1:-2] - profile[:, :-3]).sum(axis=1)
    return float(_SKEWS[sharpness.argmax()])
