"""The figures of a pilot: what two folders tell when nobody knows which image shows which letter."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from mailprint.evaluate.corpus import Files
from mailprint.evaluate.needs import Needs
from mailprint.evaluate.own_image import Standing
from mailprint.evaluate.rates import Rate, rate
from mailprint.evaluate.trial import Outcome

_NAMES_AGREE = 0.95  # of the matches; wrong matches are rarer than the rest, and a counter that slips is not


@dataclass(frozen=True)
class Names:
    """Whether file names pair the folders. Two machines that both count from 1 share names and pair nothing."""

    shared: int
    """Lookups that have a first pass of the same name."""
    agreeing: Rate | None
    """Of the matches, those with the letter of the same name."""
    are_a_pairing: bool


@dataclass(frozen=True)
class Pilot:
    matched: Rate | None
    ambiguous: Rate | None
    no_match: Rate | None
    rejected: Rate | None
    """These four share out the lookups."""
    why_not: dict[str, int]
    """How many times each `why` of a `no_match` was given, the commonest first."""
    claimed_twice: dict[str, list[str]]
    """The letters that several lookups matched, with those lookups."""
    copies: list[str]
    """Lookups that are a first pass's very file, and so prove nothing."""
    twins: Rate | None
    nothing_of_their_own: Rate | None
    """Both are of the stored letters that were looked up by their own image."""
    wrong_when_left_out: Rate | None
    """Of the same without the twins. It estimates how often a letter that was never stored is matched."""
    names: Names
    needs: Needs
    letters: list[Standing]
    """Those that count towards `twins`, `nothing_of_their_own` or `wrong_when_left_out`."""
    answers: list[Answer]


@dataclass(frozen=True)
class Answer:
    lookup: str
    status: str
    letters: tuple[str, ...]
    """The letter of a `match`, or those of an `ambiguous`."""
    confidence: float | None
    detail: str | None


def pilot_figures(files: Files, outcomes: Sequence[Outcome], standings: Sequence[Standing], needs: Needs) -> Pilot:
    def answered(status: str) -> Rate | None:
        return rate(outcome.status == status for outcome in outcomes)

    matches = [outcome for outcome in outcomes if outcome.status == "match"]
    return Pilot(
        matched=answered("match"),
        ambiguous=answered("ambiguous"),
        no_match=answered("no_match"),
        rejected=answered("rejected"),
        why_not=dict(Counter(str(each.detail) for each in outcomes if each.status == "no_match").most_common()),
        claimed_twice=_claimed_twice(matches),
        copies=_copies(files, outcomes),
        twins=rate(bool(each.twins) for each in standings),
        nothing_of_their_own=rate(each.has_nothing_of_its_own for each in standings),
        wrong_when_left_out=rate(each.taken_for is not None for each in standings if not each.twins),
        names=_names(files, matches),
        needs=needs,
        letters=[each for each in standings if each != Standing(each.letter)],
        answers=[
            Answer(
                each.lookup, each.status, each.fitting, each.confidence if each.status == "match" else None, each.detail
            )
            for each in outcomes
        ],
    )


def _claimed_twice(matches: Sequence[Outcome]) -> dict[str, list[str]]:
    claims = defaultdict(list)
    for match in matches:
        claims[match.candidates[0]].append(match.lookup)
    return {letter: lookups for letter, lookups in claims.items() if len(lookups) > 1}


def _copies(files: Files, outcomes: Sequence[Outcome]) -> list[str]:
    letters = {letter.name: letter for letter in files.first}
    return [
        outcome.lookup
        for outcome in outcomes
        if any(files.lookup(outcome.number).is_a_copy_of(letters[name]) for name in outcome.fitting)
    ]


def _names(files: Files, matches: Sequence[Outcome]) -> Names:
    stored = {letter.name for letter in files.first}
    agreeing = rate(match.candidates[0] == match.lookup for match in matches)
    shared = sum(lookup.name in stored for lookup in files.second)
    return Names(shared, agreeing, agreeing is not None and agreeing.share >= _NAMES_AGREE)
