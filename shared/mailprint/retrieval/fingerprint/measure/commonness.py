"""How much of a letter's mailing has the same print at some point, by the codes around that point."""

import numpy as np

from mailprint.record.arrays import COARSE, Floats, Pixels
from mailprint.record.ink import Region
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.evidence import COMMON
from mailprint.retrieval.fingerprint.index.codes import PATCH_HEIGHT, PATCH_WIDTH, places_of, region_codes
from mailprint.retrieval.fingerprint.index.votes import Rarity
from mailprint.retrieval.fingerprint.measure.growth import TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.placement import Placement

_WORTH_COUNTING = 1.5  # square millimetres of ink
_RUN = 1.5 * PATCH_WIDTH  # either way


def common_ink(lost: Floats, region: Region, placement: Placement, rarity: Rarity) -> float:
    """How much of the ink that is `lost` of each tile the rest of the mailing has too."""
    if rarity.crowd < 1 or lost.sum() < _WORTH_COUNTING:
        return 0
    size = placement.ink.size
    codes = region_codes(region, size)
    places = places_of(codes, size)
    if placement.flipped:
        places = np.array(size, np.float32) / COARSE - places
    middles = ((np.argwhere(lost)[:, ::-1] + 0.5) * (TILE_WIDTH, TILE_HEIGHT)).astype(np.float32)
    shares = commonness_at(middles, places / region.sort.step - placement.origin(region), rarity.commonness_of(codes))
    return float(lost[lost > 0] @ np.minimum(shares / COMMON, 1))


@kernel
def count_codes(places: Floats, is_rare: Pixels, is_own: Pixels) -> tuple[int, int, int]:
    """`rare_codes`, `common_codes` and `rare_run` of `RegionFacts`."""
    longest = 0
    for x, y in places[is_own]:
        run = 0
        for code in range(len(places)):
            if abs(places[code, 0] - x) <= _RUN and abs(places[code, 1] - y) <= PATCH_HEIGHT / 2:
                run += int(is_own[code]) - int(not is_rare[code])
        longest = max(longest, run)
    return int(is_own.sum()), int((~is_rare).sum()), longest


@kernel
def commonness_at(points: Floats, code_places: Floats, commonness: Floats) -> Floats:
    shares = np.empty(len(points), np.float32)
    for index, (x, y) in enumerate(points):
        total, weights = 0.0, 1e-9
        for code in range(len(commonness)):
            across = (code_places[code, 0] - x) / (PATCH_WIDTH / 2)
            down = (code_places[code, 1] - y) / (PATCH_HEIGHT / 2)
            weight = 1 / (1 + across * across + down * down) ** 2
            total, weights = total + weight * commonness[code], weights + weight
        shares[index] = total / weights
    return shares
