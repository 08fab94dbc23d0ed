"""Measures one stored letter against the query, a step at a time, so that the caller can stop when it knows enough."""

import numpy as np

from mailprint.record.arrays import COARSE, Floats
from mailprint.record.ink import Ink, Sort
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.evidence import Evidence, RegionEvidence
from mailprint.retrieval.fingerprint.index.votes import Suspect, Tally
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.measure.region import MeasuredRegion
from mailprint.retrieval.fingerprint.measure.whole import face_facts, place_facts

_GUIDE = 0.6  # the share of a region that has to be found for it to show where the others lie
_DISPUTED_WORTH = 20  # rare codes


class Comparison:
    def __init__(
        self, ink: Ink, suspect: Suspect, tally: Tally, query: Query, budget: Budget, disputed: Floats
    ) -> None:
        """`disputed` holds the places where other letters differed from the query, in coarse pixels."""
        self.placement, self._budget = Placement.by_votes(ink, query, suspect), budget
        self._rarity = tally.rarity(suspect, self.placement.is_whole)
        self.rare_codes = np.count_nonzero(self._rarity.is_own)
        places = np.concatenate([self._rarity.places, disputed])
        worths = np.concatenate(
            [1 / (1 + self._rarity.commonness * self._rarity.crowd), np.full(len(disputed), _DISPUTED_WORTH)]
        )
        # A wrong letter is likeliest to differ where the query's print is rare, or where others differed.
        middles = [self.placement.middle(region) for region in ink.regions]
        shown = np.add(middles, [self.placement.expected_shift(*middle) for middle in middles])
        suspicions = _worth_within(shown, np.array([region.box[2:] for region in ink.regions]) / COARSE, places, worths)
        suspicions[[region.sort is Sort.BROAD for region in ink.regions]] = -1
        self._waiting = [ink.regions[index] for index in suspicions.argsort(kind="stable")]
        self.regions: list[MeasuredRegion] = []

    @property
    def is_complete(self) -> bool:
        return not self._waiting and all(region.is_complete for region in self.regions[-1:])

    def advance(self) -> RegionEvidence:
        """Judges more spots of the last region, or goes on to the next. Returns that region's evidence so far."""
        if self.regions and not self.regions[-1].is_complete:
            self.regions[-1].judge_more()
        else:
            self.regions.append(
                measured := MeasuredRegion(self._waiting.pop(), self.placement, self._rarity, self._budget)
            )
            measured.judge_more()
            facts = measured.evidence.facts
            if facts.sure_ink > _GUIDE * facts.ink > 0 and not facts.is_two_toned:
                self.placement.learn(measured.region, *measured.on_face, measured.gain)
        return self.regions[-1].evidence

    def look_at(self, places: Floats) -> None:
        for region in self.regions:
            region.look_at(places)

    def evidence(self) -> Evidence:
        regions, placement = self.regions, self.placement
        each = tuple(region.evidence for region in regions)
        return Evidence(
            placement.flipped,
            each,
            place_facts(regions, placement, self.is_complete),
            face_facts(regions, placement, self._rarity, self.is_complete),
            self.is_complete,
        )


@kernel
def _worth_within(middles: Floats, sizes: Floats, places: Floats, worths: Floats) -> Floats:
    """For each box, that of the places in it. A large box costs more to measure, and so is worth less."""
    totals = np.zeros(len(middles), np.float32)
    for box, (width, height) in enumerate(sizes):
        for index, (x, y) in enumerate(places):
            if abs(x - middles[box, 0]) <= width / 2 and abs(y - middles[box, 1]) <= height / 2:
                totals[box] += worths[index] / np.sqrt(width * height + 5000)
    return totals
