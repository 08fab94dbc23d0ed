"""Which letter to measure next, and when to stop, for one view of the query."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile

from mailprint.retrieval.fingerprint.index.votes import Suspect
from mailprint.retrieval.fingerprint.suspects import (
    CONTENDING,
    COULD_BE,
    MOST_LISTED,
    MOSTLY_FOUND,
    NEARLY_AS_MANY,
    Suspects,
    Weighed,
)
from mailprint.retrieval.fingerprint.twins import seek_twins

_LEAST_VOTES = 3.0
_PATIENCE = 5  # failures in a row
_MOST_LEADS = 3
_GLANCES_AT_ONCE, _MOST_GLANCES, _WORTH_MEASURING = 32, 160, 2
_GLANCES_A_HOLDER = 4  # a code is found again in only some of the letters that have its print
_RESEMBLING_CODES, _RESEMBLING_SHARE = 6, 0.05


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


def search(suspects: Suspects, top: int) -> Findings:
    """`top` is how many letters the caller wants to list."""
    best = list(islice(suspects.stored(suspects.tally.ranked(), top), top))
    _seek_a_fit(suspects, max(CONTENDING * best[0].votes if best else 0, _LEAST_VOTES))
    if _is_seeking(suspects):
        _measure_the_most_alike(suspects)
    if suspects.fits:
        seek_twins(suspects)
    suspects.look_where_others_differ()
    for piece_id in suspects.leads.differing_like(suspects.fits[0].evidence) if suspects.fits else ():
        look_alike = suspects.weighed[piece_id]
        if suspects.is_level(look_alike.suspect) and look_alike.weighing.fit_but_for_spots > COULD_BE:
            suspects.unsettled[piece_id] = look_alike.suspect
    weighed = sorted(suspects.weighed.values(), key=lambda each: (not each.could_be, -each.weighing.log_odds))
    alike = (each for each in weighed if each.could_be or _resembles(suspects, each))
    resembling = max(alike, key=lambda each: each.weighing.log_odds, default=None)
    others = [suspect for suspect in best if suspect.piece_id not in suspects.weighed | suspects.unsettled]
    return Findings(weighed, list(suspects.unsettled.values()), others, resembling)


def _is_seeking(suspects: Suspects) -> bool:
    return not (suspects.fits or suspects.budget.is_spent)


def _seek_a_fit(suspects: Suspects, least_votes: float) -> None:
    tally, leads = suspects.tally, suspects.leads
    with_enough_votes = partial(takewhile, lambda suspect: suspect.votes >= least_votes)
    _go_through(suspects, with_enough_votes(tally.ranked()), until_a_lead=True)
    for _ in range(_MOST_LEADS):
        if _is_seeking(suspects) and (lead := leads.fresh()):
            leads.follow(lead)
            _go_through(suspects, tally.ranked_at(lead.places, lead.sort), until_a_lead=True)
    if not suspects.fits:
        _go_through(suspects, with_enough_votes(tally.ranked()))
    if _is_seeking(suspects):
        _comb_the_crowd(suspects)


def _go_through(suspects: Suspects, ranked: Iterator[Suspect], until_a_lead: bool = False) -> None:
    """Measures letters in this order until one fits, or several in a row fail."""
    failures = 0
    for suspect in suspects.stored(ranked):
        if suspects.standing > MOST_LISTED:
            return
        suspects.measure(suspect)
        failures = 0 if suspects.stands(suspect) else failures + 1
        if suspects.fits or failures >= _PATIENCE or (until_a_lead and suspects.leads.fresh()):
            return


def _comb_the_crowd(suspects: Suspects) -> None:
    """Glances at the disputed glyphs of a whole street: after a poor camera, codes do not tell digits apart."""
    if lead := suspects.leads.nearly_the_same():
        crowd = islice(
            suspects.crowd(lead, _GLANCES_AT_ONCE), min(int(_GLANCES_A_HOLDER * lead.holders), _MOST_GLANCES)
        )
        while _is_seeking(suspects) and (batch := list(islice(crowd, _GLANCES_AT_ONCE))):
            batch.sort(key=partial(suspects.glance, glyphs=lead.glyphs), reverse=True)
            _go_through(suspects, iter(batch[:_WORTH_MEASURING]))


def _measure_the_most_alike(suspects: Suspects) -> None:
    """A letter gets few votes if it shares only what its whole mailing does, or if it has many twins."""
    if (suspect := suspects.tally.most_alike()) and _has_many_codes(suspects, suspect):
        alike = [each.suspect.agreeing for each in suspects.weighed.values() if _resembles(suspects, each)]
        if max(alike, default=0) < NEARLY_AS_MANY * suspect.agreeing:
            _go_through(suspects, iter([suspect]))


def _has_many_codes(suspects: Suspects, suspect: Suspect) -> bool:
    return suspect.agreeing >= max(_RESEMBLING_CODES, _RESEMBLING_SHARE * suspects.tally.codes)


def _resembles(suspects: Suspects, weighed: Weighed) -> bool:
    is_mostly_found = weighed.evidence.is_complete and weighed.evidence.face.found_share > MOSTLY_FOUND
    return is_mostly_found or _has_many_codes(suspects, weighed.suspect)
