"""What befalls a letter between passes. Only `hidden` takes away the print that tells it from its mailing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.record.arrays import Pixels
from mailprint.simulate import artwork, words
from mailprint.simulate.canvas import MM, Rect, free_place, mm, pick, press, seeded, tilted, wobbled
from mailprint.simulate.lettering import Typeface, handwritten, printed, random_typeface
from mailprint.simulate.profiles import Profile

_MOST_MISSING = 0.4


@dataclass
class Handled:
    """A letter's face on its way to the camera."""

    sheet: Pixels
    own: list[Rect]
    """What labels and tears spare."""
    covered: Pixels
    """1 where its print can no longer be seen."""
    belt: int
    profile: Profile

    def hide(self, where: tuple[slice, slice] | Pixels, under: int | Pixels) -> None:
        self.sheet[where], self.covered[where] = under, 1

    def blank_cover(self, rng: Generator) -> int:
        """The tone of another letter's back, which may be of the very same paper."""
        return pick(rng, (int(rng.integers(150, 250)), int(np.quantile(self.sheet[::8, ::8], 0.7))))


def _cancel(rng: Generator, letter: Handled) -> None:
    sheet, mark = letter.sheet, artwork.postmark(rng)
    left = sheet.shape[1] - mark.shape[1] - mm(rng.uniform(0, 15))
    if rng.random() < 0.4:  # a freshly inked die
        mark = cv2.dilate(cv2.convertScaleAbs(mark, alpha=1.6), np.ones((2, 2), np.uint8))
    press(sheet, mark, left, mm(rng.uniform(0, 8)), rng.uniform(0.5, 0.95))
    bars = artwork.bar_code(rng, int(rng.integers(35, 65)))
    press(
        sheet, bars, sheet.shape[1] - bars.shape[1] - mm(rng.uniform(8, 30)), len(sheet) - mm(9), rng.uniform(0.3, 0.9)
    )


def _note(rng: Generator, letter: Handled) -> Pixels:
    text = words.phrase(rng, "latin", int(rng.integers(1, 4)))
    return tilted(handwritten(rng, [text], rng.uniform(4.5, 8.5), letter.profile.hands), rng.normal(0, 6))


def _write_note(rng: Generator, letter: Handled) -> None:
    note = _note(rng, letter)
    if place := free_place(rng, letter.sheet, note.shape[1], note.shape[0], letter.own):
        press(letter.sheet, note, place.left, place.top, rng.uniform(0.5, 0.9))


def _scribble(rng: Generator, letter: Handled) -> None:
    """A note, a stroke of a pen or dirt, with no regard for the print."""
    near, style = pick(rng, letter.own).grown(mm(8)), rng.random()
    mark = _note(rng, letter) if style < 0.7 else np.zeros((mm(25), mm(60)), np.uint8)
    points = (rng.random((30, 2)) * mark.shape[::-1]).astype(np.int32)
    if style > 0.85:
        cv2.polylines(mark, [points[:3]], False, 255, int(rng.integers(1, 5)), cv2.LINE_AA)
    elif style >= 0.7:
        for speck in points:
            cv2.circle(mark, speck, pick(rng, (1, 1, 1, 2, 2, 3)), 255, -1)
    left, top = near[:2] + rng.random(2) * near[2:] - np.array(mark.shape[::-1]) / 2
    press(letter.sheet, mark, int(left), int(top), rng.uniform(0.45, 0.9))


def _label(rng: Generator, letter: Handled, width: int, height: int) -> Pixels:
    label = np.full((height, width), rng.integers(200, 250), np.uint8)
    face = random_typeface(rng, letter.profile).sized(rng.uniform(2.8, 4))
    lines = [words.word(rng, letter.profile.script), words.town(rng, letter.profile.script), words.digits(rng, 7)]
    text = printed(lines[: rng.integers(1, 4)], face)
    press(label, text, mm(2), mm(1.5), 0.9)
    if rng.random() < 0.4:
        press(label, artwork.bar_code(rng), mm(2), mm(2) + len(text), 0.9)
    return label


def _stick_label(rng: Generator, letter: Handled) -> None:
    label = _label(rng, letter, mm(rng.uniform(25, 60)), mm(rng.uniform(14, 22)))
    if place := free_place(rng, letter.sheet, label.shape[1], len(label), letter.own):
        letter.hide(place.area, label)


def _crease(rng: Generator, letter: Handled) -> None:
    sheet = letter.sheet
    height, width = sheet.shape
    shadow = np.zeros_like(sheet)
    for _ in range(rng.integers(1, 4)):
        through, angle = rng.uniform(0.1, 0.9, 2) * (width, height), rng.uniform(0, np.pi)
        ends = (through + np.outer((-width, width), (np.cos(angle), np.sin(angle)))).astype(np.int32)
        depth, breadth = pick(
            rng, ((int(rng.integers(40, 120)), int(rng.integers(1, 5))), (int(rng.integers(15, 70)), mm(2)))
        )
        cv2.polylines(shadow, [ends], False, depth, breadth)
    press(sheet, cv2.blur(shadow, (5, 5)), 0, 0, 1)
    sheet[:] = wobbled(rng, sheet, mm(25), rng.uniform(0.1, 0.3) * MM)


def _show_through(rng: Generator, letter: Handled) -> None:
    """The contents, which a whole mailing shares, show through the paper and slide between passes."""
    contents = seeded("contents", *letter.sheet.shape)
    page = printed([words.phrase(contents, "latin", 12) for _ in range(18)], Typeface(size=contents.uniform(3.5, 4.5)))
    page = cv2.GaussianBlur(page[:, :: pick(contents, (1, -1))], (0, 0), contents.uniform(0.8, 1.8))
    press(letter.sheet, page, mm(rng.uniform(8, 14)), mm(rng.uniform(8, 14)), rng.uniform(0.15, 0.35))


def _hide_own(rng: Generator, letter: Handled) -> None:
    for place in letter.own:
        area = place.grown(mm(rng.uniform(0, 8))).area
        if rng.random() < 0.25:  # a whole side is gone
            rows, columns = area
            sides = np.s_[: rows.stop, :], np.s_[rows.start :, :], np.s_[:, : columns.stop], np.s_[:, columns.start :]
            smallest = min(sides, key=lambda side: letter.sheet[side].size)
            letter.hide(smallest, pick(rng, (letter.belt, letter.blank_cover(rng))))
            continue
        height, width = letter.sheet[area].shape
        tone = pick(rng, (int(np.median(letter.sheet[area])), int(rng.integers(190, 250))))
        letter.hide(area, _label(rng, letter, width, height) if rng.random() < 0.25 else tone)


def _lose_a_side(rng: Generator, letter: Handled) -> None:
    """Takes up to 40% off one side: torn off, so that the belt shows there, or covered by something blank."""
    height, width = letter.sheet.shape
    own = np.array(letter.own)
    rooms = np.r_[own[:, :2].min(axis=0), (width, height) - (own[:, :2] + own[:, 2:]).max(axis=0)]
    shares = (rooms / (width, height, width, height)).clip(0.01, _MOST_MISSING)
    side = rng.choice(4, p=shares**2 / (shares**2).sum())
    gone = np.zeros((height, width), bool)
    from_that_side = (gone, gone.T, gone[:, ::-1], gone.T[:, ::-1])[side]
    knots, torn = np.full(24, rng.uniform(0.5, 1)), rng.random() < 0.6
    if torn and rng.random() < 0.5:
        knots = np.linspace(rng.uniform(0.6, 1), rng.uniform(0.6, 1), 24) - rng.uniform(0, 0.05, 24)
    edge = np.interp(np.linspace(0, 23, len(from_that_side)), np.arange(24), knots * shares[side])
    from_that_side[:] = np.linspace(0, 1, from_that_side.shape[1]) < edge[:, None]
    letter.hide(gone, letter.belt if torn else letter.blank_cover(rng))


WEAR: Mapping[str, Callable[[Generator, Handled], None]] = {
    "show_through": _show_through,
    "hidden": _hide_own,
    "cancelled": _cancel,
    "note": _write_note,
    "scribbled": _scribble,
    "label": _stick_label,
    "creased": _crease,
    "partial": _lose_a_side,
}
