"""What the letters that were ruled out teach the search: where look-alikes differ from the query."""

from typing import NamedTuple

import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats
from mailprint.record.ink import Sort
from mailprint.retrieval.fingerprint.evidence import Evidence, SpotFact
from mailprint.retrieval.fingerprint.index.votes import Glyphs

_LOOK_ALIKE = 0.5  # the share of a region that is found
_UNLIKENESS_OF_A_SPOT, _NEARLY_THE_SAME = 0.02, 0.8
_CROWD = 4  # holders; fewer are reached by their votes
_GLYPH = np.array([4, 2]) * MM / COARSE
_NEARBY = 12 * MM / COARSE
_MOST_DISPUTED = 12


class Lead(NamedTuple):
    """Where a region that is nearly the query's differs from it."""

    places: Floats
    """Coarse, and the worst first."""
    sort: Sort
    likeness: float
    holders: float
    """Of the print that fits."""

    @property
    def glyphs(self) -> Glyphs:
        return Glyphs(self.places[:2], self.sort)


class Leads:
    def __init__(self) -> None:
        self._by_letter: dict[str, Lead] = {}
        self._followed: Floats = np.empty((0, 2), np.float32)

    def note(self, piece_id: str, evidence: Evidence) -> None:
        for region in evidence.regions:
            facts, worst_first = region.facts, np.argsort(-region.spots[:, SpotFact.CHANGED])
            differing = worst_first[region.looks_changed[worst_first]]
            if len(differing) and facts.found_share >= _LOOK_ALIKE and not facts.is_two_toned:
                self._by_letter[piece_id] = Lead(
                    region.spot_places[differing, 2:] / COARSE,
                    Sort.LIGHT if facts.is_light else Sort.DARK,
                    facts.found_share * facts.similarity - _UNLIKENESS_OF_A_SPOT * len(differing),
                    region.holders,
                )
                return

    def disputed(self, piece_id: str) -> Floats:
        """The places where look-alikes other than this letter differ most from the query."""
        places = [lead.places[:2] for other, lead in self._by_letter.items() if other != piece_id]
        return np.concatenate([np.empty((0, 2), np.float32), *places])[:_MOST_DISPUTED]

    def differing_like(self, best: Evidence) -> list[str]:
        """The look-alikes that differ only about where the best letter seems to: the camera may be to blame."""
        flaws = np.concatenate([region.spot_places[region.looks_changed, 2:] for region in best.regions]) / COARSE
        return [
            piece_id
            for piece_id, lead in self._by_letter.items()
            if (np.abs(lead.places[:, None] - flaws) <= _NEARBY).all(axis=2).any(axis=1).all()
        ]

    def _nearest(self) -> Lead | None:
        """Of the look-alikes that share the rest of their print with a crowd, so that votes cannot tell them apart."""
        crowded = (lead for lead in self._by_letter.values() if lead.holders >= _CROWD)
        return max(crowded, key=lambda lead: lead.likeness, default=None)

    def nearly_the_same(self) -> Lead | None:
        lead = self._nearest()
        return lead if lead and lead.likeness > _NEARLY_THE_SAME else None

    def fresh(self) -> Lead | None:
        """The nearest, with those of its places that have not been followed."""
        if not (lead := self._nearest()):
            return None
        known, across = self._followed, lead.places[:, 0]
        # Among marks, or in a line that moved, the glyph is the largest difference, or the first or last of them.
        for place in lead.places[[0, int(across.argmin()), int(across.argmax())]]:
            if not (np.abs(known - place) <= _GLYPH).all(axis=1).any():
                known = np.concatenate([known, place[None]])
        return lead._replace(places=known[len(self._followed) :]) if len(known) > len(self._followed) else None

    def follow(self, lead: Lead) -> None:
        self._followed = np.concatenate([self._followed, lead.places])
