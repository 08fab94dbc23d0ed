"""Decides which stored letter an image shows: votes, then comparisons, then a closer search among look-alikes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.codes import letter_codes, query_codes
from mailprint.retrieval.fingerprint.comparison import Comparison
from mailprint.retrieval.fingerprint.decision import Candidate, Decision
from mailprint.retrieval.fingerprint.overlay import Query
from mailprint.retrieval.fingerprint.table import CodeTable
from mailprint.retrieval.fingerprint.votes import THOROUGH, Shelf, Suspect, suspects
from mailprint.vision.decode import Scan
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.face import Face, read_face, views
from mailprint.vision.ink import extract_ink, require_ink

Fetch = Callable[[Sequence[str]], Mapping[str, bytes]]
"""Gives the stored ink of those letters that are still open."""

MOST_FITS = 100
_CONTENDERS = 6  # compared from one search
_CONTENDING = 0.35  # share of the leader's votes that makes a letter worth comparing
_CLOSER_SEARCHES = 3
_MOST_VIEWS = 8
_MOST_FETCHED = 400  # from one search, however many turn out to be closed
_CODE_REACH = np.array([5.5, 1.6]) * MM / COARSE  # a code this near a spot has it in its patch
_RECOGNISED = 0.6  # an address this similar shows that the view is right, whatever letter it is


def identify(scan: Scan, shelves: Sequence[Shelf], fetch: Fetch, top: int = 5) -> tuple[Decision, Face]:
    """The decision, and the view of the letter that it was made on."""
    inquiries, faces = [], []
    for face in islice(views(scan), _MOST_VIEWS):
        faces.append(face)
        try:
            require_ink(face)
        except TooLittleInk:
            continue
        inquiries.append(_Inquiry(face, shelves, fetch, top))
        if inquiries[-1].fitting or inquiries[-1].similarity >= _RECOGNISED:
            break
    if not inquiries:
        return Decision("no_match", (), reason="too_little_ink"), faces[0]
    best = max(inquiries, key=lambda inquiry: (bool(inquiry.fitting), inquiry.similarity))
    return best.decision(top), best.query.face


class _Inquiry:
    """The search for one view of the query."""

    def __init__(self, face: Face, shelves: Sequence[Shelf], fetch: Fetch, top: int) -> None:
        self.query, self._shelves, self._fetch = Query(face), shelves, fetch
        self._codes = query_codes(face)
        self._inks: dict[str, bytes | None] = {}
        self._compared: dict[str, Comparison] = {}
        self._shortlist = self._open(suspects(self._codes, shelves), max(top, _CONTENDERS))
        self._compare(self._shortlist[:_CONTENDERS], until_look_alike=True)
        self._search_look_alikes()
        if len(self.fitting) > 1 or any(comparison.partly_covered for comparison in self.fitting):
            self._search_twins()

    @property
    def fitting(self) -> list[Comparison]:
        return [comparison for comparison in self._compared.values() if comparison.fits]

    @property
    def similarity(self) -> float:
        return max((comparison.similarity for comparison in self._compared.values()), default=0)

    def _open(self, ranked: Iterator[Suspect], count: int) -> list[Suspect]:
        """The first `count` that are still open."""
        found: list[Suspect] = []
        ranked, size = islice(ranked, _MOST_FETCHED), count
        while len(found) < count and (batch := list(islice(ranked, size))):
            if unknown := [suspect.piece_id for suspect in batch if suspect.piece_id not in self._inks]:
                self._inks |= dict.fromkeys(unknown) | dict(self._fetch(unknown))
            found += [suspect for suspect in batch if self._inks[suspect.piece_id]]
            size *= 2
        return found[:count]

    def _comparison(self, suspect: Suspect) -> Comparison:
        known = self._compared.get(suspect.piece_id)
        if known is None or (known.similarity < _RECOGNISED and not known.fits and suspect is not known.suspect):
            ink = known.ink if known else Ink.from_bytes(self._inks[suspect.piece_id] or b"")
            known = Comparison.of(ink, suspect, self.query, leading=not self._compared)
            self._compared[suspect.piece_id] = known
        return known

    def _compare(self, ranked: list[Suspect], until_look_alike: bool = False) -> None:
        for suspect in ranked:
            if suspect.votes < _CONTENDING * ranked[0].votes:
                break
            if len(self._comparison(suspect).differences()) and until_look_alike:
                break

    def _search_look_alikes(self) -> None:
        """A street's letters share nearly every code, so only the codes at the spots where they differ may vote."""
        searched: set[str] = set()
        for _ in range(_CLOSER_SEARCHES):
            look_alikes = [comparison for comparison in self._compared.values() if len(comparison.differences())]
            if not look_alikes:
                return
            nearest = max(look_alikes, key=lambda comparison: comparison.similarity)
            if nearest.suspect.piece_id in searched:
                break
            searched.add(nearest.suspect.piece_id)
            self._compare(self._open(self._focused(nearest.differences()), _CONTENDERS))
            if self.fitting:
                break
        places = np.concatenate([comparison.differences() for comparison in self._compared.values()])
        for comparison in self.fitting:
            comparison.doubt(places)

    def _focused(self, places: Floats) -> Iterator[Suspect]:
        reaches = (np.abs(self._codes.points[:, None] - places) / _CODE_REACH).max(axis=2).min(axis=1)
        around = reaches < 6
        weights = np.where(reaches[around] < 1, 1, 0.1).astype(np.float32)
        return suspects(self._codes.chosen(around), self._shelves, THOROUGH, weights)

    def _search_twins(self) -> None:
        """Lists every letter that fits, until a run of suspects does not."""
        failures = 0
        for suspect in self._open(suspects(self._codes, self._shelves, THOROUGH), MOST_FITS + _CONTENDERS):
            failures = 0 if self._comparison(suspect).fits else failures + 1
            if failures >= _CONTENDERS:
                return

    def decision(self, top: int) -> Decision:
        candidates = {
            suspect.piece_id: Candidate(suspect.piece_id, _vote_score(suspect)) for suspect in self._shortlist
        }
        ranked = sorted(self._compared.values(), key=_score, reverse=True)
        count = min(len(self.fitting), MOST_FITS)
        for comparison in ranked[: max(top, count)]:
            piece_id = comparison.suspect.piece_id
            candidates[piece_id] = Candidate(piece_id, _score(comparison), comparison.fits, comparison.evidence())
        listed = tuple(sorted(candidates.values(), key=lambda candidate: -candidate.score)[: max(top, count)])
        if count == 1:
            return Decision("match", listed, _confidence(ranked[0]))
        return Decision("ambiguous", listed) if count else Decision("no_match", listed, reason="unknown")


def _vote_score(suspect: Suspect) -> float:
    return round(0.1 * suspect.votes / (suspect.votes + 200), 5)


def _score(comparison: Comparison) -> float:
    """Above 1 for a letter that fits; under 0.1 for one that has only votes."""
    unchanged = 1 / (1 + math.exp(comparison.excess / 8))
    return round(comparison.fits + _vote_score(comparison.suspect) + 0.9 * comparison.similarity * unchanged, 5)


def _confidence(comparison: Comparison) -> float:
    doubt = 0.03 * math.exp(comparison.excess) + 0.005 * comparison.partly_covered
    return round(1 - doubt - 0.0001, 4)


class _Alone:
    def __init__(self, ink: Ink) -> None:
        self.codes = CodeTable.merge([CodeTable.build([letter_codes(ink)])], [np.ones(1, bool)])

    def piece_id(self, row: int) -> str:
        return str(row)


def warm_up() -> None:
    """Identifies a small drawing, so that no real lookup waits for a kernel to load."""
    card = np.full((320, 640), 230, np.uint8)
    for line, text in enumerate(("Mailprint warms up", "38 Kernel Lane", "Cache 10245")):
        cv2.putText(card, text, (100, 110 + 40 * line), cv2.FONT_HERSHEY_SIMPLEX, 1, 30, 2)
    scan = Scan(card, 200)
    ink = extract_ink(read_face(scan))
    identify(scan, [_Alone(ink)], lambda ids: dict.fromkeys(ids, ink.to_bytes()))
