"""Two-sided cameras: every letter of a mailing has the same back."""

import io

import numpy as np
import pytest
from PIL import Image

from mailprint.simulate.canvas import mm, press
from mailprint.simulate.designs import envelope
from mailprint.simulate.lettering import Typeface, printed
from mailprint.simulate.letters import Letter
from mailprint.vision.decode import decode_image
from mailprint.vision.errors import ImageTooLarge
from support.index import DIFFERS, NOT_ENOUGH, Index, seen

COVER = envelope("bulk", 1)
BACKS = {
    "blank": [],
    "a return address": ["If undelivered please return to", "Harwick Savings, PO Box 77"],
    "small print": [f"Clause {number * 37}: offers end when stocks run out" for number in range(12)],
}


def back(lines, *conditions, seed):
    sheet = np.full_like(COVER.sheet, 235)
    if lines:
        press(sheet, printed(lines, Typeface(size=3.4)), mm(55), mm(9), 0.85)
    blank = type(COVER)(sheet, COVER.ink_kinds, (), "back")
    return seen(Letter(blank, (), ()), *conditions, seed=f"back {seed}")


def front(number, *conditions, seed):
    return seen(COVER.letter(number), *conditions, seed=seed)


def tiff(*pages):
    first, *others = (Image.fromarray(page.grey) for page in pages)
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=others, dpi=(200, 200))
    return decode_image(file.getvalue())


@pytest.mark.parametrize("stored", [[1], [1, 3, 4, 5]], ids=["alone", "in a crowd"])
@pytest.mark.parametrize("lines", BACKS.values(), ids=BACKS)
def test_the_page_that_tells_the_letter_decides(lines, stored):
    index = Index({number: tiff(back(lines, seed=number), front(number, seed=number)) for number in stored})
    behind, own, other = back(lines, "flipped", seed="later"), front(1, seed="later"), front(2, seed="later")
    assert [index.answer(each) for each in (tiff(behind, own), tiff(own, behind), own)] == [("match", "1")] * 3
    assert [index.answer(each) for each in (tiff(behind, other), tiff(other, behind))] == [DIFFERS] * 2
    back_alone = index.answer(behind)
    assert back_alone == NOT_ENOUGH or (back_alone[0] == "ambiguous" and len(stored) > 1)


def test_a_back_does_not_cost_a_letter_that_was_stored_without_one():
    index = Index({"only": front(1, seed="first")})
    assert index.answer(tiff(back(BACKS["small print"], seed=1), front(1, seed=1))) == ("match", "only")


def test_a_file_with_the_pages_of_many_letters_is_refused():
    with pytest.raises(ImageTooLarge, match="4 pages"):
        tiff(*[front(1, seed=1)] * 5)
