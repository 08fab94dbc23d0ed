"""What befalls a letter between passes. Only `hidden` takes the address away."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np
from numpy.random import Generator

from mailprint.record.arrays import Pixels
from mailprint.simulate import artwork, words
from mailprint.simulate.canvas import Rect, free_place, mm, press, tilted, wobbled
from mailprint.simulate.lettering import Typeface, handwritten, printed

_MOST_MISSING = 0.4


def _cancel(rng: Generator, sheet: Pixels, address: Rect) -> None:
    mark = artwork.postmark(rng)
    left = sheet.shape[1] - mark.shape[1] - mm(rng.uniform(0, 15))
    press(sheet, mark, left, mm(rng.uniform(0, 8)), rng.uniform(0.5, 0.9))
    bars = artwork.bar_code(rng)
    press(sheet, bars, sheet.shape[1] - bars.shape[1] - mm(rng.uniform(8, 30)), len(sheet) - mm(8), 0.5)


def _write_note(rng: Generator, sheet: Pixels, address: Rect) -> None:
    note = tilted(handwritten(rng, [words.phrase(rng, "latin", 2)], rng.uniform(4.5, 7)), rng.uniform(-15, 15))
    place = free_place(rng, sheet, note.shape[1], note.shape[0], [address])
    left, top = place[:2] if place else (mm(4), mm(2))
    press(sheet, note, left, top, rng.uniform(0.5, 0.9))


def _stick_label(rng: Generator, sheet: Pixels, address: Rect) -> None:
    label = np.full((mm(rng.uniform(14, 22)), mm(rng.uniform(35, 60))), rng.integers(205, 250), np.uint8)
    press(label, printed([f"{words.word(rng, 'latin')} {words.digits(rng, 7)}"], Typeface(size=3)), mm(2), mm(1), 0.9)
    press(label, artwork.bar_code(rng), mm(2), mm(7), 0.9)
    if place := free_place(rng, sheet, label.shape[1], label.shape[0], [address]):
        sheet[place.area] = label


def _crease(rng: Generator, sheet: Pixels, address: Rect) -> None:
    height, width = sheet.shape
    shadow = np.zeros_like(sheet)
    for _ in range(rng.integers(1, 4)):
        through, angle = rng.uniform(0.1, 0.9, 2) * (width, height), rng.uniform(0, np.pi)
        ends = through + np.outer((-width, width), (np.cos(angle), np.sin(angle)))
        cv2.polylines(shadow, [ends.astype(np.int32)], False, int(rng.integers(40, 120)), int(rng.integers(1, 5)))
    press(sheet, cv2.blur(shadow, (5, 5)), 0, 0, 1)
    sheet[:] = wobbled(rng, sheet, mm(25), mm(0.2))


def _hide_address(rng: Generator, sheet: Pixels, address: Rect) -> None:
    sheet[address.area] = rng.integers(205, 250)


MARKS: Mapping[str, Callable[[Generator, Pixels, Rect], None]] = {
    "hidden": _hide_address,
    "cancelled": _cancel,
    "note": _write_note,
    "label": _stick_label,
    "creased": _crease,
}


def tear(rng: Generator, sheet: Pixels, address: Rect, belt: int) -> None:
    """Takes up to 40% off one side, along a ragged line, so that the belt shows there."""
    height, width = sheet.shape
    sides = (
        (sheet, address.left),
        (sheet[:, ::-1], width - address.left - address.width),
        (sheet.T, address.top),
        (sheet.T[:, ::-1], height - address.top - address.height),
    )
    shares = np.array([np.clip(room / side.shape[1], 0.01, _MOST_MISSING) for side, room in sides])
    chosen = rng.choice(len(sides), p=shares**2 / (shares**2).sum())
    side = sides[chosen][0]
    knots = (
        shares[chosen]
        * side.shape[1]
        * (np.linspace(rng.uniform(0.6, 1), rng.uniform(0.6, 1), 24) - rng.uniform(0, 0.05, 24))
    )
    edge = np.interp(np.linspace(0, len(knots) - 1, len(side)), np.arange(len(knots)), knots)
    side[np.arange(side.shape[1]) < edge[:, None]] = belt
