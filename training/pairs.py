"""Examples for the scales: the evidence of letters that the search itself reached, and whether each was the query's."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.evidence import Evidence, RegionEvidence, SpotFact
from mailprint.retrieval.fingerprint.index.holders import OPEN
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.search import search
from mailprint.retrieval.fingerprint.suspects import COULD_BE, Suspects
from mailprint.retrieval.fingerprint.weigh import Scales, Weighing
from mailprint.retrieval.lookup import LooseLetter, describe
from mailprint.retrieval.segment import Segment
from mailprint.simulate.camera import UNANSWERABLE
from mailprint.simulate.canvas import pick, seeded
from mailprint.simulate.mail import FirstPass, Mail, SecondPass
from mailprint.simulate.profiles import EVERY_KIND, Kind
from mailprint.vision.decode import decode_image
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.views import read_face
from training.mail import random_profile

_LETTERS, _LOOKUPS = 24, 44  # of a day
_COPIES, _DAYS_TO_COPIES = 12, 25  # now and then, a day's letters are many copies of a few
_HARD_KINDS: Mapping[Kind, int] = {"bare_reply": 5, "inbound": 4, "magazine": 4, "advert": 8, "household": 14}
# Some days in each round have one kind alone, since few covers have print under the label, and few replies the same
# stamp. The number is the share of their letters that are the only one of their mailing.
_ROUND = 20
_SPECIAL_DAYS: Mapping[int, tuple[Kind, float]] = {3: ("magazine", 0.2), 13: ("bare_reply", 1)}
_KINDS = [kind for kind, count in (*EVERY_KIND.items(), *_HARD_KINDS.items()) for _ in range(count)]
_PLAINLY_WRONG_KEPT, _PLAINLY_WRONG_WEIGHT = 0.15, 2  # a few stand for the rest
# The examples have far more look-alikes that were never stored than a centre does, and far more hidden addresses.
_OTHERS_WEIGHT, _UNANSWERABLE_WEIGHT = 0.16, 0.07
# But they have few that only a glyph, a stamp or a label tells apart.
_OTHERS_WEIGHTS = {"bare_reply": 1.2, "magazine": 0.9} | dict.fromkeys(
    ("advert", "household", "every_house", "serial", "franked"), 0.5
)
_PRINTED_ALL_OVER, _LONE_WEIGHT = ("magazine", "advert"), 3.5  # with no crowd, nothing shows which print is theirs
_CROWD = 2
_UNRECOGNISED = 0.1  # the share of the true letter that was found, where the view is wrong


@dataclass(frozen=True)
class Pair:
    is_same: bool
    fit_weight: float
    is_to_be_named: bool
    name_weight: float
    """The truth of `Weighing.fit` and of `Weighing.log_odds`, and how much each counts."""
    evidence: Evidence


class Guess(Scales):
    """Steers the search before anything is fitted. It does not know the answer, so the examples cannot betray it."""

    def spot_weights(self, region: RegionEvidence) -> Floats:
        spots = region.spots
        doubts = np.logaddexp(0, 2 * (spots[:, SpotFact.CHANGED] - 4)) * (1 - spots[:, SpotFact.PICTURE]) ** 2
        return np.asarray(-doubts, np.float32)

    def weigh(self, evidence: Evidence) -> Weighing:
        spots, none = tuple(map(self.spot_weights, evidence.regions)), np.zeros(len(evidence.regions), np.float32)
        face = evidence.face
        sibling = -0.1 * (face.crowd >= _CROWD and face.common_share > 0.75)  # so that its look-alikes are measured
        return Weighing(-float(np.logaddexp(0, 4 - 8 * face.found_share)), sibling, none, spots)


def day_of_mail(seed: int, number: int) -> tuple[list[FirstPass], list[SecondPass]]:
    """A few kinds of mail in the fonts of one script, in crowds or one to a mailing, through one camera."""
    rng = seeded("day", seed, number)
    kinds = Counter(pick(rng, _KINDS) for _ in range(pick(rng, (1, 2, 4, 12))))
    profile = replace(
        random_profile(rng),
        mix={kind: 2 * count for kind, count in kinds.items()},
        lone=pick(rng, (0, 0, 0.2, 0.5, 1)) if len(kinds) < 5 else pick(rng, (0.5, 1)),
        troubles=pick(rng, ("one", "one", "several", "several", "several", "severe", "severe")),
    )
    if special := _SPECIAL_DAYS.get(number % _ROUND):
        profile = replace(profile, mix={special[0]: 2}, lone=special[1], troubles="one")
    copies = _COPIES if number % _DAYS_TO_COPIES == 0 else 1
    mail = Mail(_LETTERS // copies, int(rng.integers(2**40)), profile, pick(rng, (1, 1, 2, 4)), stranger_share=0.45)
    first, second = list(map(mail.first_pass, range(mail.letters))), list(map(mail.lookup, range(_LOOKUPS)))
    for letter, copy in product(range(mail.letters), range(1, copies)):
        name = f"{first[letter].piece_id}/{copy}"
        photo = mail.second_pass(letter, (), name)
        first.append(replace(first[letter], piece_id=name, image=photo.image, dpi=photo.dpi))
    return first, [replace(photo, truth=_with_copies(photo.truth, copies)) for photo in second]


def _with_copies(piece_ids: tuple[str, ...], copies: int) -> tuple[str, ...]:
    return *piece_ids, *(f"{piece_id}/{copy}" for piece_id in piece_ids for copy in range(1, copies))


def _stored(photos: list[FirstPass]) -> Iterator[LooseLetter]:
    for photo in photos:
        try:
            found = describe(decode_image(photo.image, photo.dpi))
        except TooLittleInk:
            continue
        yield LooseLetter(photo.piece_id, None, found.ink, found.features, found.codes)


def examples(seed: int, number: int) -> list[Pair]:
    rng, (first, second) = seeded("pairs", seed, number), day_of_mail(seed, number)
    letters, segments, at_once = list(_stored(first)), list[Segment](), pick(rng, (1, 8, _LETTERS))
    for start in range(0, len(letters), at_once):  # as the anchor service seals them
        segments = list(
            filter(None, [Segment.merge([*segments, Segment.build(letters[start : start + at_once], segments)], 0)])
        )
    inks, pairs = {letter.piece_id: letter.ink for letter in letters}, list[Pair]()
    for photo in (photo for photo in second if "wrong_dpi" not in photo.conditions):
        query = Query(read_face(decode_image(photo.image, photo.dpi)))
        suspects = Suspects(query, segments, lambda *_: inks, OPEN, Guess({}), Budget())
        search(suspects, 1)
        measured, sampled = {}, set()
        for piece_id, comparison in suspects.comparisons.items():
            if piece_id not in photo.truth and not comparison.is_complete:
                if rng.random() > _PLAINLY_WRONG_KEPT:
                    continue
                sampled.add(piece_id)
            while not comparison.is_complete:
                comparison.advance()
            comparison.look_at(suspects.leads.disputed(piece_id))
            measured[piece_id] = comparison.evidence()
        pairs += labelled(photo, measured, sampled)
    return pairs


def labelled(photo: SecondPass, measured: Mapping[str, Evidence], sampled: Collection[str]) -> Iterator[Pair]:
    same = measured.keys() & photo.truth
    fitting = {name for name in measured.keys() - same if Guess({}).weigh(measured[name]).fit > COULD_BE}
    for name, evidence in measured.items():
        if name in same and evidence.face.found_share <= _UNRECOGNISED:
            continue
        if set(photo.conditions) & set(UNANSWERABLE):
            weight = _UNANSWERABLE_WEIGHT
        else:
            weight = min(2 / len(same), 1) if name in same else _OTHERS_WEIGHTS.get(photo.kind, _OTHERS_WEIGHT)
        if name in fitting and not same:
            weight /= len(fitting)  # a lookup can be matched wrongly only once
        if name not in same and photo.kind in _PRINTED_ALL_OVER and evidence.face.crowd < _CROWD:
            weight *= _LONE_WEIGHT
        if name in sampled:
            weight *= _PLAINLY_WRONG_WEIGHT
        # Of a crowd with no print of their own none is to be named, so the others need not be ruled out.
        is_bare = photo.kind == "bare_reply" and evidence.face.crowd >= _CROWD
        fit_weight = 0 if is_bare and name not in same else weight
        name_weight = 0 if len(photo.truth) >= _COPIES else weight  # copies are ambiguous, whatever their odds
        yield Pair(name in same, fit_weight, name in same and not is_bare, name_weight, evidence)
