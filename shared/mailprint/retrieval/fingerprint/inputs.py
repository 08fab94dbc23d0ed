"""What each network of the scales is shown of the evidence, and which way it must respond to each input.

A network that is free to respond in any way learns the simulator's accidents, and then excuses on other mail what it
should not. So few inputs are free. Amounts span orders of magnitude, and count by their logarithm.
"""

from collections.abc import Mapping
from math import log1p
from typing import Annotated, Literal, NamedTuple, get_type_hints

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.retrieval.fingerprint.evidence import (
    PLAINLY_THE_SAME,
    Evidence,
    FaceFacts,
    PlaceFacts,
    RegionEvidence,
    RegionFacts,
    SpotFact,
)

Head = Literal["spot", "region", "face", "sibling", "support"]
RISING, FALLING, FREE = 1, -1, 0
Rising = Annotated[float, RISING]
Falling = Annotated[float, FALLING]
Free = Annotated[float, FREE]

_STAMP_INK, _STAMP_HEIGHT = 30, 45  # at least, and at most
_NO_TURN, _NO_DRIFT = 0.6, 0.7  # what a camera adds by itself
_SOME_VOTES = 20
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
    lost_in_view: Rising
    lost_on_own_ground: Rising
    lost_on_no_cover: Rising
    lost_amid: Rising
    lost_in_found_tiles: Rising
    replaced: Rising
    printed_elsewhere: Rising
    like_the_new_block: Rising
    gained: Rising
    # The shares of that.
    common_share: Falling
    amid_share: Rising
    under_ink_share: Rising
    out_of_view_share: Falling
    own_ground_share: Rising
    under_cover_share: Falling
    under_label_share: Falling
    gone_share: Rising
    """Of the ink in the tiles that were not found. Under a postmark it is still there."""
    # Where it was lost.
    cut_depth: Rising
    others_cut: Falling
    """What other regions lost at a side of the face. A tear or a cover takes all that lies there."""
    ground_step: Falling
    lost_off_centre_x: Falling
    lost_off_centre_y: Falling
    lost_height: Free
    # How the rest fits.
    found_share: Falling
    similarity: Falling
    typical_change: Rising
    unjudged: Rising
    turn: Rising
    drift: Rising
    moved_alone: Rising
    rift: Rising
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
    all_sure_ink: Rising
    moved_share: Falling
    smaller: Falling


class FaceDoubt(NamedTuple):
    """Is there another letter, or more of one, in the image?"""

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


class Support(NamedTuple):
    """Is this print the letter's own?"""

    sure_ink: Rising
    found_share: Rising
    similarity: Rising
    rare_codes: Rising
    own_share: Rising
    own_run: Rising
    votes: Rising
    disputes: Rising
    handwriting: Rising
    picture: Falling
    off_centre_x: Falling
    off_centre_y: Falling
    height: Free


def _directions(*tables: type) -> dict[str, int]:
    hints = (get_type_hints(table, include_extras=True) for table in tables)
    return {name: hint.__metadata__[0] for each in hints for name, hint in each.items()}


_SPOT_FACTS = {
    SpotFact.CHANGED: RISING,
    SpotFact.DISPUTED: RISING,
    SpotFact.COVERED_NEARBY: FALLING,
    SpotFact.SLID_NEARBY: FALLING,
    SpotFact.EDGE_NEARBY: FALLING,
    SpotFact.CUT_NEARBY: FALLING,
    SpotFact.PICTURE: FALLING,
    SpotFact.HANDWRITING: FALLING,
    SpotFact.COMMONNESS: FALLING,
    SpotFact.SIMILARITY: FREE,
    SpotFact.DISAGREEMENT: RISING,
}
_SPOT_COLUMNS = np.array(list(_SPOT_FACTS))
DIRECTIONS: Mapping[Head, Mapping[str, int]] = {
    "spot": {fact.name: way for fact, way in _SPOT_FACTS.items()} | _directions(SpotSetting, Picture),
    "region": _directions(RegionDoubt, Picture, Known) | {"support": FALLING},
    "face": _directions(FaceDoubt, Known) | {"support": FALLING},
    "sibling": _directions(SiblingDoubt, Known) | {"support": FALLING},
    "support": _directions(Support, Picture),
}
"""The inputs of each network, in order."""


class Inputs(NamedTuple):
    """The last column of all but `supports` is left for the support."""

    regions: Floats
    supports: Floats
    face: Floats
    sibling: Floats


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
    inputs[:, len(_SPOT_COLUMNS) :] = *setting, *_picture(facts)
    return inputs


def inputs_of(evidence: Evidence) -> Inputs:
    face, regions = evidence.face, [each.facts for each in evidence.regions]
    known = Known(
        own_codes=log1p(sum(each.rare_codes * _printed(each) for each in regions)),
        own_share=max(map(_own_share, regions)),
        own_run=log1p(max(each.rare_run * _printed(each) for each in regions)),
        own_votes=log1p(sum(each.votes * _printed(each) for each in regions) / _SOME_VOTES),
        lead=face.lead,
        disputes=log1p(sum(each.disputes * _printed(each) for each in regions)),
        all_handwriting=log1p(sum(each.sure_ink * _handwritten(each) for each in regions)),
        crowd=log1p(face.crowd),
        rivals=log1p(face.rivals),
    )
    placed = list(zip(regions, evidence.places, strict=True))
    prints = [(each.sure_ink * _printed(each), place.drift > 2 * _NO_DRIFT) for each, place in placed]
    moved_share = sum(ink for ink, moved in prints if moved) / (sum(ink for ink, _ in prints) + 1)
    all_cut = sum(_cut(each, place) for each, place in placed)
    doubts = [
        (*_region_doubt(each, place, face, moved_share, all_cut), *_picture(each), *known, 0) for each, place in placed
    ]
    undisputed_rivals = known.rivals * max(1 - 4 * known.own_share, 0) / (1 + 2 * known.disputes)
    return Inputs(
        np.array(doubts, np.float32),
        np.array([_support(each) + _picture(each) for each in regions], np.float32),
        np.array([(*_face_doubt(face, regions[0].is_bilevel), *known, 0)], np.float32),
        np.array([(*SiblingDoubt(face.common_share, undisputed_rivals), *known, 0)], np.float32),
    )


def _picture(region: RegionFacts) -> Picture:
    return Picture(region.is_broad, region.is_two_toned, region.in_picture)


def _printed(region: RegionFacts) -> float:
    """How surely it is print. Only that can be a letter's own: a stamp is rare, but the next letter may have it too."""
    return 0 if region.is_two_toned or region.is_broad else max(1 - region.picture, 0)


def _handwritten(region: RegionFacts) -> float:
    """Print always looks a little like handwriting, and over a whole magazine that would add up."""
    return max(2 * region.handwriting - 1, 0)


def _own_share(region: RegionFacts) -> float:
    return _printed(region) * region.rare_codes / (region.rare_codes + region.common_codes + 4)


def _lost(region: RegionFacts) -> float:
    return region.lost_from_paper + region.lost_under_ink + region.out_of_view


def _cut(region: RegionFacts, place: PlaceFacts) -> float:
    """The ink that is lost at a side of the face, with no other print in its place."""
    return max(_lost(region) - region.lost_under_ink - place.lost_amid, 0)


def _region_doubt(
    region: RegionFacts, place: PlaceFacts, face: FaceFacts, moved_share: float, all_cut: float
) -> RegionDoubt:
    lost, heights = _lost(region), (region.height, face.new_block_height)
    per_lost = 1 / (lost + 1)
    # Each letter has a stamp of its own, however common its design. It is glued on, whereas print may slide.
    is_small = region.height < _STAMP_HEIGHT and not region.is_broad
    stamp = is_small * min(2 * region.picture, 1) * min(region.ink / _STAMP_INK, 1)
    glued = stamp * min(region.sure_ink / _STAMP_INK, 1) * region.found_share**2 * max(1 - 3 * moved_share, 0)
    rare = max(1 - region.lost_common * per_lost * (1 - stamp), 0)
    in_view = rare * max(region.lost_from_paper + region.lost_under_ink - place.lost_under_cover, 0)
    elsewhere = log1p(min(in_view, face.new_block / 4))
    return RegionDoubt(
        lost=log1p(lost),
        lost_rare=log1p(lost * rare),
        lost_very_rare=log1p(lost * max(2 * rare - 1, 0)),
        lost_in_view=log1p(in_view),
        lost_on_own_ground=log1p(place.lost_on_own_ground * rare),
        lost_on_no_cover=log1p(max(in_view - rare * place.lost_under_label, 0)),
        lost_amid=log1p(place.lost_amid),
        lost_in_found_tiles=log1p(region.lost_in_found_tiles),
        replaced=log1p(min(region.lost_under_ink * rare, region.gained)),
        printed_elsewhere=elsewhere,
        like_the_new_block=elsewhere * min(heights) / max(heights) * _printed(region),
        gained=log1p(region.gained),
        common_share=1 - rare,
        amid_share=place.lost_amid * per_lost,
        under_ink_share=region.lost_under_ink * per_lost,
        out_of_view_share=region.out_of_view * per_lost,
        own_ground_share=place.lost_on_own_ground * per_lost,
        under_cover_share=place.lost_under_cover * per_lost,
        under_label_share=place.lost_under_label * per_lost,
        gone_share=lost / (region.ink * (1 - region.found_share) + 3),
        cut_depth=place.cut_depth,
        others_cut=log1p(max(all_cut - _cut(region, place), 0)) * _cut(region, place) * per_lost,
        ground_step=log1p(region.ground_step),
        lost_off_centre_x=place.lost_off_centre_x,
        lost_off_centre_y=place.lost_off_centre_y,
        lost_height=log1p(place.lost_height),
        found_share=region.found_share,
        similarity=region.similarity if region.found_share else _NO_SIMILARITY,
        typical_change=region.typical_change,
        unjudged=region.unjudged,
        turn=log1p(region.turn),
        drift=log1p(place.drift),
        moved_alone=log1p(place.moved_alone),
        rift=log1p(region.rift),
        stretch=log1p(region.stretch),
        stamp_turn=glued * log1p(4 * max(region.turn - _NO_TURN, 0)),
        stamp_drift=glued * log1p(4 * max(place.drift_on_paper - _NO_DRIFT, 0)),
        contrast=region.contrast,
        is_bilevel=region.is_bilevel,
        is_light=region.is_light,
        ink=log1p(region.ink),
        handwriting=region.handwriting,
        picture=region.picture,
        all_sure_ink=log1p(face.sure_ink),
        moved_share=moved_share,
        smaller=log1p(max(face.shorter, face.lower)),
    )


def _face_doubt(face: FaceFacts, is_bilevel: float) -> FaceDoubt:
    return FaceDoubt(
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


def _support(region: RegionFacts) -> Support:
    return Support(
        sure_ink=log1p(region.sure_ink),
        found_share=region.found_share,
        similarity=region.similarity,
        rare_codes=log1p(region.rare_codes),
        own_share=_own_share(region),
        own_run=log1p(region.rare_run),
        votes=log1p(region.votes / _SOME_VOTES),
        disputes=log1p(region.disputes),
        handwriting=region.handwriting,
        picture=region.picture,
        off_centre_x=region.off_centre_x,
        off_centre_y=region.off_centre_y,
        height=log1p(region.height),
    )
