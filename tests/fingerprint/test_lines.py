"""Print that runs another way, or whose lines grow and shrink, with no neighbour stored to point at the place."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from mailprint.record.ink import Ink, Region, Sort
from mailprint.retrieval.fingerprint.explain import account_of
from mailprint.retrieval.lookup import describe
from mailprint.simulate.canvas import seeded
from mailprint.simulate.designs import envelope
from mailprint.simulate.lettering import printed, random_typeface
from mailprint.simulate.profiles import PROFILES
from mailprint.vision.views import read_face
from support.index import DIFFERS, ONLY, lone, seen

SEEDS = range(3)


def address(house, *more):
    return ["Jo Lee", f"Hauptstrasse {house}", "123 Ham", *more]


def sheet(seed, lines, size=3, turns=0, paper=225, ink=40, corner=(900, 250), shape=(1100, 1800)):
    """A sender in level print, and the lines."""
    typeface, grey = random_typeface(seeded("typeface", seed), PROFILES["crowds"]), np.full(shape, paper, np.uint8)
    sender = printed(["Acme Mail Order Company", "PO Box 771, Station Road", "55012 Dunmore"] * 2, typeface.sized(3))
    for mask, (x, y) in (sender, (150, 750)), (np.rot90(printed(lines, typeface.sized(size)), turns), corner):
        window = grey[y : y + len(mask), x : x + mask.shape[1]]
        window[:] = paper + (ink - paper) * (mask / mask.max())
    letter = envelope("bulk", 1).letter(0)
    return replace(letter, entries=(), envelope=replace(letter.envelope, sheet=grey))


MANNERS = {
    "plain": {},
    "sideways": {"turns": 1},
    "large": {"size": 6, "corner": (700, 200)},
    "light": {"paper": 50, "ink": 225},
    "tall": {"shape": (1900, 1500)},
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("manner", MANNERS)
def test_a_digit_a_word_or_a_line_more_or_less_is_another_letter(manner, seed):
    def answer(lines):
        return index.answer(seen(sheet(seed, lines, **MANNERS[manner])))

    index = lone(sheet(seed, address(25), **MANNERS[manner]))
    assert answer(address(25)) == ONLY
    others = address(250), address(2), address("25 Flat 2"), address(25, "Flat 2")
    assert [answer(lines) for lines in others] == [DIFFERS] * len(others)


def test_the_account_marks_the_block_that_grew():
    decision = lone(sheet(0, address(25))).decide(seen(sheet(0, address(25, "Flat 2"))))
    changed = [each for each in account_of(decision.candidates[0].weighed).regions if each.state == "changed"]
    assert [each.stored[0] > 800 for each in changed] == [True]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("marks", ["note", "cancelled", "scribbled"])
def test_marks_are_no_further_line(marks, seed):
    letter = sheet(seed, address(25))
    assert lone(letter).answer(seen(letter, marks, seed=seed)) == ONLY


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("turn", [(), ("turned_left",)])
def test_a_tall_letter_is_read_with_its_lines_level(turn, seed):
    width, height = read_face(seen(sheet(seed, address(25), **MANNERS["tall"]), *turn)).size
    assert height > width


def test_a_tall_letter_that_format_1_stored_on_its_side_opens_upright():
    upright = Ink.from_bytes(describe(seen(sheet(0, address(25), **MANNERS["tall"]))).ink).picture()
    tones = (255 - cv2.rotate(upright, cv2.ROTATE_90_CLOCKWISE)) // 85
    size = tones.shape[::-1]
    stored = Ink(size, (Region.of((0, 0, *size), Sort.DARK, 170, tones),)).to_bytes()
    assert Ink.from_bytes(stored).size == size
    assert np.array_equal(Ink.from_bytes(b"\1" + stored[1:]).picture(), 255 - (255 - upright) // 85 * 85)
