"""A quick look at a few glyphs of a stored letter, to tell which of a whole street are worth measuring."""

import numpy as np

from mailprint.record.arrays import COARSE, Floats, Pixels
from mailprint.record.ink import Sort
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.measure.correlation import SLIDE, climb, seek, workspace
from mailprint.retrieval.fingerprint.measure.overlay import sample
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.query import softened
from mailprint.vision.layer import halved

_WIDTH, _HEIGHT = 24, 14  # coarse pixels: a house number
_REACH = SLIDE + 18


def glance(placement: Placement, guide: Placement, places: Floats, sort: Sort) -> float:
    """How well the query's print at these coarse places correlates with the letter's thereabouts, on average.

    `guide` says where that is.
    """
    total = 0.0
    for x, y in places.tolist():
        left, top = (COARSE * (round(middle) - _REACH) for middle in guide.stored_place(x, y))
        box = left, top, 2 * COARSE * _REACH, 2 * COARSE * _REACH
        around = placement.print_in(box, placement.regions_at(box, sort), 255)
        total += _likeness(placement.query.soft(sort), round(x), round(y), softened(halved(around)))
    return total / len(places)


@kernel
def _likeness(query: Pixels, x: int, y: int, around: Pixels) -> float:
    """The print beside the glyphs shows where they are, and then they alone are compared."""
    space = workspace()
    across, down = seek(query, around, x, y, float(_REACH - x), float(_REACH - y), SLIDE, space)
    across, down, _, similarity = climb(query, around, x, y, across, down, 1.0, space)
    if similarity <= 0:
        return 0.0
    wanted, found = np.empty((2, _HEIGHT, _WIDTH), np.float32)
    for row, column in np.ndindex(wanted.shape):
        left, top = x + column - _WIDTH // 2, y + row - _HEIGHT // 2
        wanted[row, column] = sample(query, left, top, np.float32(0))
        found[row, column] = sample(around, left + across, top + down, np.float32(0))
    wanted, found = wanted - wanted.mean(), found - found.mean()
    return float((wanted * found).sum() / (np.sqrt((wanted**2).sum() * (found**2).sum()) + 1))
