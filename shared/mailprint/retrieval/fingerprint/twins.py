"""Once a letter fits, seeks the others that fit too. To miss one would make a guess look like a match."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import count, islice
from statistics import median

from mailprint.retrieval.fingerprint.index.votes import Suspect
from mailprint.retrieval.fingerprint.suspects import MOST_LISTED, NEARLY_AS_MANY, Suspects

_MOST_PROVEN = 5  # of identical letters; the rest are listed by their votes
_LEAST_SHARE, _USUAL_SHARE = 0.06, 0.4  # of the best letter's votes, for a twin
_VOTES_ONCE_SEALED = 1000  # a letter that still has all of its codes gets far more than its sealed twin can
_FEW_VOTES = 150  # in a large store, chance gives many letters a good share of these
_PATIENCE = 2  # failures in a row
_GLANCES_AT_ONCE = 8
_TWINS_APART, _LOOKS_ALIKE = 0.08, 0.14  # in the correlation of a glance
_HAS_ITS_OWN = -0.03  # the weight of a sibling
_A_WORD = 3  # rare codes in a row; one of many copies has scattered ones by chance


def seek_twins(suspects: Suspects) -> None:
    twins = _Twins(suspects)
    twins.seek_by_votes()
    twins.seek_by_its_ink()
    twins.seek_in_the_street()
    twins.settle_the_doubtful()


class _Twins:
    def __init__(self, suspects: Suspects) -> None:
        self._suspects, best = suspects, suspects.fits[0]
        rare_run = max(region.facts.rare_run for region in best.evidence.regions)
        self._best, self._has_its_own = best.suspect, best.weighing.sibling >= _HAS_ITS_OWN and rare_run >= _A_WORD
        self._rarest = suspects.tally.rarest(best.suspect)
        self._doubtful: dict[str, Suspect] = {}

    def seek_by_votes(self) -> None:
        suspects, tried = self._suspects, set(self._suspects.weighed)
        least = _LEAST_SHARE * min(_VOTES_ONCE_SEALED / self._best.votes, 1)
        for number in count():
            # The index keeps few codes of print that many letters have, so one of many twins may get next to no votes.
            may_be_many = suspects.standing > 1 or not self._has_its_own
            rivals = suspects.tally.ranked_as_twins(self._best, self._rarest, 0 if may_be_many else least)
            untried = suspects.stored((each for each in rivals if each.piece_id not in tried), _GLANCES_AT_ONCE)
            if suspects.standing > MOST_LISTED or not (batch := list(islice(untried, _GLANCES_AT_ONCE))):
                return
            tried.update(each.piece_id for each in batch)
            standing = suspects.standing
            self._go_through(likely := self._likely(batch))
            self._go_through(self._with_more_codes(likely))
            if suspects.standing == standing and not (number == 0 and suspects.is_level(batch[-1])):
                return

    def seek_by_its_ink(self) -> None:
        """Where marks cover a letter's own print, the query's votes single out neither it nor its twin."""
        suspects = self._suspects
        if self._best.votes < _FEW_VOTES and suspects.standing <= _MOST_PROVEN and not suspects.budget.is_spent:
            self._go_through(islice(suspects.alike(suspects.fits[0]), _PATIENCE))

    def seek_in_the_street(self) -> None:
        """There a twin from another camera can have the fewest votes of all."""
        suspects = self._suspects
        if not suspects.budget.is_spent and (lead := suspects.leads.nearly_the_same()):
            least = suspects.glance(suspects.fits[0].suspect, lead.glyphs) - _TWINS_APART
            crowd = islice(suspects.crowd(lead, _GLANCES_AT_ONCE), _GLANCES_AT_ONCE)
            glanced = sorted(((suspects.glance(each, lead.glyphs), each) for each in crowd), key=lambda each: -each[0])
            self._go_through(each for likeness, each in glanced if likeness >= least)

    def settle_the_doubtful(self) -> None:
        """A full list can do without them."""
        for suspect in self._doubtful.values():
            if self._suspects.standing <= MOST_LISTED:
                self._suspects.measure(suspect)

    def _likely(self, rivals: Sequence[Suspect]) -> Sequence[Suspect]:
        """Those that, at a glance, have the best letter's rarest glyphs too. The likeliest comes first."""
        is_close = rivals[0].votes >= _USUAL_SHARE * self._best.votes  # a glance can err, so it is measured anyway
        likeness = {each.piece_id: self._glance(each) for each in rivals[is_close:]}
        # If it seems to have no print of its own, the places where any others differ will show whether that is so.
        takes_any = not self._has_its_own and len(self._suspects.fits) < _MOST_PROVEN
        alike = (each for each in rivals[is_close:] if takes_any or likeness[each.piece_id] >= self._least_likeness)
        return [*rivals[:is_close], *sorted(alike, key=lambda each: -likeness[each.piece_id])]

    @cached_property
    def _least_likeness(self) -> float:
        return self._glance(self._best) - _LOOKS_ALIKE

    def _glance(self, suspect: Suspect) -> float:
        return self._suspects.glance(suspect, self._rarest, self._suspects.comparisons[self._best.piece_id].placement)

    def _with_more_codes(self, rivals: Sequence[Suspect]) -> list[Suspect]:
        """Those with more of the query's codes than any rival that failed, the most first."""
        weighed = self._suspects.weighed
        failed = (each for each in rivals if each.piece_id in weighed and not weighed[each.piece_id].could_be)
        most = max((each.agreeing for each in failed), default=0)
        return sorted((each for each in rivals if each.agreeing > most), key=lambda each: -each.agreeing)

    def _go_through(self, rivals: Iterable[Suspect]) -> None:
        """Measures them until several in a row fail. Once some fit, those with as many codes are only listed."""
        suspects, failures = self._suspects, 0
        for rival in rivals:
            if suspects.standing > MOST_LISTED or failures >= _PATIENCE:
                return
            if len(suspects.fits) < _MOST_PROVEN or rival.piece_id in suspects.weighed or suspects.budget.is_spent:
                suspects.measure(rival)
            elif rival.agreeing >= NEARLY_AS_MANY * median(fit.suspect.agreeing for fit in suspects.fits):
                suspects.unsettled[rival.piece_id] = rival
            else:
                self._doubtful[rival.piece_id] = rival
                continue
            failures = 0 if suspects.stands(rival) else failures + 1
