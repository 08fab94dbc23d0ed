"""Which letter to measure next, and when to stop, for one view of the query."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats
from mailprint.record.ink import Ink, Sort
from mailprint.record.version import NewerFormat
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.evidence import Evidence
from mailprint.retrieval.fingerprint.index.holders import CLOSED, Indexed
from mailprint.retrieval.fingerprint.index.votes import Suspect, Tally
from mailprint.retrieval.fingerprint.measure.comparison import Comparison
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.weigh import Scales, Weighing

Fetch = Callable[[Sequence[str], bool], Mapping[str, bytes]]
"""Gives the stored ink of those of the letters that are closed, if its second argument is true, or else open."""

COULD_BE = -2.0
"""The log-odds from which the query could be a letter."""
DIFFERS = -1.0
"""The weight of a spot from which it counts as a difference."""
MOST_LISTED = 32
_MOST_PROVEN = 5  # of identical letters; the rest are listed by their votes
_FETCHED_AT_ONCE, _MOST_FETCHED = 4, 400

_LEAST_VOTES = 3.0
_CONTENDING, _TWIN = 0.35, 0.2  # the share of the best votes that the true letter has at least, and a fit's twin
_FAILURES_BY_VOTES, _FAILURES_BY_GLYPH, _FAILURES_AFTER_A_FIT = 5, 10, 2
_CROWD = 4  # letters with about the same votes
_GLYPH_SEARCHES = 3
_LOOK_ALIKE = 0.5  # the share of a region that is found
_GLYPH = np.array([4, 2]) * MM / COARSE
_RESEMBLING_CODES, _RESEMBLING_SHARE = 6, 0.05
_MOST_DISPUTED = 12

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Weighed:
    suspect: Suspect
    evidence: Evidence
    weighing: Weighing

    @property
    def could_be(self) -> bool:
        return self.evidence.is_complete and self.weighing.log_odds > COULD_BE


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


class _Differences(NamedTuple):
    """Where a region that is nearly the query's differs from it."""

    places: Floats
    """Coarse, and the worst first."""
    sort: Sort
    likeness: float


class Search:
    def __init__(
        self, query: Query, segments: Sequence[Indexed], fetch: Fetch, state: int, scales: Scales, budget: Budget
    ) -> None:
        self._query, self._fetch, self._closed, self._scales, self._budget = (
            query,
            fetch,
            state == CLOSED,
            scales,
            budget,
        )
        self._tally = Tally(query.face, segments, state, budget)
        self._inks: dict[str, bytes | None] = {}
        self._weighed: dict[str, Weighed] = {}
        self._unsettled: dict[str, Suspect] = {}
        self._searched: Floats = np.empty((0, 2), np.float32)
        self._differences: dict[str, _Differences] = {}
        self.comparisons: dict[str, Comparison] = {}

    def run(self, top: int) -> Findings:
        """`top` is how many letters the caller wants to list."""
        best = list(islice(self._stored(self._tally.ranked(), top), top))
        contending = max(_CONTENDING * best[0].votes, _LEAST_VOTES) if best else _LEAST_VOTES
        in_a_crowd = self._tally.rivals(contending) >= _CROWD
        self._go_through(self._tally.ranked(), contending, _FAILURES_BY_VOTES, until_a_lead=in_a_crowd)
        for _ in range(_GLYPH_SEARCHES * in_a_crowd):
            if self._budget.is_spent or not (lead := self._lead()):
                break
            self._searched = np.concatenate([self._searched, lead[0]])
            self._go_through(self._tally.ranked_at(*lead), 0, _FAILURES_BY_GLYPH)
            if self._fits():
                break
        if not self._fits():
            self._go_through(self._tally.ranked(), contending, _FAILURES_BY_VOTES)
        self._look_where_others_differ()
        resembling = self._resembling()
        weighed = sorted(self._weighed.values(), key=lambda each: (not each.could_be, -each.weighing.log_odds))
        others = [suspect for suspect in best if suspect.piece_id not in self._weighed | self._unsettled]
        return Findings(weighed, list(self._unsettled.values()), others, resembling)

    def _fits(self) -> list[Weighed]:
        return [each for each in self._weighed.values() if each.could_be]

    def _go_through(
        self, ranked: Iterator[Suspect], least_votes: float, failures: int, until_a_lead: bool = False
    ) -> None:
        """Measures letters in this order until several in a row fail. After a fit, only its twins are of interest."""

        def is_wanted(suspect: Suspect) -> bool:
            fits = self._fits()
            return suspect.votes >= (
                least_votes and (_TWIN * min(fit.suspect.votes for fit in fits) if fits else least_votes)
            )

        failed = 0
        for suspect in self._stored(takewhile(is_wanted, ranked), _FETCHED_AT_ONCE):
            fits = len(self._fits())
            if not is_wanted(suspect) or fits + len(self._unsettled) > MOST_LISTED:
                return
            if suspect.piece_id not in self._weighed:
                if self._budget.is_spent or fits >= _MOST_PROVEN:
                    self._unsettled[suspect.piece_id] = suspect
                    continue
                self._measure(suspect)
            weighed = self._weighed.get(suspect.piece_id)
            failed = failed + 1 if weighed and not weighed.could_be else 0
            if failed >= (_FAILURES_AFTER_A_FIT if fits else failures) or (until_a_lead and self._lead()):
                return

    def _stored(self, ranked: Iterator[Suspect], batch_size: int) -> Iterator[Suspect]:
        """Those whose record is there and in the right state: the index learns of both a little later."""
        ranked = islice(ranked, _MOST_FETCHED)
        while batch := list(islice(ranked, batch_size)):
            if unknown := [suspect.piece_id for suspect in batch if suspect.piece_id not in self._inks]:
                self._inks |= dict.fromkeys(unknown) | dict(self._fetch(unknown, self._closed))
            yield from (suspect for suspect in batch if self._inks[suspect.piece_id])
            batch_size *= 2

    def _measure(self, suspect: Suspect) -> None:
        try:
            ink = Ink.from_bytes(self._inks[suspect.piece_id] or b"")
        except (ValueError, NewerFormat) as error:
            logger.warning("a letter cannot be compared: %s", error, extra={"piece_id": suspect.piece_id})
            self._unsettled[suspect.piece_id] = suspect
            return
        comparison = Comparison(ink, suspect, self._tally, self._query, self._budget, self.disputed(suspect.piece_id))
        spot_weights: dict[int, float] = {}
        while not comparison.is_complete and not self._scales.rules_out(sum(spot_weights.values())):
            if self._budget.is_spent and comparison.regions:
                self._unsettled[suspect.piece_id] = suspect
                break
            region = comparison.advance()
            spot_weights[len(comparison.regions)] = float(self._scales.spot_weights(region).sum())
        self.comparisons[suspect.piece_id] = comparison
        weighed = self._weigh(suspect)
        if not weighed.could_be and (differences := _differences(weighed)):
            self._differences[suspect.piece_id] = differences

    def disputed(self, piece_id: str) -> Floats:
        """The places where look-alikes other than this letter differ most from the query."""
        places = [each.places[:2] for other, each in self._differences.items() if other != piece_id]
        return np.concatenate([np.empty((0, 2), np.float32), *places])[:_MOST_DISPUTED]

    def _weigh(self, suspect: Suspect) -> Weighed:
        evidence = self.comparisons[suspect.piece_id].evidence()
        self._weighed[suspect.piece_id] = Weighed(suspect, evidence, self._scales.weigh(evidence))
        return self._weighed[suspect.piece_id]

    def _lead(self) -> tuple[Floats, Sort] | None:
        """Where the nearest look-alike differs, unless that was searched: a street's letters share all other codes."""
        for places, sort, _ in sorted(self._differences.values(), key=lambda differences: -differences.likeness):
            # Among marks, or in a line that moved, the glyph is the largest difference, or the first or last of them.
            fresh = self._searched
            for place in places[[0, int(places[:, 0].argmin()), int(places[:, 0].argmax())]]:
                if not (np.abs(fresh - place) <= _GLYPH).all(axis=1).any():
                    fresh = np.concatenate([fresh, place[None]])
            if len(fresh) > len(self._searched):
                return fresh[len(self._searched) :], sort
        return None

    def _look_where_others_differ(self) -> None:
        for fit in self._fits() if self._differences else ():
            self.comparisons[fit.suspect.piece_id].look_at(self.disputed(fit.suspect.piece_id))
            self._weigh(fit.suspect)

    def _resembling(self) -> Weighed | None:
        def resembles(suspect: Suspect) -> bool:
            return suspect.agreeing >= max(_RESEMBLING_CODES, _RESEMBLING_SHARE * self._tally.codes)

        if not self._fits() and not any(resembles(each.suspect) for each in self._weighed.values()):
            # It may have got few votes, if it shares only what its whole mailing does.
            suspect = self._tally.most_alike()
            if suspect and resembles(suspect) and not self._budget.is_spent and any(self._stored(iter([suspect]), 1)):
                self._measure(suspect)
        alike = [each for each in self._weighed.values() if each.could_be or resembles(each.suspect)]
        return max(alike, key=lambda each: each.weighing.log_odds, default=None)


def _differences(weighed: Weighed) -> _Differences | None:
    for region, weights in zip(weighed.evidence.regions, weighed.weighing.spots, strict=True):
        facts, differing = region.facts, np.argsort(weights)[: np.count_nonzero(weights < DIFFERS)]
        if len(differing) and facts.found_share >= _LOOK_ALIKE and not facts.is_two_toned:
            sort = Sort.LIGHT if facts.is_light else Sort.DARK
            return _Differences(region.spot_places[differing, 2:] / COARSE, sort, facts.found_share * facts.similarity)
    return None
