"""Fetches, glances at and measures letters for one view of the query, and keeps what came of it."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

from mailprint.record.ink import Ink
from mailprint.record.version import NewerFormat
from mailprint.retrieval.fingerprint import budget as costs
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.evidence import Evidence, RegionEvidence
from mailprint.retrieval.fingerprint.index.codes import letter_codes, unpack
from mailprint.retrieval.fingerprint.index.holders import CLOSED, Indexed
from mailprint.retrieval.fingerprint.index.votes import Glyphs, Suspect, Tally
from mailprint.retrieval.fingerprint.leads import Lead, Leads
from mailprint.retrieval.fingerprint.measure.comparison import Comparison
from mailprint.retrieval.fingerprint.measure.glance import glance
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.weigh import Scales, Weighing, log_odds_of

Fetch = Callable[[Sequence[str], bool], Mapping[str, bytes]]
"""Gives the stored ink of those of the letters that are closed, if its second argument is true, or else open."""

COULD_BE = -1.5
"""The log-odds from which the query could be a letter."""
MOST_LISTED = 32
CONTENDING = 0.2
"""The share of the best votes that the true letter has at least."""
MOSTLY_FOUND = 0.5
NEARLY_AS_MANY = 0.7
"""Of another letter's agreeing codes."""
_LACKING = 3
_FETCHED_AT_ONCE, _MOST_FETCHED = 4, 400
_FEW_CODES, _SEVERAL_GLYPHS = 5, 3
_TWO_WORDS, _A_FEW_MARKS = 12, 30  # square millimetres of ink

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weighed:
    suspect: Suspect
    evidence: Evidence
    weighing: Weighing
    page: int
    other_pages: tuple[Ink, ...]
    """The number of the letter's page that was measured, and its others."""

    @property
    def could_be(self) -> bool:
        return self.evidence.is_complete and self.weighing.fit > COULD_BE

    @cached_property
    def _unshared(self) -> float:
        """The print in its regions that only it or only the query has. A bilevel camera drops ink by itself."""
        regions = (region.facts for region in self.evidence.regions)
        prints = (each for each in regions if not (each.is_two_toned or each.is_bilevel))
        return sum(each.gained + each.lost_from_paper + each.lost_under_ink for each in prints)

    def holds_against(self, best: Weighed) -> bool:
        """A later mark or a cover would set both letters apart from the query, so other differences weigh more."""
        own, other = self.weighing, best.weighing
        lacking = min(own.face - other.face, 0) - min(max(self._unshared - best._unshared, 0) / _A_FEW_MARKS, 1)
        less_of_its_own = min(own.sibling - other.sibling, 0)
        return self.could_be and own.fit + _LACKING * lacking + less_of_its_own > COULD_BE


def _is_contradicted(region: RegionEvidence) -> bool:
    """So badly that only print which is the letter's own could make up for it."""
    facts = region.facts
    lost = facts.lost_from_paper + facts.lost_under_ink - facts.lost_common
    is_print = not facts.is_two_toned and facts.picture < 0.5
    return is_print and (
        (lost > _TWO_WORDS and facts.found_share < MOSTLY_FOUND) or int(region.looks_changed.sum()) >= _SEVERAL_GLYPHS
    )


class Suspects:
    def __init__(
        self, query: Query, segments: Sequence[Indexed], fetch: Fetch, state: int, scales: Scales, budget: Budget
    ) -> None:
        self._query, self._scales, self.budget = query, scales, budget
        self._fetch, self._closed = fetch, state == CLOSED
        self._inks: dict[str, bytes | None] = {}
        self._opened = cache(Ink.from_bytes)
        self.tally, self.leads = Tally(query.face, segments, state, budget), Leads()
        self.comparisons: dict[str, Comparison] = {}
        self.weighed: dict[str, Weighed] = {}
        self.fits: list[Weighed] = []
        """Those that the query could be, the best first."""
        self.unsettled: dict[str, Suspect] = {}
        """Neither shown to fit nor ruled out."""

    @property
    def standing(self) -> int:
        """How many letters the query could be."""
        return len(self.fits) + len(self.unsettled)

    def stands(self, suspect: Suspect) -> bool:
        name = suspect.piece_id
        return name in self.unsettled or any(each.suspect.piece_id == name for each in self.fits)

    def is_level(self, suspect: Suspect) -> bool:
        """Whether its votes are on a level with those of the letters that fit."""
        return suspect.votes >= CONTENDING * min(fit.suspect.votes for fit in self.fits)

    def stored(self, ranked: Iterator[Suspect], batch_size: int = _FETCHED_AT_ONCE) -> Iterator[Suspect]:
        """Those whose record is there and in the right state: the index learns of both a little later."""
        ranked = islice(ranked, _MOST_FETCHED)
        while batch := list(islice(ranked, batch_size)):
            if unknown := [suspect.piece_id for suspect in batch if suspect.piece_id not in self._inks]:
                self._inks |= dict.fromkeys(unknown) | dict(self._fetch(unknown, self._closed))
            yield from (suspect for suspect in batch if self._inks[suspect.piece_id])
            batch_size *= 2

    def crowd(self, lead: Lead, batch_size: int) -> Iterator[Suspect]:
        """Those that are not measured yet, by how closely they match the lead's glyphs."""
        ranked = self.tally.ranked_at(*lead.glyphs)
        return self.stored((each for each in ranked if each.piece_id not in self.weighed), batch_size)

    def alike(self, letter: Weighed) -> Iterator[Suspect]:
        """The others, by how much they have of this letter's stored print."""
        _, codes = unpack(letter_codes(self.comparisons[letter.suspect.piece_id].placement.ink))
        ranked = self.tally.ranked_like(letter.suspect, codes)
        return self.stored(each for each in ranked if each.piece_id != letter.suspect.piece_id)

    def glance(self, suspect: Suspect, glyphs: Glyphs, guide: Placement | None = None) -> float:
        """`guide` is where a letter of its like was found to lie."""
        self.budget.spend(costs.GLANCE)
        if not (ink := self._ink_of(suspect)):
            return -1
        placement = Placement.by_votes(ink.pages[suspect.page_of(ink)], self._query, suspect)
        return glance(placement, guide or placement, *glyphs)

    def measure(self, suspect: Suspect) -> None:
        """Unless that has been done. Once the budget is spent, the letter is left unsettled."""
        if suspect.piece_id in self.weighed:
            return
        if self.budget.is_spent:
            self.unsettled[suspect.piece_id] = suspect
        elif ink := self._ink_of(suspect):
            page = suspect.page_of(ink)
            self._compare(suspect, ink.pages[page])
            if not (weighed := self._weigh(suspect, page, ink.pages[:page] + ink.pages[page + 1 :])).could_be:
                self.leads.note(suspect.piece_id, weighed.evidence)

    def look_where_others_differ(self) -> None:
        """This can rule a letter out, and can also show that print which seemed common is its own."""
        for piece_id, weighed in self.weighed.items():
            if weighed.evidence.is_complete and len(disputed := self.leads.disputed(piece_id)):
                self.comparisons[piece_id].look_at(disputed)
                self._weigh(weighed.suspect, weighed.page, weighed.other_pages)

    def _ink_of(self, suspect: Suspect) -> Ink | None:
        """A letter that cannot be read is never ruled out."""
        try:
            return self._opened(self._inks[suspect.piece_id] or b"")
        except (ValueError, NewerFormat) as error:
            logger.warning("a letter cannot be compared: %s", error, extra={"piece_id": suspect.piece_id})
            self.unsettled[suspect.piece_id] = suspect
            return None

    def _compare(self, suspect: Suspect, page: Ink) -> None:
        """Stops as soon as the letter is ruled out."""
        disputed = self.leads.disputed(suspect.piece_id)
        comparison = Comparison(page, suspect, self.tally, self._query, self.budget, disputed)
        self.comparisons[suspect.piece_id], spot_weights = comparison, dict[int, float]()
        while not comparison.is_complete and log_odds_of(sum(spot_weights.values())) > COULD_BE:
            if self.budget.is_spent and comparison.regions:
                self.unsettled[suspect.piece_id] = suspect
                return
            region = comparison.advance()
            spot_weights[len(comparison.regions)] = float(self._scales.spot_weights(region).sum())
            if comparison.rare_codes < _FEW_CODES and _is_contradicted(region):
                return

    def _weigh(self, suspect: Suspect, page: int, other_pages: tuple[Ink, ...]) -> Weighed:
        evidence = self.comparisons[suspect.piece_id].evidence()
        self.weighed[suspect.piece_id] = Weighed(suspect, evidence, self._scales.weigh(evidence), page, other_pages)
        found = [each for each in self.weighed.values() if each.could_be]
        found.sort(key=lambda each: -each.weighing.log_odds)
        self.fits = [each for each in found if each.holds_against(found[0])]
        return self.weighed[suspect.piece_id]
