"""Whether a letter that fits is thereby identified.

A letter that was stored with its address hidden fits every envelope of its mailing. So where the fit may rest on an
envelope alone, the letter must show something that the envelope's other letters contradict.
"""

from collections.abc import Iterator
from itertools import islice

from mailprint.record.arrays import MM, Box
from mailprint.retrieval.fingerprint.comparison import LIKE_AN_ADDRESS, Comparison
from mailprint.vision.address import appraise
from mailprint.vision.face import Face

_CLEAR_ADDRESS = 128  # likeness
_OUTSHINING = 2.5  # a block this much likelier than any stored region is the address, and the stored letter lacks it
_RIVALS = 3
_SEVERAL_LINES = 8 * MM


def is_proven(comparison: Comparison, face: Face, rivals: Iterator[Comparison]) -> bool:
    places = [check.place for check in comparison.checks if check.state == "fits"]
    stored = [*places, *comparison.expected_places()]
    tall = [block for block in face.blocks if block.box[3] >= _SEVERAL_LINES]
    strange = [block for block in tall if not any(_overlap(block.box, place) > 0.3 for place in stored)]
    likeness = max((appraisal.address_likeness for appraisal in appraise(face, strange)), default=0) if strange else 0
    if likeness >= max(_OUTSHINING * comparison.address_likeness, _CLEAR_ADDRESS):
        return False
    if comparison.address_likeness >= _CLEAR_ADDRESS and likeness < LIKE_AN_ADDRESS * comparison.address_likeness:
        return True
    return not any(_shares_all(rival, places) for rival in islice(rivals, _RIVALS))


def _shares_all(rival: Comparison, places: list[Box]) -> bool:
    """Whether the rival has the first of these places' print too, and is ruled out only away from them all."""
    if _contradicts(rival, places):
        return False
    rival.finish()
    shared = (
        check.state == "fits" and check.found > 0.7 and _overlap(check.place, places[0]) > 0.5 for check in rival.checks
    )
    return any(shared) and not _contradicts(rival, places)


def _contradicts(rival: Comparison, places: list[Box]) -> bool:
    against = [check.place for check in rival.checks if check.state == "changed" or check.replaced]
    return any(_overlap(other, place) > 0.5 or _overlap(place, other) > 0.5 for other in against for place in places)


def _overlap(box: Box, other: Box) -> float:
    """The share of `box` that lies in `other`."""
    width = min(box[0] + box[2], other[0] + other[2]) - max(box[0], other[0])
    height = min(box[1] + box[3], other[1] + other[3]) - max(box[1], other[1])
    return max(width, 0) * max(height, 0) / (box[2] * box[3])
