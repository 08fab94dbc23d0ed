"""Whether two images show the same letter: a lookup of one in a store that holds only the other."""

from dataclasses import dataclass

from mailprint.record.arrays import Pixels
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.account import Account
from mailprint.retrieval.fingerprint.decide import Decision
from mailprint.retrieval.fingerprint.explain import account_of
from mailprint.retrieval.fingerprint.picture import draw_account, query_picture
from mailprint.retrieval.lookup import Description, LooseLetter, retrieve
from mailprint.retrieval.segment import Segment
from mailprint.vision.decode import Scan
from mailprint.vision.face import Face


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    stored: Ink
    query: Face

    @property
    def account(self) -> Account | None:
        """None if the two have too little in common to be laid over each other."""
        return next((account_of(each.weighed) for each in self.decision.candidates if each.weighed), None)

    def picture(self) -> Pixels:
        return draw_account(self.stored, query_picture(self.query), self.account)


def compare(first: Description, second: Scan) -> Verdict:
    segment = Segment.build([LooseLetter("first", None, first.ink, first.features, first.codes)])
    decision, face = retrieve(second, "fingerprint", [segment], lambda ids, _: dict.fromkeys(ids, first.ink))
    assert isinstance(decision, Decision)
    return Verdict(decision, Ink.from_bytes(first.ink), face)
