"""Files of several pages, as two-sided cameras make them.

Each page is stored and searched for by itself. A mailing's letters often have the same back, so one page that fits is
not enough: the other pages must fit too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mailprint.record.arrays import Pixels
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.decide import Candidate, Decision
from mailprint.retrieval.fingerprint.identify import identify, identify_among
from mailprint.retrieval.fingerprint.index.codes import letter_codes, unpack
from mailprint.retrieval.fingerprint.index.holders import Indexed, table_of_all
from mailprint.retrieval.fingerprint.index.table import CodeTable
from mailprint.retrieval.fingerprint.suspects import Fetch
from mailprint.vision.decode import Scan
from mailprint.vision.face import Face
from mailprint.vision.scale import Size

_A_CROWD = 2  # letters; among so many, the store shows which print is a letter's own
_CORNER = 0.25  # of the width and the height
_BY_WORTH = ("match", "ambiguous", "closed", "differs", "not_enough", "never_seen")


class Page(NamedTuple):
    decision: Decision
    face: Face


@dataclass(frozen=True)
class _OnePage:
    """An index of nothing else."""

    codes: CodeTable
    states: Pixels
    common_sizes: Sequence[tuple[Size, int]] = ()

    def piece_id(self, row: int) -> str:
        return "page"


def _compared(face: Face, page: Ink) -> Decision:
    page = replace(page, other_pages=())
    index = _OnePage(table_of_all([unpack(letter_codes(page))[1]]), np.zeros(1, np.uint8))
    return identify_among(face, [index], lambda *_: {"page": page.to_bytes()})


def likeness_to_a_front(page: Ink) -> tuple[bool, int]:
    """A front has its postage in a corner, and more blocks of print than a back."""
    boxes, size = np.array([region.box for region in page.regions]), np.array(page.size)
    from_the_middle = np.abs((boxes[:, :2] + boxes[:, 2:] / 2) / size - 0.5)
    return bool((from_the_middle > _CORNER).all(axis=1).any()), len(boxes)


def identify_pages(scan: Scan, segments: Sequence[Indexed], fetch: Fetch, top: int) -> Page:
    """The decision, and the page that it was made on."""
    pages = [Page(*identify(each, segments, fetch, top)) for each in scan.pages]
    inked = [page for page in pages if page.decision.reason != "too_little_ink"] or pages[:1]
    checked = [_checked(page, [other.face for other in inked if other is not page]) for page in inked]
    best = min(checked, key=_rank)
    matches = {each.candidates[0].piece_id: each.candidates[0] for each, _ in checked if each.status == "match"}
    return Page(Decision("ambiguous", tuple(matches.values())), best.face) if len(matches) > 1 else best


def _rank(page: Page) -> tuple[int, int]:
    """Of pages that say as much, the front comes first."""
    decision, named = page.decision, page.decision.named
    return _BY_WORTH.index(decision.why or decision.status), named.weighed.page if named and named.weighed else 0


def _checked(page: Page, other_faces: Sequence[Face]) -> Page:
    """Withdraws the letter that this page names, unless its other pages bear that out."""
    decision, named = page.decision, page.decision.named
    if not named or _is_borne_out(named, other_faces):
        return page
    candidates = tuple(replace(each, fits=False, score=each.score - each.fits) for each in decision.candidates)
    refusal = Decision("no_match", candidates, reason="unknown", closest=named.piece_id)
    return Page(replace(refusal, why="differs" if other_faces else "not_enough"), page.face)


def _is_borne_out(named: Candidate, other_faces: Sequence[Face]) -> bool:
    if not (weighed := named.weighed):
        return False
    if not other_faces:
        return weighed.page == 0 or weighed.evidence.face.crowd >= _A_CROWD
    found = sum(any(_compared(face, page).status == "match" for face in other_faces) for page in weighed.other_pages)
    return found >= min(len(weighed.other_pages), len(other_faces))
