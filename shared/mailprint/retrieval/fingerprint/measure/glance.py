"""A quick look at a few glyphs of a stored letter, to tell which of a whole street are worth measuring."""

import cv2

from mailprint.record.arrays import COARSE, MM, Floats
from mailprint.record.ink import Sort
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.query import softened
from mailprint.vision.layer import halved

_GLYPHS = 24, 14  # coarse pixels: a house number
_REACH = round(8 * MM / COARSE)  # an insert slides


def glance(placement: Placement, guide: Placement, places: Floats, sort: Sort) -> float:
    """How well the query's print at these coarse places correlates with the letter's thereabouts, on average.

    `guide` says where that is.
    """
    total = 0.0
    for place in places:
        wanted = cv2.getRectSubPix(placement.query.soft(sort), _GLYPHS, place.tolist())
        side = 2 * _REACH + _GLYPHS[0]
        left, top = (COARSE * (guide.stored_place(place) - side / 2)).astype(int).tolist()
        around = placement.print_in((left, top, COARSE * side, COARSE * side), sort, 255)
        total += float(cv2.matchTemplate(softened(halved(around)), wanted, cv2.TM_CCOEFF_NORMED).max())
    return total / len(places)
