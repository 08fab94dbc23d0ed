"""Which letter to measure next, and when to stop, for one view of the query."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count, islice, takewhile
from statistics import median

from mailprint.record.ink import Ink
from mailprint.record.version import NewerFormat
from mailprint.retrieval.fingerprint import budget as costs
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.evidence import Evidence, RegionEvidence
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
_LACKING = 3
MOST_LISTED = 32
_MOST_PROVEN = 5  # of identical letters; the rest are listed by their votes
_FETCHED_AT_ONCE, _MOST_FETCHED = 4, 400

_LEAST_VOTES = 3.0
_CONTENDING, _TWIN = 0.2, 0.06  # the share of the best votes that the true letter has at least, and a fit's twin
_CLOSE = 0.4  # and that most twins have
_PATIENCE, _PATIENCE_AFTER_A_FIT = 5, 2  # failures in a row
_MOST_LEADS = 3
_NEARLY_THE_SAME = 0.8  # likeness
_GLANCES_AT_ONCE, _MOST_GLANCES, _WORTH_MEASURING = 32, 160, 2
_GLANCES_FOR_A_TWIN = 8
_TWINS_APART, _LOOKS_ALIKE = 0.08, 0.14  # in the correlation of a glance
_HAS_ITS_OWN = -0.03  # the weight of a sibling
_GLANCES_A_HOLDER = 4  # a code is found again in only some of the letters that have its print
_RESEMBLING_CODES, _RESEMBLING_SHARE = 6, 0.05
_FEW_CODES, _A_LINE, _SEVERAL_GLYPHS = 5, 12, 3  # a line has so many square millimetres of ink
_MOSTLY_FOUND, _AS_MANY = 0.5, 0.7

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

    def holds_against(self, best: Weighed) -> bool:
        """Print that the best letter accounts for was hardly added later, so lacking it weighs all the more."""
        own, other = self.weighing, best.weighing
        lacking, less_of_its_own = min(own.face - other.face, 0), min(own.sibling - other.sibling, 0)
        return self.could_be and own.fit + _LACKING * lacking + less_of_its_own > COULD_BE


@dataclass(frozen=True)
class Findings:
    weighed: list[Weighed]
    """The likeliest first."""
    unsettled: list[Suspect]
    """Letters with enough votes that were neither shown to fit nor ruled out."""
    others: list[Suspect]
    """The best of the rest, by their votes."""
    resembling: Weighed | None
    """The likeliest of those that have much of the query's print."""


def _is_contradicted(region: RegionEvidence) -> bool:
    """So badly that only print which is the letter's own could make up for it."""
    facts = region.facts
    lost = facts.lost_from_paper + facts.lost_under_ink - facts.lost_common
    is_print = not facts.is_two_toned and facts.picture < 0.5
    return is_print and (
        (lost > _A_LINE and facts.found_share < _MOSTLY_FOUND) or int(region.looks_changed.sum()) >= _SEVERAL_GLYPHS
    )


class Search:
    def __init__(
        self, query: Query, segments: Sequence[Indexed], fetch: Fetch, state: int, scales: Scales, budget: Budget
    ) -> None:
        self._query, self._scales, self._budget = query, scales, budget
        self._fetch, self._closed = fetch, state == CLOSED
        self._tally = Tally(query.face, segments, state, budget)
        self._inks: dict[str, bytes | None] = {}
        self._opened = cache(Ink.from_bytes)
        self._weighed: dict[str, Weighed] = {}
        self._unsettled: dict[str, Suspect] = {}
        self._put_off: dict[str, Suspect] = {}
        self.leads = Leads()
        self.comparisons: dict[str, Comparison] = {}

    def run(self, top: int) -> Findings:
        """`top` is how many letters the caller wants to list."""
        best = list(islice(self._stored(self._tally.ranked(), top), top))
        self._seek_a_fit(max(_CONTENDING * best[0].votes if best else 0, _LEAST_VOTES))
        if not self._fits():
            self._measure_the_most_alike()
        if self._fits():
            self._seek_twins()
        for suspect in self._put_off.values():  # possible twins with few codes, which a full list can do without
            if self._standing <= MOST_LISTED:
                self._measure(suspect)
        self._look_where_others_differ()
        if fits := self._fits():
            for piece_id in self.leads.differing_like(fits[0].evidence):
                if self._is_level(suspect := self._weighed[piece_id].suspect):
                    self._unsettled[piece_id] = suspect
        alike = (each for each in self._weighed.values() if each.could_be or self._resembles(each))
        resembling = max(alike, key=lambda each: each.weighing.log_odds, default=None)
        weighed = sorted(self._weighed.values(), key=lambda each: (not each.could_be, -each.weighing.log_odds))
        others = [suspect for suspect in best if suspect.piece_id not in self._weighed | self._unsettled]
        return Findings(weighed, list(self._unsettled.values()), others, resembling)

    def _fits(self) -> list[Weighed]:
        """The best first."""
        found = sorted(
            (each for each in self._weighed.values() if each.could_be), key=lambda each: -each.weighing.log_odds
        )
        return [each for each in found if each.holds_against(found[0])]

    @property
    def _standing(self) -> int:
        """How many letters the query could be."""
        return len(self._fits()) + len(self._unsettled)

    @property
    def _is_seeking(self) -> bool:
        return not (self._fits() or self._budget.is_spent)

    def _seek_a_fit(self, least_votes: float) -> None:
        self._go_through(self._with_votes(least_votes), until_a_lead=True)
        for _ in range(_MOST_LEADS):
            if self._is_seeking and (lead := self.leads.fresh()):
                self._follow(lead)
        if not self._fits():
            self._go_through(self._with_votes(least_votes))
        if self._is_seeking and (lead := self.leads.nearest()) and lead.likeness > _NEARLY_THE_SAME:
            self._comb(lead)

    def _seek_twins(self) -> None:
        best, tried = self._fits()[0], set(self._weighed)
        for number in count():
            # The index keeps few codes of print that many letters have, so one of many twins may get next to no votes.
            may_be_many = self._standing > 1 or best.weighing.sibling < _HAS_ITS_OWN
            rivals = self._tally.ranked_as_twins(best.suspect, 0 if may_be_many else _TWIN)
            untried = self._stored((each for each in rivals if each.piece_id not in tried), _GLANCES_FOR_A_TWIN)
            if self._standing > MOST_LISTED or not (batch := list(islice(untried, _GLANCES_FOR_A_TWIN))):
                break
            tried.update(each.piece_id for each in batch)
            standing = self._standing
            self._go_through(iter(likely := self._likely_twins(best, batch)))
            self._go_through(self._with_more_codes(likely))
            if self._standing == standing and not (number == 0 and self._is_level(batch[-1])):
                break
        if not self._budget.is_spent and (lead := self.leads.nearest()) and lead.likeness > _NEARLY_THE_SAME:
            # In a street a twin from another camera can have the fewest votes of all.
            least = self._glance(self._fits()[0].suspect, lead.glyphs) - _TWINS_APART
            crowd = islice(self._crowd(lead, _GLANCES_FOR_A_TWIN), _GLANCES_FOR_A_TWIN)
            self._go_through(each for each in crowd if self._glance(each, lead.glyphs) >= least)

    def _likely_twins(self, best: Weighed, rivals: Sequence[Suspect]) -> Sequence[Suspect]:
        """Those that, at a glance, have the best letter's rarest glyphs too. The likeliest comes first."""
        if best.weighing.sibling < _HAS_ITS_OWN and len(self._fits()) < _MOST_PROVEN:
            return rivals  # where they differ will show whether it has any print of its own
        glyphs = self._tally.rarest(best.suspect)
        guide = self.comparisons[best.suspect.piece_id].placement
        least = self._glance(best.suspect, glyphs, guide) - _LOOKS_ALIKE
        likeness = {each.piece_id: self._glance(each, glyphs, guide) for each in rivals}
        if rivals[0].votes >= _CLOSE * best.suspect.votes:  # a glance can err, and this one is worth measuring anyway
            likeness[rivals[0].piece_id] = 1
        alike = (each for each in rivals if likeness[each.piece_id] >= least)
        return sorted(alike, key=lambda each: -likeness[each.piece_id])

    def _with_more_codes(self, rivals: Sequence[Suspect]) -> Iterator[Suspect]:
        """Those with more of the query's codes than any rival that failed, the most first."""
        failed = (each for each in rivals if (weighed := self._weighed.get(each.piece_id)) and not weighed.could_be)
        most = max((each.agreeing for each in failed), default=0)
        return iter(sorted((each for each in rivals if each.agreeing > most), key=lambda each: -each.agreeing))

    def _with_votes(self, least: float) -> Iterator[Suspect]:
        return takewhile(lambda suspect: suspect.votes >= least, self._tally.ranked())

    def _follow(self, lead: Lead) -> None:
        self.leads.follow(lead)
        self._go_through(self._tally.ranked_at(lead.places, lead.sort), until_a_lead=True)

    def _comb(self, lead: Lead) -> None:
        """Glances at the disputed glyphs of the whole crowd: after a poor camera, codes do not tell digits apart."""
        crowd = islice(self._crowd(lead, _GLANCES_AT_ONCE), min(int(_GLANCES_A_HOLDER * lead.holders), _MOST_GLANCES))
        while self._is_seeking and (batch := list(islice(crowd, _GLANCES_AT_ONCE))):
            self._go_through(iter(sorted(batch, key=lambda each: -self._glance(each, lead.glyphs))[:_WORTH_MEASURING]))

    def _crowd(self, lead: Lead, batch_size: int) -> Iterator[Suspect]:
        ranked = self._tally.ranked_at(*lead.glyphs)
        return self._stored((each for each in ranked if each.piece_id not in self._weighed), batch_size)

    def _glance(self, suspect: Suspect, glyphs: Glyphs, guide: Placement | None = None) -> float:
        """`guide` is where a letter of its like was found to lie."""
        self._budget.spend(costs.GLANCE)
        if not (ink := self._ink_of(suspect)):
            return -1
        placement = Placement.by_votes(ink.pages[suspect.page_of(ink)], self._query, suspect)
        return glance(placement, guide or placement, *glyphs)

    def _go_through(self, ranked: Iterator[Suspect], until_a_lead: bool = False) -> None:
        """Measures letters in this order until several in a row fail, or the first one fits."""
        failures = 0
        for suspect in self._stored(ranked, _FETCHED_AT_ONCE):
            name, fits = suspect.piece_id, len(self._fits())
            if self._standing > MOST_LISTED:
                return
            if name not in self._weighed:
                if self._budget.is_spent or (fits >= _MOST_PROVEN and self._has_as_many_codes(suspect)):
                    self._unsettled[name] = suspect
                elif fits >= _MOST_PROVEN:
                    self._put_off[name] = suspect
                    continue
                else:
                    self._measure(suspect)
            stands = name in self._unsettled or any(each.suspect.piece_id == name for each in self._fits())
            failures = 0 if stands else failures + 1
            if failures >= (_PATIENCE_AFTER_A_FIT if fits else _PATIENCE):
                return
            if not fits and (self._fits() or (until_a_lead and self.leads.fresh())):
                return

    def _is_level(self, suspect: Suspect) -> bool:
        return suspect.votes >= _CONTENDING * min(fit.suspect.votes for fit in self._fits())

    def _has_as_many_codes(self, suspect: Suspect) -> bool:
        return suspect.agreeing >= _AS_MANY * median(fit.suspect.agreeing for fit in self._fits())

    def _stored(self, ranked: Iterator[Suspect], batch_size: int) -> Iterator[Suspect]:
        """Those whose record is there and in the right state: the index learns of both a little later."""
        ranked = islice(ranked, _MOST_FETCHED)
        while batch := list(islice(ranked, batch_size)):
            if unknown := [suspect.piece_id for suspect in batch if suspect.piece_id not in self._inks]:
                self._inks |= dict.fromkeys(unknown) | dict(self._fetch(unknown, self._closed))
            yield from (suspect for suspect in batch if self._inks[suspect.piece_id])
            batch_size *= 2

    def _ink_of(self, suspect: Suspect) -> Ink | None:
        """A letter that cannot be read is never ruled out."""
        try:
            return self._opened(self._inks[suspect.piece_id] or b"")
        except (ValueError, NewerFormat) as error:
            logger.warning("a letter cannot be compared: %s", error, extra={"piece_id": suspect.piece_id})
            self._unsettled[suspect.piece_id] = suspect
            return None

    def _measure(self, suspect: Suspect) -> None:
        if not (ink := self._ink_of(suspect)):
            return
        disputed, page = self.leads.disputed(suspect.piece_id), suspect.page_of(ink)
        comparison = Comparison(ink.pages[page], suspect, self._tally, self._query, self._budget, disputed)
        spot_weights: dict[int, float] = {}
        while not comparison.is_complete and log_odds_of(sum(spot_weights.values())) > COULD_BE:
            if self._budget.is_spent and comparison.regions:
                self._unsettled[suspect.piece_id] = suspect
                break
            region = comparison.advance()
            spot_weights[len(comparison.regions)] = float(self._scales.spot_weights(region).sum())
            if comparison.rare_codes < _FEW_CODES and _is_contradicted(region):
                break
        self.comparisons[suspect.piece_id] = comparison
        if not (weighed := self._weigh(suspect, page, ink.pages[:page] + ink.pages[page + 1 :])).could_be:
            self.leads.note(suspect.piece_id, weighed.evidence)

    def _weigh(self, suspect: Suspect, page: int, other_pages: tuple[Ink, ...]) -> Weighed:
        evidence = self.comparisons[suspect.piece_id].evidence()
        self._weighed[suspect.piece_id] = Weighed(suspect, evidence, self._scales.weigh(evidence), page, other_pages)
        return self._weighed[suspect.piece_id]

    def _look_where_others_differ(self) -> None:
        """This can rule a letter out, and can also show that print which seemed common is its own."""
        for piece_id, weighed in self._weighed.items():
            if weighed.evidence.is_complete and len(disputed := self.leads.disputed(piece_id)):
                self.comparisons[piece_id].look_at(disputed)
                self._weigh(weighed.suspect, weighed.page, weighed.other_pages)

    def _measure_the_most_alike(self) -> None:
        """A letter gets few votes if it shares only what its whole mailing does, or if it has many twins."""
        suspect = self._tally.most_alike()
        if self._budget.is_spent or not (suspect and self._has_many_codes(suspect)):
            return
        alike = [each.suspect.agreeing for each in self._weighed.values() if self._resembles(each)]
        if max(alike, default=0) < _AS_MANY * suspect.agreeing and any(self._stored(iter([suspect]), 1)):
            self._measure(suspect)

    def _has_many_codes(self, suspect: Suspect) -> bool:
        return suspect.agreeing >= max(_RESEMBLING_CODES, _RESEMBLING_SHARE * self._tally.codes)

    def _resembles(self, weighed: Weighed) -> bool:
        is_mostly_found = weighed.evidence.is_complete and weighed.evidence.face.found_share > _MOSTLY_FOUND
        return is_mostly_found or self._has_many_codes(weighed.suspect)
