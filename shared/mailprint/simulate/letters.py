"""An envelope is what the letters of a mailing share. Each fills in its fields in a way of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.record.arrays import Pixels
from mailprint.simulate.canvas import MM, Rect, as_pixels, mm, nudged, press, seeded, smooth_field
from mailprint.simulate.words import Lines

_SLIDE = 3 * MM  # either way on each pass
_DARK_PAPER = 150


class InkKind(IntEnum):
    PRINT = 0
    HANDWRITING = 1
    PICTURE = 2


Drawing = tuple[Pixels, InkKind]


@dataclass(frozen=True)
class Field:
    slot: Rect
    text: Callable[[int], Lines]
    """What it says on the letter with this number."""
    draw: Callable[[Generator, Lines], Drawing]
    """The generator is the letter's own, so what this draws at random differs on each."""
    ink: float = 0.85
    """The share of the light that it absorbs; below 0 for light ink."""
    tells: bool = True
    """It is, or is part of, what tells the letters of the mailing apart."""
    play: tuple[float, float] = (0.7, 0.2)
    """How far it is off from letter to letter, in millimetres and degrees."""
    backing: int | None = None
    """The tone of the label or the stamp that it is on."""
    behind_window: bool = False
    is_on: Callable[[int], bool] = lambda _: True
    """Whether the letter with this number has it."""


@dataclass(frozen=True)
class Entry:
    """A field as one letter has it. The masks cover `area`."""

    field: Field
    area: Rect
    mask: Pixels
    backing: Pixels | None
    ink_kind: InkKind

    @property
    def place(self) -> Rect:
        """Where its ink is."""
        x, y, width, height = cv2.boundingRect(self.mask)
        return Rect(self.area.left + x, self.area.top + y, width, height)


@dataclass(frozen=True)
class Envelope:
    sheet: Pixels
    ink_kinds: Pixels
    """The `InkKind` of what is printed at each pixel."""
    fields: tuple[Field, ...]
    """The first is the address."""
    key: str
    wrapped: bool = False
    """The sheet slides in a plastic wrap, and the fields are on the wrap."""

    def letter(self, number: int, placed_as: int | None = None) -> Letter:
        """With `placed_as`, each field is off by just as much as on that letter."""
        entries = [
            _entry(
                field,
                *field.draw(seeded(self.key, "drawn", index, number), field.text(number)),
                seeded(self.key, "placed", index, number if placed_as is None else placed_as),
            )
            for index, field in enumerate(self.fields)
            if field.is_on(number)
        ]
        return Letter(self, self.fields[0].text(number), tuple(entries))

    def addressed(self, lines: Sequence[str], number: int = 0) -> Letter:
        address = replace(self.fields[0], text=lambda _: tuple(lines))
        return replace(self, fields=(address, *self.fields[1:])).letter(number)


def _entry(field: Field, drawn: Pixels, ink_kind: InkKind, rng: Generator) -> Entry:
    reach, degrees = field.play
    margin = mm(reach + 1 + 0.01 * degrees * field.slot.width / MM)
    area, drawn = field.slot.grown(margin), drawn[: field.slot.height, : field.slot.width]
    mask, backing = np.zeros((2, area.height, area.width), np.uint8)
    inside = np.s_[margin : margin + len(drawn), margin : margin + drawn.shape[1]]
    mask[inside], backing[inside] = drawn, 255
    turn, shift = rng.uniform(-degrees, degrees), (rng.uniform(-reach, reach, 2) * MM).tolist()
    backed = None if field.backing is None else nudged(backing, turn, shift)
    return Entry(field, area, nudged(mask, turn, shift), backed, ink_kind)


@dataclass(frozen=True)
class Letter:
    envelope: Envelope
    address: Lines
    entries: tuple[Entry, ...]

    @property
    def own(self) -> list[Rect]:
        """Where the print lies that tells it from the rest of its mailing, on any pass."""
        return [
            entry.place.grown(round(_SLIDE) * entry.field.behind_window + mm(2))
            for entry in self.entries
            if entry.field.tells
        ]

    @property
    def shows_in_black_and_white(self) -> bool:
        """A bilevel camera leaves nothing of print on a dark ground."""
        return all(
            (entry.field.backing or np.median(self.envelope.sheet[entry.field.slot.area][::8, ::8])) > _DARK_PAPER
            for entry in self.entries
            if entry.field.tells
        )

    def ink_kinds(self) -> Pixels:
        ink_kinds = self.envelope.ink_kinds.copy()
        for entry in self.entries:
            ink_kinds[entry.place.grown(mm(2)).area] = entry.ink_kind
        return ink_kinds

    def sheet(self, rng: Generator) -> Pixels:
        """The face as it lies on one pass: an insert has slid behind its window, and a cover in its wrap."""
        turn, shift = rng.uniform(-0.8, 0.8), rng.uniform(-_SLIDE, _SLIDE, 2)
        haze, glare = rng.uniform(0.3, 0.8), rng.uniform(0.75, 0.95)
        sheet = (
            nudged(self.envelope.sheet, turn, shift * 1.3, 225) if self.envelope.wrapped else self.envelope.sheet.copy()
        )
        for entry in self.entries:
            field, (left, top, _, _) = entry.field, entry.area
            if entry.backing is not None and field.backing is not None:
                press(sheet, entry.backing, left, top, -1)
                press(sheet, entry.backing, left, top, 1 - field.backing / 255)
            if field.behind_window:
                hazy = cv2.GaussianBlur(nudged(entry.mask, turn), (0, 0), haze)
                press(sheet, hazy, left + round(shift[0]), top + round(shift[1]), field.ink * glare)
            else:
                press(sheet, entry.mask, left, top, field.ink)
        if self.envelope.wrapped:
            shine = as_pixels((100 * smooth_field(rng, 96, 96, rng.uniform(6, 20)) - 80).clip(0, 160))
            press(sheet, cv2.resize(shine, sheet.shape[::-1]), 0, 0, -1)
        return sheet
