"""Makes the account of a weighed letter."""

from mailprint.record.arrays import Box, Pixels
from mailprint.retrieval.fingerprint.account import Account, PairedRegion, RegionState, Spot
from mailprint.retrieval.fingerprint.evidence import PlaceFacts, RegionEvidence, SpotFact
from mailprint.retrieval.fingerprint.floors import other_words
from mailprint.retrieval.fingerprint.suspects import Weighed

_MOSTLY = 0.5
_GLYPH = 32  # pixels


def account_of(weighed: Weighed) -> Account:
    evidence, weighing = weighed.evidence, weighed.weighing
    regions, spots = [], []
    for index, (region, differing) in enumerate(zip(evidence.regions, weighing.differing(evidence), strict=True)):
        similarity, weight = (
            region.facts.found_share * region.facts.similarity,
            weighing.regions[index] + weighing.spots[index].sum(),
        )
        figures = (round(float(figure), 3) for figure in (similarity, weight, region.facts.votes))
        state = _state(region, evidence.places[index], differing)
        regions.append(PairedRegion(region.stored, region.query, state, *figures))
        for place, change in zip(
            region.spot_places[differing].tolist(), region.spots[differing, SpotFact.CHANGED], strict=True
        ):
            spots.append(Spot(_box_around(*place[:2]), _box_around(*place[2:]), round(float(change), 1)))
    return Account(
        evidence.flipped,
        tuple(regions),
        tuple(spots),
        round(weighing.face + weighing.sibling, 3),
        round(weighing.log_odds, 2),
    )


def _state(region: RegionEvidence, place: PlaceFacts, differing: Pixels) -> RegionState:
    if differing.any() or other_words(region.facts, place):
        return "changed"
    return "fits" if region.facts.found_share >= _MOSTLY else "unseen"


def _box_around(x: float, y: float) -> Box:
    return round(x - _GLYPH / 2), round(y - _GLYPH / 2), _GLYPH, _GLYPH
