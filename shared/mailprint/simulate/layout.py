"""An envelope that is being designed: its paper, the print that all of its letters share, and its fields."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal, TypedDict, Unpack

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.record.arrays import Pixels
from mailprint.simulate import artwork, words
from mailprint.simulate.canvas import MM, Rect, free_place, mm, pick, press, seeded
from mailprint.simulate.lettering import Typeface, handwritten, printed, random_typeface
from mailprint.simulate.letters import Drawing, Envelope, Field, InkKind
from mailprint.simulate.profiles import Profile
from mailprint.simulate.texts import Text
from mailprint.simulate.words import Lines

Where = Literal["left", "right", "address", "anywhere"]
"""The two top corners, and the part of the face where addresses usually are."""
Draw = Callable[[Generator, Lines], Drawing]

_LIGHT_INK_BELOW = 95  # the tone of the ground
_PAPERS = (245, 238, 238, 228, 215, 180)


class Manner(TypedDict, total=False):
    """As in `Field`."""

    ink: float
    tells: bool
    play: tuple[float, float]
    backing: int | None
    behind_window: bool


def in_type(face: Typeface, margin: int = 0) -> Draw:
    return lambda _, lines: (np.pad(printed(lines, face), margin), InkKind.PRINT)


def by_hand(profile: Profile, smallest: float, largest: float) -> Draw:
    fonts = profile.hands or profile.fonts
    return lambda rng, lines: (handwritten(rng, lines, rng.uniform(smallest, largest), fonts), InkKind.HANDWRITING)


class Layout:
    """Keeps its parts clear of each other. Sizes are in millimetres."""

    def __init__(self, rng: Generator, profile: Profile, size: tuple[int, int], paper: int | None = None) -> None:
        self.rng, self.profile, self.script = rng, profile, profile.script
        self.sheet = np.full((mm(size[1]), mm(size[0])), paper or pick(rng, _PAPERS), np.uint8)
        self.ink_kinds = np.zeros_like(self.sheet)
        self.ink = rng.uniform(*profile.ink)
        self.house_face = random_typeface(rng, profile)
        self.whole = Rect(0, 0, self.sheet.shape[1], len(self.sheet))
        self.fields: list[Field] = []
        self.taken: list[Rect] = []
        self.wrapped = False

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def typeface(self, smallest: float, largest: float) -> Typeface:
        return random_typeface(self.rng, self.profile).sized(self.rng.uniform(smallest, largest))

    def phrases(self, lines: int, words_each: int) -> Lines:
        return tuple(words.phrase(self.rng, self.script, words_each) for _ in range(lines))

    def place(self, width: int, height: int, where: Where) -> Rect | None:
        """Reserves a place of so many pixels. If the one asked for is taken, it is any that is free."""
        spare_x, spare_y = self.whole.width - width, self.whole.height - height
        inset, top = mm(self.rng.uniform(5, 12)), mm(self.rng.uniform(4, 9))
        if where == "address":
            x, y = self.rng.random(2) if self.profile.roaming_address else self.rng.uniform((0.1, 0.55), (1, 0.95))
            inset, top = mm(5) + int(x * (spare_x - mm(10))), mm(5) + int(y * (spare_y - mm(10)))
        found: Rect | None = Rect(spare_x - inset if where == "right" else inset, top, width, height)
        if found and (where == "anywhere" or any(found.overlaps(other) for other in self.taken)):
            found = free_place(self.rng, self.sheet, width, height, self.taken)
        if found:
            self.taken.append(found)
        return found

    def room_around(self, place: Rect) -> float:
        """How far it can move and stay on the face."""
        right, bottom = self.whole.width - place.left - place.width, self.whole.height - place.top - place.height
        return max(min(place.left, place.top, right, bottom) / MM - 3, 0)

    def ink_on(self, place: Rect) -> float:
        """Light ink where the ground is dark."""
        return -self.ink if np.median(self.sheet[place.area][::4, ::4]) < _LIGHT_INK_BELOW else self.ink

    def print(
        self, mask: Pixels, where: Where = "anywhere", ink_kind: InkKind = InkKind.PRINT, paper: int | None = None
    ) -> None:
        """Print that the whole mailing shares, if there is room for it; with `paper`, on a panel of that tone."""
        if place := self.place(mask.shape[1], len(mask), where):
            if paper:
                self.sheet[place.area] = paper
            self.print_at(mask, place, ink_kind)

    def print_at(self, mask: Pixels, place: Rect, ink_kind: InkKind = InkKind.PRINT) -> None:
        press(self.sheet, mask, place.left, place.top, self.ink_on(place))
        self.ink_kinds[place.area] = ink_kind

    def scatter(self, mask: Pixels, paper: int | None = None) -> None:
        """The same, with no regard for other print. It may run under a label, and often does."""
        rng, (height, width) = self.rng, mask.shape
        bare = [field.slot.grown(mm(5)) for field in self.fields if field.backing is None]
        place = free_place(rng, self.sheet, width, height, bare)
        if self.chance(0.25):
            left, top = self.fields[0].slot[:2] + rng.uniform((-width, -height - mm(4)), (mm(40), mm(28)))
            place = Rect(max(int(left), 0), max(int(top), 0), width, height)
        if place and not any(place.overlaps(other) for other in bare):
            if paper:
                self.sheet[place.area] = paper
            ink = self.ink_on(place) if paper else pick(rng, (self.ink, -self.ink))
            press(self.sheet, mask, place.left, place.top, ink)
            self.ink_kinds[place.area] = InkKind.PRINT

    def cover(self, mask: Pixels, strength: float) -> None:
        """A picture or a pattern over the whole face."""
        press(self.sheet, mask, 0, 0, strength)
        self.ink_kinds[:] = InkKind.PICTURE

    def field(
        self, size: tuple[float, float], where: Where, text: Text, draw: Draw, **options: Unpack[Manner]
    ) -> Field | None:
        """A field wherever there is room for it."""
        slot = self.place(mm(size[0]), mm(size[1]), where)
        return self.field_at(slot, text, draw, **options) if slot else None

    def field_at(self, slot: Rect, text: Text, draw: Draw, **options: Unpack[Manner]) -> Field:
        options.setdefault("ink", self.ink if options.get("backing") else self.ink_on(slot))
        self.fields.append(Field(slot, text, draw, **options))
        return self.fields[-1]

    def either(self, one: Callable[[], object], other: Callable[[], object]) -> None:
        """Each letter has the fields that one of the two adds, if both find room."""
        first, key = len(self.fields), int(self.rng.integers(2**62))
        one()
        second = len(self.fields)
        other()
        if first < second < len(self.fields):
            for index in range(first, len(self.fields)):
                self.fields[index] = replace(self.fields[index], is_on=partial(_has_side, key, index < second))

    def window(self, width: float, height: float) -> Rect:
        """Cuts a window where the address goes, and returns the part of it in which print never slides out of view."""
        pane = self.place(mm(width), mm(height), "address")
        assert pane, "the address is the first thing that is placed"
        self.sheet[pane.area], self.ink_kinds[pane.area] = self.rng.integers(200, 240), InkKind.PRINT
        corner = pane.left + pane.width, pane.top + pane.height
        cv2.rectangle(self.sheet, pane[:2], corner, int(self.rng.integers(90, 200)), int(self.rng.integers(1, 4)))
        return pane.grown(-mm(4.5))

    def sender(self) -> None:
        mask = printed(words.address(self.rng, self.script), self.house_face.sized(self.rng.uniform(2.3, 3.2)))
        if self.chance(0.4):  # with an emblem close beside it
            emblem = artwork.picture(self.rng, len(mask), len(mask))
            mask = np.hstack([np.pad(emblem, ((0, 0), (0, mm(self.rng.uniform(1, 4))))), mask])
        self.print(mask, "left")

    def stamp(self, where: Where = "right", tells: bool = False) -> None:
        """Each letter has its own, stuck on by hand."""
        self.field((33, 27), where, lambda _: (), _stamp, tells=tells, play=(3, 5), backing=245, ink=0.85)

    def decorate(self) -> None:
        """Some of what firms print on their envelopes."""
        rng = self.rng
        if self.chance(0.5):
            self.print(artwork.logo(rng), ink_kind=InkKind.PICTURE)
        if self.chance(0.35):
            self.print(artwork.picture(rng, mm(rng.uniform(25, 70)), mm(rng.uniform(20, 50))), ink_kind=InkKind.PICTURE)
        if self.chance(0.5):
            self.print(printed(self.phrases(1, int(rng.integers(2, 5))), self.typeface(3.8, 7.5)))
        if self.chance(0.3):
            self.print(printed(self.phrases(2, 6), self.house_face.sized(2.1)))

    def envelope(self, key: str) -> Envelope:
        return Envelope(self.sheet, self.ink_kinds, tuple(self.fields), key, self.wrapped)


def _has_side(key: int, side: bool, number: int) -> bool:
    return bool(seeded(key, number).random() < 0.5) == side


def _stamp(rng: Generator, _: Lines) -> Drawing:
    return artwork.stamp(rng), InkKind.PICTURE
