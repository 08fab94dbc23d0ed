"""Whether a letter that fits is thereby identified.

A letter that was stored with its address hidden fits every envelope of its mailing. So where the fit may rest on an
envelope alone, the letter must show something that the envelope's other letters contradict.
"""

from collections.abc import Iterator
from itertools import islice

import cv2

from mailprint.record.arrays import COARSE, Box, Pixels
from mailprint.retrieval.fingerprint.comparison import LIKE_AN_ADDRESS, Comparison
from mailprint.retrieval.fingerprint.query import Query
from mailprint.retrieval.fingerprint.region_check import RegionCheck
from mailprint.vision.segment import CELL

_CLEAR_ADDRESS = 128  # likeness
_OUTSHINING = 2.5  # a block this much likelier than any that was found is the address, and the stored letter lacks it
_EXPLAINED = 0.4  # of a block's ink; a note may have joined it
_RIVALS = 4


def is_proven(comparison: Comparison, query: Query, rivals: Iterator[Comparison]) -> bool:
    """`rivals` are other suspects, which do not fit."""
    found = comparison.found_cells()
    inked_and_found = query.face.inked & found
    likeness = {True: comparison.address_likeness * comparison.checks[0].found ** 2, False: 0.0}
    for block, appraisal in query.tall_blocks:
        explained = cv2.countNonZero(block.cut(inked_and_found)) >= _EXPLAINED * appraisal.cells
        likeness[explained] = max(likeness[explained], appraisal.address_likeness)
    familiar, strange = likeness[True], likeness[False]
    if strange >= max(_OUTSHINING * familiar, _CLEAR_ADDRESS):
        return False
    if familiar >= _CLEAR_ADDRESS and strange < LIKE_AN_ADDRESS * familiar and not comparison.partly_covered:
        return True
    return not any(_shares_all(rival, comparison, found) for rival in islice(rivals, _RIVALS))


def _shares_all(rival: Comparison, comparison: Comparison, found: Pixels) -> bool:
    """Whether the rival has most of the print that was `found`, and differs in none of it."""
    if any(_contradicts(check, found) for check in rival.checks):
        return False
    rival.finish()
    if any(_contradicts(check, found) for check in rival.checks):
        return False
    telling = comparison.found_cells(addresses_only=True)
    return cv2.countNonZero(telling & rival.found_cells()) >= 0.6 * cv2.countNonZero(telling)


def _contradicts(check: RegionCheck, found: Pixels) -> bool:
    if check.replaced:
        return _share_within(check.place, found) > 0.5
    places = check.overlay.to_query(check.points[check.excesses > 0]) * COARSE
    return any(_share_within((int(x), int(y), CELL, CELL), found) for x, y in places)


def _share_within(box: Box, cells: Pixels) -> float:
    x, y, width, height = (side // CELL for side in box)
    return float(cells[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)].sum() / (width * height))
