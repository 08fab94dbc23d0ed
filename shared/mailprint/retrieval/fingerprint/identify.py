"""Decides which stored letter an image shows, if any."""

import math
from collections.abc import Sequence
from itertools import islice

import cv2
import numpy as np

from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.codes import letter_codes
from mailprint.retrieval.fingerprint.comparison import Comparison
from mailprint.retrieval.fingerprint.decision import Candidate, Decision
from mailprint.retrieval.fingerprint.inquiry import MOST_FITS, RECOGNISED, Fetch, Inquiry
from mailprint.retrieval.fingerprint.table import CodeTable
from mailprint.retrieval.fingerprint.votes import Shelf, Suspect
from mailprint.vision.decode import Scan
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.face import Face, read_face, views
from mailprint.vision.ink import extract_ink, require_ink

_MOST_VIEWS = 8


def identify(scan: Scan, shelves: Sequence[Shelf], fetch: Fetch, top: int = 5) -> tuple[Decision, Face]:
    """The decision, and the view of the letter that it was made on."""
    inquiries, faces = [], []
    for face in islice(views(scan), _MOST_VIEWS):
        faces.append(face)
        try:
            require_ink(face)
        except TooLittleInk:
            continue
        inquiries.append(Inquiry(face, shelves, fetch, top))
        if inquiries[-1].fitting or inquiries[-1].similarity >= RECOGNISED:
            break
    if not inquiries:
        return Decision("no_match", (), reason="too_little_ink"), faces[0]
    best = max(inquiries, key=lambda inquiry: (bool(inquiry.fitting), inquiry.similarity))
    return _decision(best, top), best.query.face


def _decision(inquiry: Inquiry, top: int) -> Decision:
    candidates = {suspect.piece_id: Candidate(suspect.piece_id, _vote_score(suspect)) for suspect in inquiry.shortlist}
    fitting = inquiry.fitting[:MOST_FITS]
    scores = {comparison: (comparison in fitting) + _score(comparison) for comparison in inquiry.compared.values()}
    count = max(top, len(fitting))
    for comparison in sorted(scores, key=scores.__getitem__, reverse=True)[:count]:
        piece_id, score = comparison.suspect.piece_id, round(scores[comparison], 5)
        candidates[piece_id] = Candidate(piece_id, score, comparison in fitting, comparison.evidence())
    listed = tuple(sorted(candidates.values(), key=lambda candidate: -candidate.score)[:count])
    if len(fitting) == 1:
        return Decision("match", listed, _confidence(fitting[0]))
    return Decision("ambiguous", listed) if fitting else Decision("no_match", listed, reason="unknown")


def _vote_score(suspect: Suspect) -> float:
    return round(0.1 * suspect.votes / (suspect.votes + 200), 5)


def _score(comparison: Comparison) -> float:
    """Under 1, and above the score of the votes alone."""
    unchanged = 1 / (1 + math.exp(comparison.excess / 8))
    return _vote_score(comparison.suspect) + 0.9 * comparison.similarity * unchanged


def _confidence(comparison: Comparison) -> float:
    doubt = 0.03 * math.exp(comparison.excess) + 0.005 * comparison.partly_covered
    return round(1 - doubt - 0.0001, 4)


class _Alone:
    def __init__(self, ink: Ink) -> None:
        self.codes = CodeTable.merge([CodeTable.build([letter_codes(ink)])], [np.ones(1, bool)])

    def piece_id(self, row: int) -> str:
        return str(row)


def warm_up() -> None:
    """Looks up a small drawing and its neighbour, so that no real lookup waits for a kernel to load."""

    def card(house: int) -> Scan:
        grey = np.full((320, 640), 230, np.uint8)
        for line, text in enumerate(("Mailprint warms up", f"{house} Kernel Lane", "Cache 10245")):
            cv2.putText(grey, text, (100, 110 + 40 * line), cv2.FONT_HERSHEY_SIMPLEX, 1, 30, 2)
        return Scan(grey, 200)

    ink = extract_ink(read_face(card(38)))
    for house in (17, 38):
        identify(card(house), [_Alone(ink)], lambda ids: dict.fromkeys(ids, ink.to_bytes()))
