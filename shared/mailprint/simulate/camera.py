"""A sorter's camera: a letter goes in and an image file comes out."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from mailprint.record.arrays import Pixels
from mailprint.simulate.canvas import DPI, as_pixels, mm, pick, seeded, smooth_field
from mailprint.simulate.letters import Letter
from mailprint.simulate.profiles import PROFILES, Camera
from mailprint.simulate.wear import MARKS, tear

TURNS = {
    "turned_left": cv2.ROTATE_90_COUNTERCLOCKWISE,
    "flipped": cv2.ROTATE_180,
    "turned_right": cv2.ROTATE_90_CLOCKWISE,
}
CONDITIONS = (*MARKS, "partial", *TURNS, "bilevel", "other_dpi")
_OTHER_DPIS = (150, 240, 256, 300)
_NOISE_SPREAD = 24


@dataclass(frozen=True)
class Photo:
    image: bytes
    """A JPEG, or a Group 4 TIFF from a bilevel camera. Both carry their resolution."""
    dpi: int
    suffix: str


@cache
def _noise_bank(side: int) -> Pixels:
    """Drawing fresh noise for each image would cost more than all the rest, so images take windows of this."""
    return as_pixels(128.5 + _NOISE_SPREAD * seeded("noise").standard_normal((side, side), np.float32))


def _on_belt(rng: Generator, sheet: Pixels, camera: Camera, belt: int, dpi: int) -> Pixels:
    height, width = sheet.shape
    place = cv2.getRotationMatrix2D((0, 0), rng.uniform(-camera.skew, camera.skew), dpi / DPI)
    place[0] *= 1 + rng.uniform(-camera.stretch, camera.stretch)
    corners = place[:, :2] @ np.array([[0, width, 0, width], [0, 0, height, height]])
    before, after = rng.uniform(mm(2), mm(6), (2, 2)) * dpi / DPI
    place[:, 2] = before - corners.min(axis=1)
    across, down = (corners.max(axis=1) + place[:, 2] + after).astype(int).tolist()
    return cv2.warpAffine(sheet, place, (across, down), borderValue=(belt,))


def _exposed(rng: Generator, scene: Pixels, camera: Camera) -> Pixels:
    height, width = scene.shape
    light = rng.uniform(*camera.gain) * (1 + camera.uneven_light * smooth_field(rng, 32, 16, 16))
    lit = cv2.multiply(scene, cv2.resize(as_pixels(light * 200), (width, height)), scale=1 / 200)
    blurred = cv2.GaussianBlur(lit, (5, 5), rng.uniform(*camera.blur))
    bank = _noise_bank(1024 * (max(height, width) // 1024 + 2))
    top, left = rng.integers(0, 1024, 2)
    spread = rng.uniform(*camera.noise) / _NOISE_SPREAD
    return cv2.addWeighted(blurred, 1, bank[top : top + height, left : left + width], spread, -128 * spread)


def _bilevel(rng: Generator, grey: Pixels, ink: float) -> Image.Image:
    """Thresholds against the paper nearby, at a level set for this mail's ink, as a sorter's electronics do."""
    coarse = cv2.blur(cv2.dilate(cv2.blur(grey, (4, 4))[::8, ::8], np.ones((15, 15), np.uint8)), (9, 9))
    paper = np.maximum(cv2.resize(coarse, grey.shape[::-1]), int(coarse.max()) * 2 // 3)
    return Image.fromarray(grey > paper * np.float32(1 - ink * rng.uniform(0.28, 0.42)))


def photograph(
    letter: Letter,
    conditions: Collection[str] = (),
    seed: int | str = 0,
    camera: Camera = PROFILES["standard"].camera,
    dpi: int | None = None,
) -> Photo:
    """One pass of the letter. Each seed has its own skew, stretch, light, blur and noise."""
    if unknown := set(conditions) - set(CONDITIONS):
        raise ValueError(f"unknown conditions {sorted(unknown)}; choose from {', '.join(CONDITIONS)}")
    rng = seeded("photograph", seed)
    belt = int(rng.uniform(*camera.belt))
    sheet, address = letter.sheet(rng), letter.place.grown(mm(3))
    for name, mark in MARKS.items():
        if name in conditions:
            mark(seeded(name, seed), sheet, address)
    if "partial" in conditions:
        tear(seeded("partial", seed), sheet, address, belt)
    dpi = dpi or (pick(seeded("dpi", seed), _OTHER_DPIS) if "other_dpi" in conditions else DPI)
    grey = _exposed(rng, _on_belt(rng, sheet, camera, belt, dpi), camera)
    for name, turn in TURNS.items():
        if name in conditions:
            grey = cv2.rotate(grey, turn)
    file = io.BytesIO()
    if "bilevel" in conditions:
        _bilevel(rng, grey, letter.envelope.ink).save(file, "TIFF", compression="group4", dpi=(dpi, dpi))
        return Photo(file.getvalue(), dpi, ".tif")
    Image.fromarray(grey).save(file, "JPEG", quality=int(rng.uniform(*camera.jpeg_quality)), dpi=(dpi, dpi))
    return Photo(file.getvalue(), dpi, ".jpg")
