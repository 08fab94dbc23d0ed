"""What each network of the scales is shown of the evidence, and which way it must respond to each input.

A network that is free to respond in any way learns the simulator's accidents, and then excuses on other mail what it
should not. So few inputs are free. Amounts span orders of magnitude, and count by their logarithm.
"""

from collections.abc import Mapping, Sequence
from math import log1p
from typing import Annotated, Literal, NamedTuple, get_type_hints

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.retrieval.fingerprint.evidence import (
    COMMON,
    INK_OF_A_BLOCK,
    PLAINLY_THE_SAME,
    Evidence,
    FaceFacts,
    PlaceFacts,
    RegionEvidence,
    RegionFacts,
    SpotFact,
)

Head = Literal["spot", "region", "face", "sibling"]
RISING, FALLING, FREE = 1, -1, 0
Rising = Annotated[float, RISING]
Falling = Annotated[float, FALLING]
Free = Annotated[float, FREE]

_STAMP_INK, _STAMP_HEIGHT = 30, 45  # at least, and at most
_NO_TURN, _NO_DRIFT = 0.6, 0.7  # what a camera adds by itself
_SOME_VOTES, _A_CROWD = 20, 6
_A_WORD, _A_BLOCK, _A_COVER = 10, 100, 400  # square millimetres of ink
_NO_SIMILARITY = 0.6  # stands in where nothing was found


class Picture(NamedTuple):
    """The ways in which a region is not print. Two passes of a picture never agree as well as those of print."""

    is_broad: Falling
    is_two_toned: Falling
    in_picture: Falling


class Known(NamedTuple):
    """What speaks for the letter as a whole."""

    own_codes: Falling
    own_share: Falling
    """Of the codes on the region that is most the letter's own."""
    own_run: Falling
    own_votes: Falling
    lead: Falling
    disputes: Falling
    """The spots where look-alikes differ from the query, and this letter was judged."""
    all_handwriting: Falling
    central_print: Falling
    """The most that was found of one block. What is alike in all of a mailing tends to lie along the sides."""
    rare_lost_share: Rising
    """Of all its rare print."""
    lone_cover: Rising
    """The ink of its pictures, if it has no crowd. Its own print may then be a small part of all, or lost in them."""
    crowd: Free
    rivals: Rising


class SpotSetting(NamedTuple):
    """Is other print here? These are of the spot's region, and follow its own facts."""

    picture: Falling
    contrast: Rising
    is_bilevel: Falling
    is_light: Falling
    common_share: Falling
    # Where much disagrees, some spot is bound to look changed. Such a region is doubted as a whole instead.
    spots: Falling
    unjudged: Falling
    gained_share: Falling
    found_share: Rising
    similarity: Rising


class RegionDoubt(NamedTuple):
    """Could this region be another letter's, though no spot shows it?"""

    # How much was lost.
    lost: Rising
    lost_rare: Rising
    lost_very_rare: Rising
    lost_own: Rising
    """Print that its crowd is known not to have."""
    lost_print: Rising
    """Rare ink that looks like print, even if it was stored as a part of a picture's grain."""
    lost_in_view: Rising
    lost_on_own_ground: Rising
    lost_on_no_cover: Rising
    lost_amid: Rising
    lost_on_no_bare_side: Rising
    lost_in_found_tiles: Rising
    replaced: Rising
    printed_elsewhere: Rising
    like_the_new_block: Rising
    gained: Rising
    # The shares of that.
    common_share: Falling
    amid_share: Rising
    no_bare_side_share: Rising
    under_ink_share: Rising
    out_of_view_share: Falling
    own_ground_share: Rising
    under_cover_share: Falling
    under_label_share: Falling
    gone_share: Rising
    """Of the ink in the tiles that were not found. Under a postmark it is still there."""
    added_share: Falling
    """Of what was gained, beyond what was lost. A mark only adds, but other print takes away as much as it adds."""
    # Where it was lost.
    ink_beyond: Rising
    cut_depth: Rising
    others_cut: Falling
    """What other regions lost at a side of the face. A tear or a cover takes all that lies there."""
    cut_by_a_label: Falling
    """On average over its spots that have a weight."""
    ground_step: Falling
    lost_off_centre_x: Falling
    lost_off_centre_y: Falling
    lost_height: Free
    # How the rest fits.
    found_share: Falling
    found_in_place: Falling
    similarity: Falling
    typical_change: Rising
    unjudged: Rising
    drift: Rising
    moved_alone: Rising
    stretch: Rising
    stamp_turn: Rising
    stamp_drift: Rising
    # What it is.
    contrast: Rising
    is_bilevel: Falling
    is_light: Falling
    ink: Free
    handwriting: Free
    picture: Free
    # The whole letter.
    lone_stamp: Rising
    """The fewer other regions there are, the likelier it is that only the stamp tells the letter from the next."""
    regions: Free
    all_sure_ink: Rising
    moved_share: Falling
    smaller: Falling


class FaceDoubt(NamedTuple):
    """Is there another letter, or more of one, in the image?"""

    new_print: Rising
    new_block: Rising
    new_block_height: Rising
    new_block_off_centre_x: Falling
    new_block_off_centre_y: Falling
    larger: Rising
    common_share: Rising
    found_share: Falling
    sure_ink: Falling
    is_bilevel: Falling


class SiblingDoubt(NamedTuple):
    """Would a letter of its mailing that was never stored fit as well?"""

    common_share: Rising
    undisputed_rivals: Rising


def _directions(*tables: type) -> dict[str, int]:
    hints = (get_type_hints(table, include_extras=True) for table in tables)
    return {name: hint.__metadata__[0] for each in hints for name, hint in each.items()}


_SPOT_FACTS = {
    SpotFact.CHANGED: RISING,
    SpotFact.DISPUTED: RISING,
    SpotFact.COVERED_NEARBY: FALLING,
    SpotFact.SLID_NEARBY: FALLING,
    SpotFact.MOVED_NEARBY: FALLING,
    SpotFact.EDGE_NEARBY: FALLING,
    SpotFact.CUT_NEARBY: FALLING,
    SpotFact.PICTURE: FALLING,
    SpotFact.HANDWRITING: FALLING,
    SpotFact.COMMONNESS: FALLING,
    SpotFact.SIMILARITY: FREE,
    SpotFact.INK: FREE,
    SpotFact.DISAGREEMENT: RISING,
}
_SPOT_COLUMNS, _DISPUTED = np.array(list(_SPOT_FACTS)), list(_SPOT_FACTS).index(SpotFact.DISPUTED)
DIRECTIONS: Mapping[Head, Mapping[str, int]] = {
    "spot": {fact.name: way for fact, way in _SPOT_FACTS.items()} | _directions(SpotSetting, Picture),
    "region": _directions(RegionDoubt, Picture, Known),
    "face": _directions(FaceDoubt, Known),
    "sibling": _directions(SiblingDoubt, Known),
}
"""The inputs of each network, in order."""


class Inputs(NamedTuple):
    regions: Floats
    face: Floats
    sibling: Floats


class _Beside(NamedTuple):
    """Of all regions together."""

    moved_share: float
    usual_turn: float
    """Of its print, which turns a little where the letter is crumpled."""
    cut: float
    regions: int


def has_weight(region: RegionEvidence) -> Pixels:
    return region.spots[:, SpotFact.CHANGED] > PLAINLY_THE_SAME


def spot_inputs(region: RegionEvidence) -> Floats:
    """Of the spots that have a weight."""
    facts, spots = region.facts, region.spots[has_weight(region)]
    setting = SpotSetting(
        picture=facts.picture,
        contrast=facts.contrast,
        is_bilevel=facts.is_bilevel,
        is_light=facts.is_light,
        common_share=facts.common_codes / (facts.common_codes + 4 * facts.rare_codes + 4),
        spots=log1p(np.count_nonzero(region.spots[:, SpotFact.DISPUTED] == 0)),
        unjudged=facts.unjudged,
        gained_share=facts.gained / (facts.gained + facts.ink + 1),
        found_share=facts.found_share,
        similarity=facts.similarity if facts.found_share else _NO_SIMILARITY,
    )
    inputs = np.empty((len(spots), len(DIRECTIONS["spot"])), np.float32)
    inputs[:, : len(_SPOT_COLUMNS)] = spots[:, _SPOT_COLUMNS]
    # Each letter's label lies a little differently, so look-alikes differ in the common print all along its edge.
    inputs[:, _DISPUTED] *= 1 - _at_a_label(spots) * np.minimum(spots[:, SpotFact.COMMONNESS] / COMMON, 1)
    inputs[:, len(_SPOT_COLUMNS) :] = *setting, *_picture(facts)
    return inputs


def _at_a_label(spots: Floats) -> Floats:
    return np.asarray(spots[:, [SpotFact.SLID_NEARBY, SpotFact.MOVED_NEARBY, SpotFact.CUT_NEARBY]].max(axis=1))


def inputs_of(evidence: Evidence) -> Inputs:
    face, regions = evidence.face, [each.facts for each in evidence.regions]
    rare_lost = sum(max(each.lost - each.lost_common, 0) * _printed(each) for each in regions)
    rare_found = sum(each.sure_ink * _own_share(each) for each in regions)
    pictures = sum(each.ink * (1 - _printed(each)) for each in regions)
    known = Known(
        own_codes=log1p(sum(each.rare_codes * _printed(each) for each in regions)),
        own_share=max(map(_own_share, regions)),
        own_run=log1p(max(each.rare_run * _printed(each) for each in regions)),
        own_votes=log1p(sum(each.votes * _printed(each) for each in regions) / _SOME_VOTES),
        lead=face.lead,
        disputes=log1p(sum(each.disputes * _printed(each) for each in regions)),
        all_handwriting=log1p(sum(each.sure_ink * _handwritten(each) for each in regions)),
        central_print=log1p(max(map(_central_print, regions))),
        rare_lost_share=rare_lost / (rare_lost + rare_found + _A_WORD),
        lone_cover=log1p(pictures / _A_COVER) * max(1 - face.crowd / _A_CROWD, 0),
        crowd=log1p(face.crowd),
        rivals=log1p(face.rivals),
    )
    beside = _beside(regions, evidence.places)
    doubts = [
        (*_region_doubt(each, place, face, beside), *_picture(each.facts), *known)
        for each, place in zip(evidence.regions, evidence.places, strict=True)
    ]
    undisputed_rivals = known.rivals * max(1 - 4 * known.own_share, 0) / (1 + 2 * known.disputes)
    return Inputs(
        np.array(doubts, np.float32),
        np.array([(*_face_doubt(face, regions[0].is_bilevel), *known)], np.float32),
        np.array([(*SiblingDoubt(face.common_share, undisputed_rivals), *known)], np.float32),
    )


def _beside(regions: Sequence[RegionFacts], places: Sequence[PlaceFacts]) -> _Beside:
    prints = [each.sure_ink * _printed(each) for each in regions]
    shares = np.array(prints) / (sum(prints) + 1)
    return _Beside(
        moved_share=float(shares @ [place.drift > 2 * _NO_DRIFT for place in places]),
        usual_turn=float(shares @ [min(each.turn, _NO_TURN) for each in regions]),
        cut=sum(map(_cut, regions, places, strict=True)),
        regions=len(regions),
    )


def _picture(region: RegionFacts) -> Picture:
    return Picture(region.is_broad, region.is_two_toned, region.in_picture)


def _printed(region: RegionFacts) -> float:
    """How surely it is print. Only that can be a letter's own: a stamp is rare, but the next letter may have it too."""
    return 0 if region.is_two_toned or region.is_broad else max(1 - region.picture, 0)


def _handwritten(region: RegionFacts) -> float:
    """Print always looks a little like handwriting, and over a whole magazine that would add up."""
    return max(2 * region.handwriting - 1, 0)


def _central_print(region: RegionFacts) -> float:
    off_centre = max(region.off_centre_x, region.off_centre_y)
    return min(region.sure_ink, _A_BLOCK) * _printed(region) * region.found_share * min(max(4 - 10 * off_centre, 0), 1)


def _own_share(region: RegionFacts) -> float:
    return _printed(region) * region.rare_codes / (region.rare_codes + region.common_codes + 4)


def _cut(region: RegionFacts, place: PlaceFacts) -> float:
    """The ink that is lost at a side of the face, with no other print in its place."""
    return max(region.lost - region.lost_under_ink - place.lost_amid, 0)


def _region_doubt(evidence: RegionEvidence, place: PlaceFacts, face: FaceFacts, beside: _Beside) -> RegionDoubt:
    region, cuts = evidence.facts, evidence.spots[has_weight(evidence), SpotFact.CUT_NEARBY].tolist()
    cut_by_a_label = sum(cuts) / (len(cuts) + 1)
    lost, heights = region.lost, (region.height, face.new_block_height)
    per_lost = 1 / (lost + 1)
    # Each letter has a stamp of its own, however common its design. It is glued on, whereas print may slide.
    is_small = region.height < _STAMP_HEIGHT and not region.is_broad
    stamp = is_small * min(max(4 * region.picture - 1.6, region.is_two_toned / 2), 1) * min(region.ink / _STAMP_INK, 1)
    glued = stamp * min(region.sure_ink / _STAMP_INK, 1) * region.found_share**2 * max(1 - 3 * beside.moved_share, 0)
    is_placed = min(region.sure_ink / _A_WORD, 1)  # a tile or two may fit anywhere
    rare = max(1 - region.lost_common_share * (1 - stamp), 0)
    in_view = rare * max(region.lost_from_paper + region.lost_under_ink - place.lost_under_cover, 0)
    elsewhere = log1p(min(in_view, INK_OF_A_BLOCK * face.new_block))
    return RegionDoubt(
        lost=log1p(lost),
        lost_rare=log1p(lost * rare),
        lost_very_rare=log1p(lost * max(2 * rare - 1, 0)),
        lost_own=log1p(lost * rare * _printed(region)) * min(face.crowd / _A_CROWD, 1),
        lost_print=log1p(in_view * max(1 - 2 * region.picture, 0)),
        lost_in_view=log1p(in_view),
        lost_on_own_ground=log1p(place.lost_on_own_ground * rare),
        lost_on_no_cover=log1p(max(in_view - rare * place.lost_under_label, 0)),
        lost_amid=log1p(place.lost_amid),
        lost_on_no_bare_side=log1p(place.lost_on_no_bare_side * rare),
        lost_in_found_tiles=log1p(region.lost_in_found_tiles),
        replaced=log1p(min(region.lost_under_ink * rare, region.gained)),
        printed_elsewhere=elsewhere,
        like_the_new_block=elsewhere * min(heights) / max(heights) * _printed(region),
        gained=log1p(region.gained),
        common_share=1 - rare,
        amid_share=place.lost_amid * per_lost,
        no_bare_side_share=place.lost_on_no_bare_side * per_lost,
        under_ink_share=region.lost_under_ink * per_lost,
        out_of_view_share=region.out_of_view * per_lost,
        own_ground_share=place.lost_on_own_ground * per_lost,
        under_cover_share=place.lost_under_cover * per_lost,
        under_label_share=place.lost_under_label * per_lost,
        gone_share=lost / (region.ink * (1 - region.found_share) + 3),
        added_share=max(region.gained - 2 * (lost + region.lost_in_found_tiles), 0) / (region.gained + _A_WORD),
        ink_beyond=place.ink_beyond,
        cut_depth=place.cut_depth,
        others_cut=log1p(max(beside.cut - _cut(region, place), 0)) * _cut(region, place) * per_lost,
        cut_by_a_label=cut_by_a_label,
        ground_step=log1p(region.ground_step),
        lost_off_centre_x=place.lost_off_centre_x,
        lost_off_centre_y=place.lost_off_centre_y,
        lost_height=log1p(place.lost_height),
        found_share=region.found_share,
        found_in_place=log1p(region.sure_ink) * max(1 - place.drift / _NO_DRIFT, 0),
        similarity=region.similarity if region.found_share else _NO_SIMILARITY,
        typical_change=region.typical_change,
        unjudged=region.unjudged,
        drift=is_placed * log1p(place.drift),
        moved_alone=is_placed * log1p(place.moved_alone),
        stretch=log1p(region.stretch),
        stamp_turn=glued * log1p(4 * max(region.turn - _NO_TURN - beside.usual_turn, 0)),
        stamp_drift=glued * log1p(4 * max(place.drift_on_paper - _NO_DRIFT, 0)),
        contrast=region.contrast,
        is_bilevel=region.is_bilevel,
        is_light=region.is_light,
        ink=log1p(region.ink),
        handwriting=region.handwriting,
        picture=region.picture,
        lone_stamp=stamp / max(beside.regions - 1, 1),
        regions=log1p(beside.regions),
        all_sure_ink=log1p(face.sure_ink),
        moved_share=beside.moved_share,
        smaller=log1p(max(face.shorter, face.lower)),
    )


def _face_doubt(face: FaceFacts, is_bilevel: float) -> FaceDoubt:
    return FaceDoubt(
        new_print=log1p(face.new_print),
        new_block=log1p(face.new_block),
        new_block_height=log1p(face.new_block_height),
        new_block_off_centre_x=face.new_block_off_centre_x,
        new_block_off_centre_y=face.new_block_off_centre_y,
        larger=log1p(max(face.longer, face.taller)),
        common_share=face.common_share,
        found_share=face.found_share,
        sure_ink=log1p(face.sure_ink),
        is_bilevel=is_bilevel,
    )
