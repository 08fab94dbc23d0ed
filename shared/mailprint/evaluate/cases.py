"""The pictures of a pilot: a few examples behind each of its figures."""

from collections.abc import Sequence
from dataclasses import dataclass

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.corpus import Files
from mailprint.evaluate.gallery import Picture, pictured
from mailprint.evaluate.pilot import Pilot
from mailprint.evaluate.trial import Outcome

_KINDS = 5
_MOST_CLAIMS = 3


@dataclass(frozen=True)
class Cases:
    """Each case is a row of pictures."""

    wrong_when_left_out: list[list[Picture]]
    claimed_twice: list[list[Picture]]
    twins: list[list[Picture]]
    nothing_of_their_own: list[list[Picture]]
    no_match: list[list[Picture]]


def pilot_cases(pilot: Pilot, outcomes: Sequence[Outcome], files: Files, archive: Archive, most: int) -> Cases:
    each_kind = -(-most // _KINDS)
    lookups = {lookup.name: lookup for lookup in files.second}

    def letter(role: str, name: str) -> Picture:
        return pictured(role, archive.sample(name, files))

    wrong = [(each.letter, each.taken_for) for each in pilot.letters if each.taken_for]
    twins = dict.fromkeys(
        (min(each.letter, each.twins[0]), max(each.letter, each.twins[0])) for each in pilot.letters if each.twins
    )
    bare = [each.letter for each in pilot.letters if each.has_nothing_of_its_own]
    unmatched = [outcome for outcome in outcomes if outcome.status == "no_match"]
    unmatched.sort(key=lambda outcome: outcome.detail == "never_seen")  # a stranger teaches the least
    return Cases(
        [[letter("Left out", name), letter("Taken for", other)] for name, other in wrong[:each_kind]],
        [
            [letter("Letter", name), *(pictured("Lookup", lookups[claim]) for claim in claims[:_MOST_CLAIMS])]
            for name, claims in list(pilot.claimed_twice.items())[:each_kind]
        ],
        [[letter("Letter", name), letter("Its twin", twin)] for name, twin in list(twins)[:each_kind]],
        [[letter("Letter", name)] for name in bare[:each_kind]],
        [
            [
                pictured(f"Lookup, {outcome.detail}", lookups[outcome.lookup]),
                *(letter("Ranked first", name) for name in outcome.candidates[:1]),
            ]
            for outcome in unmatched[:each_kind]
        ],
    )
