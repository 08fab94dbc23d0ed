"""Envelopes, and the letters made by addressing them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.record.arrays import Pixels
from mailprint.simulate import artwork, words
from mailprint.simulate.canvas import Rect, free_place, mm, pick, press, seeded, tilted
from mailprint.simulate.lettering import Typeface, handwritten, printed, random_typeface
from mailprint.simulate.profiles import PROFILES, Kind, Profile

_BUSINESS_SIZES = ((220, 110), (220, 110), (229, 114), (241, 105), (229, 162))
_PRIVATE_SIZES = ((162, 114), (176, 125), (190, 100), (220, 110))
_POSTCARD_SIZES = ((148, 105), (170, 120))
_SLIDE = mm(1.5)  # either way on each pass, so up to 3 mm between two passes


@dataclass(frozen=True)
class Envelope:
    """Everything but the address. The letters of a mailing share one."""

    sheet: Pixels
    slot: Rect
    """Where the address goes; the pane, if there is a window."""
    face: Typeface | None
    """None where the address is written by hand."""
    ink: float
    window: bool = False
    fonts: tuple[str, ...] = ()

    def addressed(self, lines: Sequence[str], seed: int | str = 0) -> "Letter":
        """One letter. The seed decides the hand, or how the printer's feed happened to shift the address."""
        rng = seeded("addressed", seed)
        if self.face is None:
            mask = tilted(handwritten(rng, lines, rng.uniform(4.5, 6.5), self.fonts), rng.normal(0, 1.5))
        else:
            mask = tilted(printed(lines, self.face), rng.normal(0, 0.15))
        room = self.slot.grown(-mm(4))
        shrink = min(room.width / mask.shape[1], room.height / mask.shape[0])
        if shrink < 1:
            mask = cv2.resize(mask, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        left, top = rng.integers(-mm(0.8), mm(0.8) + 1, 2) + np.array(room[:2])
        return Letter(self, tuple(lines), mask, Rect(int(left), int(top), mask.shape[1], mask.shape[0]))


@dataclass(frozen=True)
class Letter:
    envelope: Envelope
    lines: tuple[str, ...]
    address: Pixels
    place: Rect

    def sheet(self, rng: Generator) -> Pixels:
        """The face as it lies on one pass: an insert has slid behind its window since the last."""
        sheet, envelope = self.envelope.sheet.copy(), self.envelope
        if not envelope.window:
            press(sheet, self.address, self.place.left, self.place.top, envelope.ink)
            return sheet
        across, down = rng.integers(-_SLIDE, _SLIDE + 1, 2).tolist()
        hazy = cv2.GaussianBlur(tilted(self.address, rng.normal(0, 0.3)), (0, 0), rng.uniform(0.5, 0.9))
        press(sheet, hazy, self.place.left + across, self.place.top + down, envelope.ink * rng.uniform(0.75, 0.9))
        return sheet


class _Layout:
    """A sheet being filled, which keeps its parts clear of the address and of each other."""

    def __init__(self, rng: Generator, profile: Profile, size: tuple[int, int], slot: tuple[float, float]) -> None:
        self.rng, self.roaming = rng, profile.roaming_address
        self.sheet = np.full((mm(size[1]), mm(size[0])), pick(rng, (238, 238, 228, 215, 180)), np.uint8)
        self.ink = rng.uniform(*profile.ink)
        width, height = mm(slot[0]), mm(slot[1])
        spare_x, spare_y = self.sheet.shape[1] - width - mm(10), self.sheet.shape[0] - height - mm(10)
        x, y = rng.random(2) if self.roaming else (rng.uniform(0.25, 1), rng.uniform(0.6, 0.9))
        self.slot = Rect(mm(5) + int(x * spare_x), mm(5) + int(y * spare_y), width, height)
        self.taken = [self.slot]

    def anywhere(self, mask: Pixels) -> None:
        if place := free_place(self.rng, self.sheet, mask.shape[1], mask.shape[0], self.taken):
            self.taken.append(press(self.sheet, mask, place.left, place.top, self.ink))

    def in_corner(self, mask: Pixels, right: bool) -> None:
        inset, top = mm(self.rng.uniform(5, 12)), mm(self.rng.uniform(4, 9))
        left = self.sheet.shape[1] - mask.shape[1] - inset if right else inset
        if any(Rect(left, top, mask.shape[1], mask.shape[0]).overlaps(other) for other in self.taken):
            self.anywhere(mask)
        else:
            self.taken.append(press(self.sheet, mask, left, top, self.ink))


def _private(rng: Generator, profile: Profile) -> Envelope:
    layout = _Layout(rng, profile, pick(rng, _PRIVATE_SIZES), (100, 52))
    layout.in_corner(artwork.stamp(rng), right=True)
    if rng.random() < 0.6:
        sender = handwritten(rng, words.address(rng, profile.script), rng.uniform(3, 4), profile.fonts)
        layout.in_corner(sender, right=False)
    if rng.random() < 0.3:
        layout.anywhere(artwork.stamp(rng))
    return Envelope(layout.sheet, layout.slot, None, layout.ink, fonts=profile.fonts)


def _postcard(rng: Generator, profile: Profile) -> Envelope:
    size = pick(rng, _POSTCARD_SIZES)
    layout = _Layout(rng, profile, size, (66, 44))
    half = mm(size[0] - 76)
    slot = layout.slot._replace(left=half + mm(5), top=mm(size[1] - 55))
    layout.taken = [slot, Rect(0, 0, half, mm(size[1]))]
    message = handwritten(rng, [words.phrase(rng, profile.script, 7) for _ in range(18)], 3.8, profile.fonts)
    top = mm(4)
    if rng.random() < 0.5:
        top += press(layout.sheet, artwork.picture(rng, half - mm(8), mm(35)), mm(4), top, layout.ink).height
    press(layout.sheet, message[: mm(size[1] - 4) - top, : half - mm(6)], mm(3), top, layout.ink)
    press(layout.sheet, np.full((mm(size[1] - 20), 2), 255, np.uint8), half, mm(10), layout.ink)
    for rule in range(1, 5):
        press(layout.sheet, np.full((1, slot.width), 150, np.uint8), slot.left, slot.top + rule * mm(10), layout.ink)
    layout.in_corner(artwork.stamp(rng), right=True)
    return Envelope(layout.sheet, slot, None, layout.ink, fonts=profile.fonts)


def _commercial(rng: Generator, profile: Profile, window: bool) -> Envelope:
    layout = _Layout(rng, profile, pick(rng, _BUSINESS_SIZES), (rng.uniform(88, 100), rng.uniform(35, 42)))
    house_face, script = random_typeface(rng, profile), profile.script
    layout.in_corner(artwork.franking(rng, house_face) if rng.random() < 0.75 else artwork.stamp(rng), right=True)
    layout.in_corner(printed(words.address(rng, script), house_face.sized(rng.uniform(2.3, 3.2))), right=False)
    if rng.random() < 0.7:
        layout.anywhere(artwork.logo(rng))
    if rng.random() < 0.35:
        layout.anywhere(artwork.picture(rng, mm(rng.uniform(25, 55)), mm(rng.uniform(20, 40))))
    if rng.random() < 0.5:
        slogan = Typeface(house_face.font, rng.uniform(4.5, 7.5), pick(rng, (400, 700)), slant=house_face.slant)
        layout.anywhere(printed([words.phrase(rng, script, 2)], slogan))
    if rng.random() < 0.4:
        layout.anywhere(printed([words.phrase(rng, script, 6) for _ in range(2)], house_face.sized(2.1)))
    if window:
        pane = np.full(layout.slot[:1:-1], rng.integers(8, 30), np.uint8)
        cv2.rectangle(pane, (1, 1), (pane.shape[1] - 2, pane.shape[0] - 2), int(rng.integers(60, 200)), 2)
        press(layout.sheet, pane, layout.slot.left, layout.slot.top, layout.ink)
    return Envelope(layout.sheet, layout.slot, random_typeface(rng, profile), layout.ink, window)


def envelope(kind: Kind = "bulk", seed: int | str = 0, profile: Profile = PROFILES["standard"]) -> Envelope:
    """The same arguments give the same envelope. Address it several times to make a mailing."""
    rng = seeded("envelope", kind, seed)
    if kind == "handwritten":
        return _private(rng, profile)
    if kind == "postcard":
        return _postcard(rng, profile)
    return _commercial(rng, profile, window=kind == "window")
