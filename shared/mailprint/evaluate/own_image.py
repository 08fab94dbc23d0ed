"""What the first passes alone can tell: a stored letter is looked up by its own image, with and without itself."""

from collections.abc import Sequence
from dataclasses import dataclass

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.corpus import Corpus
from mailprint.retrieval.fingerprint.decide import MATCH, Candidate


@dataclass(frozen=True)
class Standing:
    """How one letter stands among the others."""

    letter: str
    twins: tuple[str, ...] = ()
    """Other letters that its image cannot tell from it, and fits well enough to name."""
    has_nothing_of_its_own: bool = False
    """It has no twin, and yet not even its own image names it."""
    taken_for: str | None = None
    """The letter that it matches when it is left out, though it has no twin: a wrong match."""


@dataclass(frozen=True)
class OwnImageTrial:
    corpus: Corpus
    archive: Archive
    numbers: Sequence[int]

    def __call__(self, index: int) -> Standing:
        letter = self.corpus.letter(self.numbers[index])
        scan = letter.scan()
        among_all = self.archive.identify(scan)
        rivals = [each for each in among_all.candidates if each.fits and each.piece_id != letter.name]
        with self.archive.leaving_out(letter.name):
            left_out = self.archive.identify(scan)
        taken_for = left_out.candidates[0].piece_id if left_out.status == "match" else None
        if twins := tuple(each.piece_id for each in rivals if each.piece_id == taken_for or _could_be_named(each)):
            return Standing(letter.name, twins)
        return Standing(letter.name, (), among_all.status != "match", taken_for)


def _could_be_named(candidate: Candidate) -> bool:
    return bool(candidate.weighed and candidate.weighed.weighing.log_odds >= MATCH)
