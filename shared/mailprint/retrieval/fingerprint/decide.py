"""Decides among the letters that were weighed, a letter of their mailing that was never stored, and a stranger."""

import math
from dataclasses import dataclass
from typing import Literal

from mailprint.messages.fields import Why
from mailprint.retrieval.fingerprint.evidence import SpotFact
from mailprint.retrieval.fingerprint.floors import other_words
from mailprint.retrieval.fingerprint.search import Findings
from mailprint.retrieval.fingerprint.suspects import MOST_LISTED, Weighed

MATCH = 2.2
"""The log-odds from which a letter that has no rival is named: a probability of 0.9."""
_A_WORD, _A_LINE = 5, 30  # square millimetres of ink
_A_LABEL = 0.2  # the step in the tone of the ground


@dataclass(frozen=True)
class Candidate:
    piece_id: str
    score: float
    fits: bool = False
    weighed: Weighed | None = None
    probability: float | None = None
    """That it is the query's letter, rather than another candidate or none. Both are absent if it was not measured."""


@dataclass(frozen=True)
class Decision:
    status: Literal["match", "ambiguous", "no_match"]
    candidates: tuple[Candidate, ...]
    """Best first, and first of all those that fit; a match is the first."""
    confidence: float | None = None
    reason: Literal["too_little_ink", "unknown"] | None = None
    why: Why | None = None
    closest: str | None = None
    more_fit: bool = False
    """There are too many identical letters to list."""
    by_tray: bool = False
    returned: Candidate | None = None
    """The closed letter that it is."""

    @property
    def named(self) -> Candidate | None:
        """The letter that it is, or the likeliest of those that it could be."""
        return self.returned if self.status == "no_match" else self.candidates[0]


def decide(findings: Findings, top: int) -> Decision:
    fits = [each for each in findings.weighed if each.holds_against(findings.weighed[0])]
    could_be = list(dict.fromkeys(each.piece_id for each in (*(fit.suspect for fit in fits), *findings.unsettled)))
    sure_fits = sum(each.weighing.fit >= MATCH and not _is_covered(each) for each in fits)
    is_nameable = bool(fits) and fits[0].weighing.log_odds >= MATCH
    if len(could_be) > 1 and (is_nameable or (sure_fits and sure_fits + len(findings.unsettled) > 1)):
        return Decision(
            "ambiguous", _listed(findings, could_be[:MOST_LISTED], top), more_fit=len(could_be) > MOST_LISTED
        )
    if is_nameable:
        listed = _listed(findings, could_be, top)
        return Decision("match", listed, listed[0].probability)
    why, closest = _why_not(findings)
    return Decision("no_match", _listed(findings, [], top), reason="unknown", why=why, closest=closest)


def _is_covered(weighed: Weighed) -> bool:
    """Where letters fit only by what they share, what lies under a label may be all that tells them apart."""
    return sum(min(place.lost_amid, place.lost_under_label) for place in weighed.evidence.places) > _A_LINE


def _why_not(findings: Findings) -> tuple[Why, str | None]:
    if findings.unsettled:
        return "not_enough", findings.unsettled[0].piece_id
    if not (closest := findings.resembling):
        return "never_seen", None
    return "differs" if _has_other_print(closest) else "not_enough", closest.suspect.piece_id


def _has_other_print(weighed: Weighed) -> bool:
    """Whether some of the letter's print was added to or replaced, in its place or elsewhere, and not only hidden."""
    evidence, lost, gained = weighed.evidence, 0.0, 0.0
    if any(map(other_words, (region.facts for region in evidence.regions), evidence.places, strict=True)):
        return True
    for region, differing in zip(evidence.regions, weighed.weighing.differing(evidence), strict=True):
        if (region.spots[differing, SpotFact.CHANGED] > region.spots[differing, SpotFact.COVERED]).any():
            return True
        facts = region.facts
        gained += min(facts.gained, facts.lost_from_paper + facts.lost_under_ink)
        if facts.ground_step < _A_LABEL or facts.found_share > 0:
            lost += facts.lost_from_paper + facts.lost_under_ink
    return lost > _A_WORD and (gained > _A_WORD or (evidence.is_complete and evidence.face.new_print > 4 * _A_WORD))


def _listed(findings: Findings, fitting: list[str], top: int) -> tuple[Candidate, ...]:
    """A score is over 1 for a letter that fits, and under 0.1 for one that has only votes."""
    unmeasured = {suspect.piece_id: suspect for suspect in (*findings.others, *findings.unsettled)}
    scores = {piece_id: 0.1 * suspect.votes / (suspect.votes + 200) for piece_id, suspect in unmeasured.items()}
    weighed = {each.suspect.piece_id: each for each in findings.weighed}
    scores |= {piece_id: 0.55 + 0.45 * math.tanh(each.weighing.log_odds / 100) for piece_id, each in weighed.items()}
    odds = {
        piece_id: math.exp(each.weighing.log_odds) for piece_id, each in weighed.items() if each.evidence.is_complete
    }
    probabilities = {piece_id: round(own / (1 + sum(odds.values())), 6) for piece_id, own in odds.items()}
    candidates = [
        Candidate(
            name, round((name in fitting) + score, 5), name in fitting, weighed.get(name), probabilities.get(name)
        )
        for name, score in scores.items()
    ]
    return tuple(sorted(candidates, key=lambda candidate: -candidate.score)[: max(top, len(fitting))])
