"""What plainly different print weighs at least, whatever the model has learned to excuse on simulated mail."""

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.retrieval.fingerprint.evidence import (
    INK_OF_A_BLOCK,
    Evidence,
    FaceFacts,
    PlaceFacts,
    RegionEvidence,
    RegionFacts,
    SpotFact,
)

_PRINT = 0.3  # the chance of a picture or of handwriting, at most
_AN_ADDRESS = 150  # square millimetres of ink
_CHANGED_GLYPH, _PLAIN_CHANGE, _PLAIN_DISAGREEMENT = -1.0, 5, 0.35
_OTHER_GLYPH, _A_WORD = -0.03, 5  # the weight of each spot beyond so many
_NEARLY_EVEN_ODDS = -1
_VANISHED, _A_NAME = -0.01, 20  # the weight of each square millimetre of ink beyond so many
_OTHER_WORDS = -0.15  # and of each square millimetre of a line, beyond a speck
_A_SPECK, _A_BILEVEL_SPECK = 1, 4
_DEEP_CUT = 0.28, 0.4  # as a share of the face
_SHOWS_THROUGH = 0.55  # of the contrast of the letter's strongest ink, at most


def least_region_weights(evidence: Evidence) -> Floats:
    """Print neither vanishes from bare paper nor grows. What shows through the paper may vanish, and is fainter."""
    contrasts = np.array([region.facts.contrast for region in evidence.regions], np.float32)
    on_top = (4 * (contrasts / contrasts.max(initial=0.01) - _SHOWS_THROUGH)).clip(0, 1)
    pairs = [(region.facts, place) for region, place in zip(evidence.regions, evidence.places, strict=True)]
    vanished = np.maximum(on_top * [_vanished(*pair, evidence.face) for pair in pairs] - _A_NAME, 0)
    return np.asarray(_VANISHED * vanished + [_OTHER_WORDS * other_words(*pair) for pair in pairs], np.float32)


def other_words(facts: RegionFacts, place: PlaceFacts) -> float:
    """The area by which a block of print has grown or shrunk along its lines, beyond a speck."""
    area = place.added_in_line + place.taken_in_line * _lost_rare_print(facts)
    return max(area - (_A_BILEVEL_SPECK if facts.is_bilevel else _A_SPECK), 0)


def _lost_rare_print(facts: RegionFacts) -> bool:
    return facts.lost_common_share <= 0.5


def _vanished(facts: RegionFacts, place: PlaceFacts, face: FaceFacts) -> float:
    """The rare print that no label, cover or tear explains."""
    if not _is_print(facts) or facts.is_broad:
        return 0
    # A side that is gone explains what lay there, unless it would reach to the middle of the face.
    is_deep = min(max((place.cut_depth - _DEEP_CUT[0]) / (_DEEP_CUT[1] - _DEEP_CUT[0]), 0), 1)
    # Nor does it explain print that the query has in another place.
    elsewhere = INK_OF_A_BLOCK * face.new_block
    unexplained = max(min(place.lost_amid, place.lost_on_no_bare_side), is_deep * facts.lost_from_paper, elsewhere)
    return max(1 - facts.lost_common_share, 0) * min(unexplained, facts.lost_from_paper, place.lost_on_own_ground)


def _is_print(facts: RegionFacts) -> bool:
    return not facts.is_two_toned and facts.picture <= _PRINT


def least_spot_weights(region: RegionEvidence) -> Floats:
    """In a large region they are less, since among thousands of glyphs some will look changed."""
    facts, is_print = region.facts, region.spots[:, SpotFact.PICTURE] < _PRINT
    if not _is_print(facts):
        return np.zeros(len(is_print), np.float32)
    weights = np.minimum(_of_a_changed_glyph(region.spots), _of_another_line(region))
    return np.asarray(weights * is_print * min(_AN_ADDRESS / (facts.ink + 1), 1) ** 2, np.float32)


def _of_a_changed_glyph(spots: Floats) -> Floats:
    """Unless something nearby could have hidden a part of it."""
    is_plain = (spots[:, SpotFact.CHANGED] > _PLAIN_CHANGE) & (spots[:, SpotFact.DISAGREEMENT] > _PLAIN_DISAGREEMENT)
    is_in_the_clear = spots[:, [SpotFact.COVERED_NEARBY, SpotFact.SLID_NEARBY, SpotFact.CUT_NEARBY]].max(axis=1) <= 0
    return np.float32(_CHANGED_GLYPH) * (is_plain & is_in_the_clear)


def _of_another_line(region: RegionEvidence) -> Floats:
    """A glyph at a time, another name looks just like the print on a label. But a label has an edge."""
    spots, facts = region.spots, region.facts
    if len(spots) <= _A_WORD or not _lost_rare_print(facts) or facts.handwriting > _PRINT:
        return np.zeros(len(spots), np.float32)
    is_other = (spots[:, SpotFact.CHANGED] > _NEARLY_EVEN_ODDS) & (spots[:, SpotFact.INK] >= 1)
    is_other &= (spots[:, SpotFact.SIMILARITY] == 0) & (spots[:, SpotFact.EDGE_NEARBY] == 0)
    return np.float32(_OTHER_GLYPH) * (is_other & (is_other.cumsum() > _A_WORD))
