"""The units of the simulator, its random numbers, and putting ink on paper.

On a sheet 0 is black. A mask holds the share of each pixel that ink covers, 255 being all of it.
"""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray

from mailprint.record.arrays import Pixels

DPI = 200
MM = DPI / 25.4


class Rect(NamedTuple):
    left: int
    top: int
    width: int
    height: int

    @property
    def area(self) -> tuple[slice, slice]:
        return np.s_[
            max(self.top, 0) : max(self.top + self.height, 0), max(self.left, 0) : max(self.left + self.width, 0)
        ]

    def grown(self, margin: int) -> Rect:
        return Rect(self.left - margin, self.top - margin, self.width + 2 * margin, self.height + 2 * margin)

    def overlaps(self, other: Rect) -> bool:
        return (
            self.left < other.left + other.width
            and other.left < self.left + self.width
            and self.top < other.top + other.height
            and other.top < self.top + self.height
        )


def seeded(*key: int | str) -> Generator:
    """An independent stream for each key, so that any letter can be drawn without drawing the others."""
    digest = hashlib.blake2b(" ".join(map(str, key)).encode(), digest_size=16).digest()
    return np.random.default_rng(int.from_bytes(digest))


def pick[T](rng: Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def mm(length: float) -> int:
    return round(length * MM)


def as_pixels(levels: NDArray[Any]) -> Pixels:
    return levels.clip(0, 255).astype(np.uint8)


def press(sheet: Pixels, mask: Pixels, left: int, top: int, strength: float) -> Rect:
    """Darkens the sheet through the mask, as ink does, or lightens it if `strength` is below 0.

    What overhangs the sheet is lost.
    """
    place = Rect(left, top, mask.shape[1], mask.shape[0])
    if place.overlaps(Rect(0, 0, sheet.shape[1], sheet.shape[0])):
        paper = sheet[place.area]
        ink = mask[max(-top, 0) :, max(-left, 0) :][: paper.shape[0], : paper.shape[1]]
        if strength < 0:
            paper[:] = cv2.add(paper, cv2.multiply(255 - paper, ink, scale=-strength / 255))
        else:
            paper[:] = cv2.subtract(paper, cv2.multiply(paper, ink, scale=strength / 255))
    return place


def free_place(rng: Generator, sheet: Pixels, width: int, height: int, taken: Sequence[Rect]) -> Rect | None:
    """A random place on the sheet that is clear of those taken, if one is found soon."""
    margin = mm(5)
    spare_x, spare_y = sheet.shape[1] - width - 2 * margin, sheet.shape[0] - height - 2 * margin
    if min(spare_x, spare_y) < 0:
        return None
    for x, y in rng.random((40, 2)):
        place = Rect(margin + int(x * spare_x), margin + int(y * spare_y), width, height)
        if not any(place.grown(mm(3)).overlaps(other) for other in taken):
            return place
    return None


def smooth_field(rng: Generator, width: int, height: int, cell: float) -> NDArray[np.float32]:
    """Random values of about unit spread that change over `cell` pixels."""
    knots = rng.standard_normal((int(height / cell) + 2, int(width / cell) + 2), np.float32)
    return np.asarray(cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)


def wobbled(rng: Generator, image: Pixels, cell: float, reach: float) -> Pixels:
    """The image with every part of it pushed about `reach` pixels its own way."""
    height, width = image.shape
    across = smooth_field(rng, width, height, cell) * reach + np.arange(width, dtype=np.float32)
    down = smooth_field(rng, width, height, cell) * reach + np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(image, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def tilted(mask: Pixels, degrees: float) -> Pixels:
    """The mask turned about its centre, on a canvas large enough to hold it."""
    height, width = mask.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    size = np.abs(turn[:, :2]) @ (width, height)
    turn[:, 2] += (size - (width, height)) / 2
    return cv2.warpAffine(mask, turn, (int(size[0]) + 1, int(size[1]) + 1))


def nudged(image: Pixels, degrees: float, shift: ArrayLike = (0, 0), beyond: int = 0) -> Pixels:
    """The image turned about its centre and shifted, on a canvas of its own size."""
    height, width = image.shape
    move = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    move[:, 2] += np.asarray(shift)
    return cv2.warpAffine(image, move, (width, height), borderValue=(beyond,))
