"""The search for one view of a query: votes, comparisons, and closer searches where letters look alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.codes import QueryCodes, codes_at, query_codes
from mailprint.retrieval.fingerprint.comparison import Comparison
from mailprint.retrieval.fingerprint.proof import is_proven
from mailprint.retrieval.fingerprint.query import Query
from mailprint.retrieval.fingerprint.votes import THOROUGH, Shelf, Suspect, Tally
from mailprint.vision.face import Face

Fetch = Callable[[Sequence[str]], Mapping[str, bytes]]
"""Gives the stored ink of those letters that are still open."""

MOST_FITS = 100
RECOGNISED = 0.6
"""An address this similar shows that the view is right, whatever letter it is."""
_CONTENDERS = 6  # compared from the first search
_CLOSER_CONTENDERS = 3  # from each ranking of a closer search
_CONTENDING = 0.45  # share of a fitting letter's votes that makes another worth comparing
_FAINT_TWIN = 0.12
_CLOSER_SEARCHES = 3
_SAME_BUT_A_GLYPH = 0.9  # the similarity at which a closer search has had its best chance
_MOST_FETCHED = 400  # from one search, however many turn out to be closed
_CODE_REACH = np.array([5.5, 1.6]) * MM / COARSE  # a code this near a spot has it in its patch
_SPOT_GRID = np.stack(np.meshgrid(np.arange(-8, 9), np.arange(-3, 3.1, 1.5)), axis=-1).reshape(-1, 2)


class Inquiry:
    def __init__(self, face: Face, shelves: Sequence[Shelf], fetch: Fetch, top: int) -> None:
        self.query, self._shelves, self._fetch = Query(face), shelves, fetch
        self._codes = query_codes(face)
        self._inks: dict[str, bytes | None] = {}
        self.compared: dict[str, Comparison] = {}
        self.shortlist = self._open(Tally(self._codes, shelves).ranked(), max(top, _CONTENDERS))
        self._compare(self.shortlist[:_CONTENDERS], until_look_alike=True)
        self._search_look_alikes()
        fitting = self._fitting()
        if len(fitting) > 2 or any(comparison.partly_covered for comparison in fitting):
            self._search_twins()
        self._doubt_where_rivals_differ()
        self.fitting = [
            comparison for comparison in self._fitting() if is_proven(comparison, self.query, self._rivals())
        ]

    @property
    def similarity(self) -> float:
        return max((comparison.similarity for comparison in self.compared.values()), default=0)

    def _fitting(self) -> list[Comparison]:
        return [comparison for comparison in self.compared.values() if comparison.fits]

    def _rivals(self) -> Iterator[Comparison]:
        """The shortlist's letters that do not fit, compared only when asked for."""
        return (rival for rival in map(self._comparison, self.shortlist[:_CONTENDERS]) if not rival.fits)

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
        known = self.compared.get(suspect.piece_id)
        if known is None or (known.similarity == 0 and suspect.votes > known.suspect.votes):
            ink = known.ink if known else Ink.from_bytes(self._inks[suspect.piece_id] or b"")
            known = self.compared[suspect.piece_id] = Comparison(ink, suspect, self.query, leading=not self.compared)
        return known

    def _compare(self, ranked: list[Suspect], until_look_alike: bool = False) -> None:
        leader = None
        for suspect in ranked:
            if leader and not _contends(suspect, leader):
                continue
            comparison = self._comparison(suspect)
            if comparison.fits:
                leader = leader or comparison
            elif until_look_alike and not leader and _is_look_alike(comparison):
                break

    def _search_look_alikes(self) -> None:
        """A street's letters share nearly every code, so the codes at the spots where they differ must outvote those."""
        searched: list[Comparison] = []
        for _ in range(_CLOSER_SEARCHES):
            look_alikes = filter(_is_look_alike, self.compared.values())
            nearest = max(look_alikes, key=lambda comparison: comparison.similarity, default=None)
            if nearest is None or nearest in searched:
                return
            places = nearest.differences()
            tally = self._tally_around(places)
            self._compare(self._open(tally.ranked(), _CLOSER_CONTENDERS))
            if not self._fitting():
                by_spot = tally.ranked_by_spot(self._codes_across(places[0]))
                untried = (suspect for suspect in by_spot if suspect.piece_id not in self.compared)
                self._compare(self._open(untried, _CLOSER_CONTENDERS))
            if self._fitting() or nearest.similarity >= _SAME_BUT_A_GLYPH:
                return
            searched.append(nearest)

    def _tally_around(self, places: Floats) -> Tally:
        reaches = (np.abs(self._codes.points[:, None] - places) / _CODE_REACH).max(axis=2).min(axis=1)
        around = reaches < 6
        codes = QueryCodes(self._codes.words[around], self._codes.certainty[around])
        return Tally(codes, self._shelves, THOROUGH, np.where(reaches[around] < 1, 1, 0.1).astype(np.float32))

    def _codes_across(self, place: Floats) -> QueryCodes:
        """Codes all over one glyph, since a round digit's keypoint falls on either side of it by chance."""
        points = self._codes.points
        on_line = np.exp(-np.square((points - place) / _CODE_REACH).sum(axis=1)) + 1e-9
        return codes_at(self.query.face, _SPOT_GRID + np.array([place[0], np.average(points[:, 1], weights=on_line)]))

    def _search_twins(self) -> None:
        """Lists every letter that fits, until a run of suspects does not."""
        ranked, failures = Tally(self._codes, self._shelves, THOROUGH).ranked(), 0
        while len(self._fitting()) < MOST_FITS and (batch := self._open(ranked, _CONTENDERS)):
            for suspect in batch:
                failures = 0 if self._comparison(suspect).fits else failures + 1
            if failures >= _CLOSER_CONTENDERS:
                return

    def _doubt_where_rivals_differ(self) -> None:
        if places := [rival.differences() for rival in filter(_is_look_alike, self.compared.values())]:
            for comparison in self._fitting():
                comparison.doubt(np.concatenate(places))


def _is_look_alike(comparison: Comparison) -> bool:
    return comparison.similarity >= RECOGNISED and len(comparison.differences()) > 0


def _contends(suspect: Suspect, leader: Comparison) -> bool:
    """Whether the suspect could be the twin of a letter that fits. One from a rough camera gets few votes."""
    share = suspect.votes / leader.suspect.votes
    if not _FAINT_TWIN <= share < _CONTENDING:
        return share >= _CONTENDING
    x, y, width, height = (side / COARSE for side in leader.checks[0].place)
    across, down = suspect.pairs[:, 2] - x, suspect.pairs[:, 3] - y
    lines = down[(across >= 0) & (across < width) & (down >= 0) & (down < height)]
    return len(lines) >= 6 and bool(lines.std() > MM / COARSE)  # on several lines, so not just the town
