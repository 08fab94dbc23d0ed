"""Examples for the spot network: the spots that the matcher would judge, and what they really are."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.record.arrays import COARSE, Floats, Pixels
from mailprint.record.ink import Ink, Region
from mailprint.retrieval.fingerprint.measure.growth import TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.judge import CHANGED, COVERED, SAME
from mailprint.retrieval.fingerprint.measure.overlay import Overlay, to_query
from mailprint.retrieval.fingerprint.measure.patches import patches
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.measure.spots import disagreement_of, find_spots
from mailprint.simulate.camera import Exposure, as_file, expose
from mailprint.simulate.canvas import mm, pick, seeded
from mailprint.simulate.designs import envelope
from mailprint.simulate.letters import InkKind, Letter
from mailprint.simulate.profiles import EVERY_KIND, ONE_OF_A_KIND, Kind, Profile
from mailprint.vision.decode import decode_image
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.face import Face
from mailprint.vision.ink import extract_ink
from mailprint.vision.views import read_face
from training.mail import random_profile

SCALE = 127
"""Patches run from 0 to 2, and are kept as bytes."""
UNCLEAR = 255
"""The label of a spot that is too near a difference to call either way."""
SLIGHTLY_CHANGED = 3
"""`CHANGED` by no more than a stroke, as an F is from an E."""

_KINDS: list[Kind] = [kind for kind, count in EVERY_KIND.items() for _ in range(count) if kind != "duplicate"]
_KINDS += ["handwritten"] * 14
_FIRST_CONDITIONS = {"bilevel": 0.1, "other_dpi": 0.2, "shadow": 0.05, "show_through": 0.05}
_SECOND_CONDITIONS = _FIRST_CONDITIONS | {"bilevel": 0.25, "other_dpi": 0.3, "creased": 0.2, "slipped": 0.06}
_SECOND_CONDITIONS |= {"cancelled": 0.4, "note": 0.2, "scribbled": 0.35, "label": 0.35, "partial": 0.1, "hidden": 0.03}
_LEAST_CHANGE = 5  # pixels; less than this is an I against an l, which no camera shows
_A_STROKE = 45  # pixels
_SHIFT, _ASTRAY = 7, 4  # pixels
_BLANK = 25  # grey levels
_KEPT = {SAME: 50, CHANGED: 22, SLIGHTLY_CHANGED: 60, COVERED: 14}  # at most, of one pair of passes

Point = tuple[int, int]


@dataclass(frozen=True)
class Pass:
    exposure: Exposure
    face: Face
    seed: str

    @classmethod
    def of(cls, letter: Letter, chances: dict[str, float], seed: str, profile: Profile) -> Pass:
        rng = seeded("conditions", seed)
        conditions = [name for name, chance in chances.items() if rng.random() < chance]
        exposure = expose(letter, conditions, seed, profile)
        photo = as_file(exposure, conditions, seed, profile.camera)
        return cls(exposure, read_face(decode_image(photo.image, photo.dpi)), seed)

    def sheet_of(self, letter: Letter) -> Pixels:
        return letter.sheet(seeded("sheet", self.seed))

    def on_sheet(self, coarse_points: Floats) -> Pixels:
        """From coarse pixels of the face."""
        layer = self.face.dark
        in_source = (COARSE * coarse_points + 0.5) @ layer.to_source[:, :2].T + layer.to_source[:, 2]
        reduction = round(self.exposure.grey.shape[1] / layer.source.shape[1])
        return np.asarray(self.exposure.on_sheet((in_source + 0.5) * reduction - 0.5).round().astype(np.int64))


@dataclass(frozen=True)
class Truth:
    """Sheets with no wear and no camera."""

    stored: Pixels
    other: Pixels
    """Another letter of its mailing, lying just as it did."""
    later: Pixels
    """The stored letter as it would lie on the second pass."""
    ink_kinds: Pixels

    def label(self, at: Point, shown: Point, step: int, was_found: bool) -> int:
        """For a spot `at` one place of the first pass that was laid over `shown` of the second."""

        def around(image: Pixels, middle: Point, reach_mm: float, wider: int = 0, taller: int = 0) -> Pixels:
            size = 2 * (mm(reach_mm) + np.array([wider, taller])) + 1
            patch = cv2.getRectSubPix(image, (size * step).tolist(), middle)
            return cv2.resize(patch, size.tolist(), interpolation=cv2.INTER_AREA)

        stored, other, rim = around(self.stored, at, 2.2), around(self.other, at, 2.2), mm(1)
        middle = np.s_[rim:-rim, rim:-rim]
        likeness = cv2.matchTemplate(around(self.later, shown, 2.2, _ASTRAY, _ASTRAY), stored, cv2.TM_CCOEFF_NORMED)
        is_aligned = np.ptp(stored) < _BLANK or likeness.max() > 0.85
        changed = cv2.absdiff(stored, other) > 0.4 * max(np.ptp(stored), np.ptp(other), _BLANK)
        if not changed.any():
            return SAME if is_aligned else UNCLEAR
        if changed[middle].sum() < _LEAST_CHANGE or (was_found and not is_aligned):
            return UNCLEAR
        misfits = cv2.matchTemplate(around(self.other, at, 1.5, _SHIFT), around(self.stored, at, 1.5), cv2.TM_SQDIFF)[0]
        only_moved = misfits.min() < 0.4 * misfits[_SHIFT]  # as a line does after a wider glyph
        only_added = np.ptp(stored[middle]) < _BLANK and (self.ink_kind(at) != InkKind.PRINT or np.ptp(stored) < _BLANK)
        if only_moved or only_added:
            return UNCLEAR
        return SLIGHTLY_CHANGED if changed.sum() <= _A_STROKE and self.ink_kind(at) == InkKind.PRINT else CHANGED

    def ink_kind(self, at: Point) -> int:
        (x, y), (height, width) = at, self.ink_kinds.shape
        return int(self.ink_kinds[min(max(y, 0), height - 1), min(max(x, 0), width - 1)])


def _covered_label(covered: Pixels, x: int, y: int) -> int | None:
    def share(reach: int) -> float:
        return float(cv2.getRectSubPix(covered, (2 * reach + 1, 2 * reach + 1), (float(x), float(y))).mean())

    return COVERED if share(mm(0.5)) > 0.5 else UNCLEAR if share(mm(1.2)) else None


def _labelled(
    truth: Truth, first: Pass, second: Pass, region: Region, origin: Floats, overlay: Overlay
) -> list[tuple[Pixels, int, int]]:
    step, most = region.sort.step, 12 + np.count_nonzero(overlay.alignment.ink) // 2
    spots = find_spots(overlay, disagreement_of(overlay))[:most]
    stored, shown = first.on_sheet((spots + origin) * step), second.on_sheet(to_query(spots, overlay.alignment) * step)
    examples = []
    for spot, at, there in zip(spots, stored.tolist(), shown.tolist(), strict=True):
        was_found = overlay.alignment.similarity[spot[1] // TILE_HEIGHT, spot[0] // TILE_WIDTH] > 0
        label = _covered_label(second.exposure.covered, *there) or truth.label(at, there, step, was_found)
        if label != UNCLEAR:
            examples.append((spot, label, truth.ink_kind(at)))
    return examples


def _pair(rng: Generator, truth: Truth, first: Pass, ink: Ink, second: Pass) -> tuple[Pixels, Pixels]:
    placement = Placement(ink, Query(second.face), False, np.empty((0, 4), np.float32))
    found: list[tuple[Overlay, Pixels, int, int]] = []
    for region in ink.regions[:16]:
        overlay = placement.overlay(region)
        found += [
            (overlay, *each) for each in _labelled(truth, first, second, region, placement.origin(region), overlay)
        ]
    room, pictures, labels = dict(_KEPT), [], []
    for index in rng.permutation(len(found)):
        overlay, spot, label, ink_kind = found[index]
        room[label] -= 1 + (ink_kind == InkKind.PICTURE)
        if room[label] >= 0:
            pictures.append(patches(overlay, spot[None])[0])
            labels.append((label, ink_kind))
    return (np.array(pictures) * SCALE + 0.5).astype(np.uint8), np.array(labels, np.uint8)


def examples(seed: int, number: int) -> list[tuple[Pixels, Pixels]]:
    """From two passes each of two letters of one mailing: patches, and for each its label and its kind of ink."""
    rng, key = seeded("spots", seed, number), f"spots {seed} {number}"
    profile = random_profile(rng)
    kind: Kind = "proof" if rng.random() < 0.42 else pick(rng, _KINDS)
    design, differs = envelope(kind, key, profile), 1 if kind == "proof" else 0.15 if kind in ONE_OF_A_KIND else 0.6
    stored, other = design.letter(0), design.letter(int(rng.random() < differs), placed_as=0)
    seconds = [Pass.of(other, _SECOND_CONDITIONS, f"{key} second {turn}", profile) for turn in range(2)]
    found, ink_kinds = [], stored.ink_kinds()
    for first in (Pass.of(stored, _FIRST_CONDITIONS, f"{key} first {turn}", profile) for turn in range(2)):
        try:
            ink = extract_ink(first.face)
        except TooLittleInk:
            continue
        sheets = first.sheet_of(stored), first.sheet_of(other)
        for second in seconds:
            if abs(second.face.size[1] - ink.size[1]) < mm(4):  # else a side is gone, and only codes would place it
                found.append(_pair(rng, Truth(*sheets, second.sheet_of(stored), ink_kinds), first, ink, second))
    return [(pictures, labels) for pictures, labels in found if len(labels)]
