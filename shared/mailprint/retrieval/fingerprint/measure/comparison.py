"""Measures one stored letter against the query, a step at a time, so that the caller can stop when it knows enough."""

import numpy as np

from mailprint.record.arrays import COARSE, Floats
from mailprint.record.ink import Ink, Region, Sort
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
        self._placement, self._budget = Placement.by_votes(ink, query, suspect), budget
        self._rarity = tally.rarity(suspect, self._placement.is_whole)
        self._places = np.concatenate([self._rarity.places, disputed])
        self._worths = np.concatenate(
            [1 / (1 + self._rarity.commonness * self._rarity.crowd), np.full(len(disputed), _DISPUTED_WORTH)]
        )
        self._waiting = sorted(ink.regions, key=self._suspicion)
        self.regions: list[MeasuredRegion] = []

    def _suspicion(self, region: Region) -> float:
        """A wrong letter is likeliest to differ where the query's print is rare, or where others differed."""
        corner, size = np.array(self._placement.turned(region.box), np.float32).reshape(2, 2) / COARSE
        middle = corner + size / 2
        inside = (np.abs(self._places - middle - self._placement.expected_shift(middle)) <= size / 2).all(axis=1)
        return float(self._worths[inside].sum() / np.sqrt(size.prod() + 5000)) if region.sort is not Sort.BROAD else -1

    @property
    def is_complete(self) -> bool:
        return not self._waiting and all(region.is_complete for region in self.regions[-1:])

    def advance(self) -> RegionEvidence:
        """Judges more spots of the last region, or goes on to the next. Returns that region's evidence so far."""
        if self.regions and not self.regions[-1].is_complete:
            self.regions[-1].judge_more()
        else:
            self.regions.append(
                measured := MeasuredRegion(self._waiting.pop(), self._placement, self._rarity, self._budget)
            )
            facts = measured.evidence.facts
            if facts.sure_ink > _GUIDE * facts.ink > 0 and not facts.is_two_toned:
                self._placement.learn(*measured.on_face, measured.gain)
        return self.regions[-1].evidence

    def look_at(self, places: Floats) -> None:
        for region in self.regions:
            region.look_at(places)

    def evidence(self) -> Evidence:
        regions, placement = self.regions, self._placement
        each = tuple(region.evidence for region in regions)
        return Evidence(
            placement.flipped,
            each,
            place_facts(regions, placement),
            face_facts(regions, placement, self._rarity),
            self.is_complete,
        )
