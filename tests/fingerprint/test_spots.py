import cv2
import numpy as np
import pytest

from mailprint.record.arrays import COARSE
from mailprint.retrieval.fingerprint.overlay import MARGIN, Overlay
from mailprint.retrieval.fingerprint.query import Query
from mailprint.vision.face import Face


def spots_after_smudging(*smudges):
    """A line of print held against itself, with ink added at each x. Positions are coarse."""
    line = np.zeros((32, 400), np.uint8)
    line[8:24, 16:384:8] = line[8:24, 17:384:8] = 170
    left, top = MARGIN
    coarse = cv2.resize(line, None, fx=1 / COARSE, fy=1 / COARSE, interpolation=cv2.INTER_AREA)
    coarse = cv2.copyMakeBorder(coarse, top, top, left, left, cv2.BORDER_CONSTANT)
    for x, darkness in smudges:
        coarse[top + 5 : top + 11, left + x - 3 : left + x + 3] += darkness
    face = Face(coarse, coarse, coarse, coarse, np.eye(2, 3))
    seeds = np.array([[100, top + 8, 100, top + 8]], np.float32)
    return Overlay.of(line, Query(face), seeds, np.zeros(2)).spots()[:, 0] - left


@pytest.mark.parametrize(("x", "judged"), [(11, True), (100, False), (188, True)])
def test_a_faint_difference_is_judged_where_a_number_would_stand(x, judged):
    spots = spots_after_smudging((x, 27), *((blur, 50) for blur in (40, 70, 130, 160)))
    assert (np.abs(spots - x) <= 4).any() == judged
