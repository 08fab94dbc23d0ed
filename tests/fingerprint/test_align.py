"""Each tile follows the motion of its own print."""

import cv2
import numpy as np
import pytest

from mailprint.retrieval.fingerprint.measure.align import Clues, align
from mailprint.retrieval.fingerprint.measure.correlation import SLIDE
from mailprint.retrieval.fingerprint.measure.growth import TILE_HEIGHT, TILE_WIDTH

COVER = ["Verstecken Brot", "Luft merken fast", "Sehen erschrecke"], 30
LABEL = ["Wilma Eimer", "Carstenplatz 18", "Siegen 28417"], 200


def drawn(*blocks):
    """Each block is its lines and their left edge, and how far it has moved."""
    ink = np.zeros((8 * TILE_HEIGHT, 20 * TILE_WIDTH), np.uint8)
    for (lines, left), (across, down) in blocks:
        for row, text in enumerate(lines):
            corner = left + across, 45 + 20 * row + down
            cv2.putText(ink, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 1, cv2.LINE_AA)
    return cv2.GaussianBlur(ink, (3, 3), 0)


def aligned(stored, query):
    return align(stored, stored, query, Clues(np.empty((0, 4), np.float32), 0.0, 0.0, 1.0, SLIDE, False))


@pytest.mark.parametrize("slide", [(-9, 6), (4, 20), (-14, -3)])
def test_a_cover_that_slid_beside_a_label_is_followed_by_itself(slide):
    found = aligned(drawn((COVER, (0, 0)), (LABEL, (0, 0))), drawn((COVER, slide), (LABEL, (0, 0))))
    for columns, shift in ((np.s_[:8], slide), (np.s_[11:], (0, 0))):
        inked = found.ink[:, columns] > 0
        assert found.similarity[:, columns][inked].min() > 0.9
        assert np.abs(found.shifts[:, columns, :2][inked] - shift).max() < 0.5


def test_a_word_that_moved_along_its_line_is_not_followed():
    moved = [*LABEL[0][:2], "Siegen   28417"], LABEL[1]
    found = aligned(drawn((LABEL, (0, 0))), drawn((moved, (0, 0))))
    assert np.abs(found.shifts[..., :2][found.ink > 0]).max() < 3
    assert found.similarity[found.ink > 0].min() < 0.7
