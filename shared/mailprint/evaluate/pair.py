"""Whether two images show the same letter: a lookup of one in a store that holds only the other."""

from dataclasses import dataclass

from mailprint.evaluate.archive import Letter
from mailprint.record.arrays import Pixels
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.decision import Decision, Evidence
from mailprint.retrieval.fingerprint.picture import draw_evidence, query_picture
from mailprint.retrieval.lookup import Description, retrieve
from mailprint.retrieval.segment import Segment
from mailprint.vision.decode import Scan
from mailprint.vision.face import Face


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    stored: Ink
    query: Face

    @property
    def evidence(self) -> Evidence | None:
        """None if the two have too little in common to be laid over each other."""
        return next((candidate.evidence for candidate in self.decision.candidates), None)

    def picture(self) -> Pixels:
        return draw_evidence(self.stored, query_picture(self.query), self.evidence)


def compare(first: Description, second: Scan) -> Verdict:
    shelf = Segment.build([Letter("first", None, first.ink, first.features, first.codes)])
    decision, face = retrieve(second, "fingerprint", [shelf], lambda ids: dict.fromkeys(ids, first.ink))
    assert isinstance(decision, Decision)
    return Verdict(decision, Ink.from_bytes(first.ink), face)
