"""A sorter's camera: a letter goes in and an image file comes out."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from mailprint.record.arrays import Floats, Pixels
from mailprint.simulate.canvas import DPI, Rect, as_pixels, mm, pick, seeded, smooth_field
from mailprint.simulate.designs import envelope
from mailprint.simulate.letters import Letter
from mailprint.simulate.profiles import PROFILES, Camera, Profile
from mailprint.simulate.wear import WEAR, Handled

TURNS = {
    "turned_left": cv2.ROTATE_90_COUNTERCLOCKWISE,
    "flipped": cv2.ROTATE_180,
    "turned_right": cv2.ROTATE_90_CLOCKWISE,
}
EVERYDAY = ("cancelled", "note", "label", "creased", "partial", *TURNS, "bilevel", "other_dpi")
SEVERE = ("scribbled", "show_through", "shadow", "slipped", "askew", "wrong_dpi", "odd_file", "double_feed")
UNANSWERABLE = ("hidden", "fed_behind")
"""What tells the letter apart is covered, or another letter is in front: any match is wrong."""
CONDITIONS = (*EVERYDAY, *SEVERE, *UNANSWERABLE)

_OTHER_DPIS = (150, 240, 256, 300)
_NOISE_SPREAD = 24


@dataclass(frozen=True)
class Photo:
    image: bytes
    """A JPEG, or a Group 4 TIFF from a bilevel camera. Both carry their resolution."""
    dpi: int
    suffix: str


@dataclass(frozen=True)
class Exposure:
    """What the camera sees, before any turn of the image, and what training needs to know of it."""

    grey: Pixels
    dpi: int
    covered: Pixels
    """On the sheet: 1 where the letter's print cannot be seen."""
    to_sheet: Floats
    """The 2 x 3 map from the image to the sheet, were the belt steady."""
    belt_places: Floats
    """For each column of the image, the column that a steady belt would have shown it in."""

    def on_sheet(self, points: Floats) -> Floats:
        steady = np.interp(points[:, 0], np.arange(len(self.belt_places)), self.belt_places)
        return np.asarray(np.c_[steady, points[:, 1], np.ones(len(points))] @ self.to_sheet.T, np.float32)


@cache
def _noise_bank(side: int) -> Pixels:
    """Drawing fresh noise for each image would cost more than all the rest, so images take windows of this."""
    return as_pixels(128.5 + _NOISE_SPREAD * seeded("noise").standard_normal((side, side), np.float32))


def _fed_together(rng: Generator, letter: Handled, in_front: bool) -> Pixels:
    """The letter and a stranger, one partly over the other."""
    other = envelope(pick(rng, ("business", "handwritten")), int(rng.integers(2**62)), letter.profile)
    front, back = (letter.sheet, other.letter(0).sheet(rng))[:: 1 if in_front else -1]
    across = int(rng.uniform(0.08, 0.6) * back.shape[1]) * pick(rng, (1, -1))
    across += (back.shape[1] - front.shape[1]) * (across < 0)
    corners = np.array([[0, 0], [across, len(back) - len(front) + mm(rng.uniform(-8, 8))]])
    corners -= corners.min(axis=0)
    width, height = (corners + np.array([back.shape[::-1], front.shape[::-1]])).max(axis=0)
    both = np.full((height, width), letter.belt, np.uint8)
    for sheet, (left, top) in zip((back, front), corners, strict=True):
        both[top : top + len(sheet), left : left + sheet.shape[1]] = sheet
    return both


def _belt_places(rng: Generator, width: int, dpi: int, flutter: float, slips: bool) -> Floats:
    along = np.arange(width, dtype=np.float32)
    if slips:
        start, length = rng.uniform(0.05, 0.75) * width, rng.uniform(0.1, 0.3) * width
        slipped = length * pick(rng, (rng.uniform(0.82, 0.94), rng.uniform(1.06, 1.2)))
        knots = [0, start, start + slipped, 2 * width + slipped - length], [0, start, start + length, 2 * width]
        along = np.interp(np.arange(round(width + slipped - length)), *knots).astype(np.float32)
    wave = np.sin(along * 25.4 / dpi / rng.uniform(5, 15) + rng.uniform(0, 7))
    return np.asarray(along + rng.uniform(0, flutter) * dpi / 25.4 * wave, np.float32)


def _placed(rng: Generator, sheet: Pixels, degrees: float, stretch: float, dpi: int) -> tuple[Floats, int, int]:
    """The map from the image to the sheet, and the image's width and height."""
    height, width = sheet.shape
    place = cv2.getRotationMatrix2D((0, 0), degrees, dpi / DPI)
    place[0] *= 1 + rng.uniform(-stretch, stretch)
    corners = place[:, :2] @ np.array([[0, width, 0, width], [0, 0, height, height]])
    before, after = rng.uniform(mm(2), mm(6), (2, 2)) * dpi / DPI
    place[:, 2] = before - corners.min(axis=1)
    across, down = (corners.max(axis=1) + place[:, 2] + after).astype(int).tolist()
    return cv2.invertAffineTransform(place).astype(np.float32), across, down


def _light(rng: Generator, camera: Camera, shadow: bool) -> Floats:
    """Over the image, coarsely."""
    light = rng.uniform(*camera.gain) * (1 + camera.uneven_light * smooth_field(rng, 128, 64, 50))
    if shadow:
        y, x = np.indices(light.shape) - rng.uniform(0.25, 0.75, (2, 1, 1)) * np.reshape(light.shape, (2, 1, 1))
        angle, radius = rng.uniform(0, 2 * np.pi), rng.uniform(15, 45)
        depth = pick(rng, (x * np.cos(angle) + y * np.sin(angle), np.hypot(x, y) - radius, radius - np.hypot(x, y)))
        light *= 1 - rng.uniform(0.5, 0.8) * (depth / rng.uniform(2, 25)).clip(0, 1)
    return np.asarray(light, np.float32)


def _exposed(rng: Generator, scene: Pixels, camera: Camera, shadow: bool) -> Pixels:
    height, width = scene.shape
    lit = cv2.multiply(scene, cv2.resize(as_pixels(_light(rng, camera, shadow) * 200), (width, height)), scale=1 / 200)
    response = as_pixels(255 * np.linspace(0, 1, 256) ** rng.uniform(*camera.gamma) + 0.5)
    blurred = cv2.LUT(cv2.GaussianBlur(lit, (5, 5), rng.uniform(*camera.blur)), response)
    for row in rng.integers(height, size=2):  # dust on the sensor draws a streak
        blurred[row] = blurred[row] * rng.uniform(0.85, 1)
    bank = _noise_bank(1024 * (max(height, width) // 1024 + 2))
    top, left = rng.integers(0, 1024, 2)
    spread = rng.uniform(*camera.noise) / _NOISE_SPREAD
    return cv2.addWeighted(blurred, 1, bank[top : top + height, left : left + width], spread, -128 * spread)


def _bilevel(rng: Generator, grey: Pixels, ink: float) -> Pixels:
    """Thresholds against the paper nearby, at a level set for this mail's ink, as a sorter's electronics do."""
    reach = pick(rng, (3, 3, 7, 15))
    coarse = cv2.blur(
        cv2.dilate(cv2.dilate(grey, np.ones((4, 4), np.uint8))[::8, ::8], np.ones((reach, reach), np.uint8)), (3, 3)
    )
    paper = np.maximum(cv2.resize(coarse, grey.shape[::-1]), int(np.quantile(coarse, 0.9) * rng.uniform(0.45, 0.65)))
    return (grey > paper * np.float32(1 - ink * rng.uniform(0.28, 0.48))) * np.uint8(255)


def expose(
    letter: Letter, conditions: Collection[str], seed: int | str, profile: Profile, dpi: int | None = None
) -> Exposure:
    if unknown := set(conditions) - set(CONDITIONS):
        raise ValueError(f"unknown conditions {sorted(unknown)}; choose from {', '.join(CONDITIONS)}")
    rng, camera, sheet = seeded("photograph", seed), profile.camera, letter.sheet(seeded("sheet", seed))
    degrees, belt = rng.uniform(-camera.skew, camera.skew), int(rng.uniform(*camera.belt))
    if "askew" in conditions:  # on a backing of the paper's own tone, so that no edge shows it
        degrees, belt = rng.uniform(6, 25) * pick(rng, (1, -1)), int(np.median(sheet[::8, ::8]))
    own = letter.own or [Rect(0, 0, *sheet.shape[::-1])]  # a small envelope may have had no room for its sender
    handled = Handled(sheet, own, np.zeros_like(sheet), belt, profile)
    for name, wear in WEAR.items():
        if name in conditions:
            wear(seeded(name, seed), handled)
    if "double_feed" in conditions or "fed_behind" in conditions:
        sheet = _fed_together(rng, handled, in_front="double_feed" in conditions)
    dpi = dpi or (pick(seeded("dpi", seed), _OTHER_DPIS) if "other_dpi" in conditions else DPI)
    to_sheet, width, height = _placed(rng, sheet, degrees, camera.stretch, dpi)
    places = _belt_places(rng, width, dpi, camera.flutter, "slipped" in conditions)
    if camera.flutter or "slipped" in conditions:
        rows = np.arange(height, dtype=np.float32)[:, None]
        across, down = (x * places + (y * rows + offset) for x, y, offset in to_sheet)
        scene = cv2.remap(sheet, across, down, cv2.INTER_LINEAR, borderValue=(belt,))
    else:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        scene = cv2.warpAffine(sheet, to_sheet, (width, height), flags=flags, borderValue=(belt,))
    grey = _exposed(rng, scene, camera, "shadow" in conditions)
    if "bilevel" in conditions:
        grey = _bilevel(rng, grey, abs(letter.entries[0].field.ink))
    return Exposure(grey, dpi, handled.covered, to_sheet, places)


def as_file(exposure: Exposure, conditions: Collection[str], seed: int | str, camera: Camera) -> Photo:
    rng, grey, dpi, file = seeded("file", seed), exposure.grey, exposure.dpi, io.BytesIO()
    for name, turn in TURNS.items():
        if name in conditions:
            grey = cv2.rotate(grey, turn)
    if "wrong_dpi" in conditions:
        dpi = round(dpi * rng.uniform(1.1, 1.6) ** pick(rng, (1, -1)))
    if "bilevel" in conditions:
        Image.fromarray(grey > 0).save(file, "TIFF", compression="group4", dpi=(dpi, dpi))
        return Photo(file.getvalue(), dpi, ".tif")
    Image.fromarray(grey).save(file, "JPEG", quality=int(rng.uniform(*camera.jpeg_quality)), dpi=(dpi, dpi))
    image, end = file.getvalue()[:-2], file.getvalue()[-2:]
    return Photo(image + (pick(rng, (b"", bytes(100) + end)) if "odd_file" in conditions else end), dpi, ".jpg")


def photograph(
    letter: Letter,
    conditions: Collection[str] = (),
    seed: int | str = 0,
    profile: Profile = PROFILES["standard"],
    dpi: int | None = None,
) -> Photo:
    """One pass of the letter. Each seed has its own skew, stretch, light, blur and noise."""
    return as_file(expose(letter, conditions, seed, profile, dpi), conditions, seed, profile.camera)
