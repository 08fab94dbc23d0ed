"""Paper, light, belts and tags that are not as they should be. The store holds one letter of the mailing."""

from dataclasses import replace

import pytest

from mailprint.simulate.camera import SEVERE
from mailprint.simulate.designs import envelope
from mailprint.vision.decode import Scan
from support.index import DIFFERS, ONLY, Index, lone, seen

COVERS = [envelope("bulk", 11), envelope("window", 12)]


@pytest.mark.parametrize("trouble", [trouble for trouble in SEVERE if trouble != "scribbled"])
@pytest.mark.parametrize("cover", COVERS, ids=["bulk", "window"])
def test_a_trouble_neither_hides_the_letter_nor_lets_its_neighbour_pass(cover, trouble):
    index = lone(cover.letter(0))
    assert index.answer(seen(cover.letter(0), trouble)) == ONLY
    assert index.answer(seen(cover.letter(1), trouble)) == DIFFERS


@pytest.mark.parametrize("trouble", ["shadow", "show_through", "slipped", "askew", "wrong_dpi"])
def test_nor_does_it_on_the_first_pass(trouble):
    index = lone(COVERS[0].letter(0), trouble)
    assert index.answer(seen(COVERS[0].letter(0))) == ONLY
    assert index.answer(seen(COVERS[0].letter(1))) == DIFFERS


def test_light_print_on_dark_paper_is_compared():
    cover = COVERS[0]
    fields = tuple(replace(field, ink=-0.8, backing=None) for field in cover.fields)
    dark = replace(cover, sheet=(255 - 0.8 * cover.sheet).astype("uint8"), fields=fields)
    index = lone(dark.letter(0))
    assert index.answer(seen(dark.letter(0))) == ONLY
    assert index.answer(seen(dark.letter(1))) == DIFFERS


@pytest.mark.parametrize("seed", range(6))
def test_of_a_double_feed_the_letter_behind_is_never_named(seed):
    letter = envelope(("bulk", "handwritten")[seed % 2], seed).letter(0)
    assert lone(letter).answer(seen(letter, "fed_behind", seed=seed))[0] == "no_match"


@pytest.mark.parametrize("dpi", [150, 300])
def test_a_missing_resolution_does_not_cost_the_match_on_either_pass(dpi):
    letter = COVERS[0].letter(0)
    known, unknown = seen(letter, seed="first"), Scan(seen(letter, dpi=dpi).grey, 200, False)
    assert Index({"only": known}).answer(unknown) == ONLY
    assert Index({"only": unknown}).answer(known) == ONLY
