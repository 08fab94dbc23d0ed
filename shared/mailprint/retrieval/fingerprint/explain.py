"""Makes the account of a weighed letter."""

from mailprint.record.arrays import Box, Floats
from mailprint.retrieval.fingerprint.account import Account, PairedRegion, RegionState, Spot
from mailprint.retrieval.fingerprint.evidence import RegionEvidence, SpotFact
from mailprint.retrieval.fingerprint.measure.overlay import PATCH
from mailprint.retrieval.fingerprint.search import Weighed
from mailprint.retrieval.fingerprint.weigh import DIFFERS

_MOSTLY = 0.5


def account_of(weighed: Weighed) -> Account:
    evidence, weighing = weighed.evidence, weighed.weighing
    regions, spots = [], []
    for index, (region, weights) in enumerate(zip(evidence.regions, weighing.spots, strict=True)):
        similarity, weight = region.facts.found_share * region.facts.similarity, weighing.regions[index] + weights.sum()
        figures = (round(float(figure), 3) for figure in (similarity, weight, weighing.supports[index]))
        regions.append(PairedRegion(region.stored, region.query, _state(region, weights), *figures))
        differing = weights < DIFFERS
        for place, change in zip(
            region.spot_places[differing].tolist(), region.spots[differing, SpotFact.CHANGED], strict=True
        ):
            spots.append(Spot(_box_around(*place[:2]), _box_around(*place[2:]), round(float(change), 1)))
    return Account(evidence.flipped, tuple(regions), tuple(spots), round(weighing.face, 3), round(weighing.log_odds, 2))


def _state(region: RegionEvidence, spot_weights: Floats) -> RegionState:
    if (spot_weights < DIFFERS).any():
        return "changed"
    return "fits" if region.facts.found_share >= _MOSTLY else "unseen"


def _box_around(x: float, y: float) -> Box:
    return round(x - PATCH / 2), round(y - PATCH / 2), PATCH, PATCH
