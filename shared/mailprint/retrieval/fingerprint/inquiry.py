"""The search for one view of a query: votes, comparisons, and closer searches where letters look alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from operator import attrgetter

import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.codes import QueryCodes, codes_at
from mailprint.retrieval.fingerprint.comparison import Comparison
from mailprint.retrieval.fingerprint.proof import proven
from mailprint.retrieval.fingerprint.query import Query, within
from mailprint.retrieval.fingerprint.votes import THOROUGH, Shelf, Suspect, Tally
from mailprint.vision.face import Face

Fetch = Callable[[Sequence[str]], Mapping[str, bytes]]
"""Gives the stored ink of those letters that are still open."""

MOST_FITS = 100
RECOGNISED = 0.6
"""An address this similar shows that the view is right, whatever letter it is."""

# How many letters are compared from the first search, from a closer one, and from a search of one glyph.
_CONTENDERS, _CLOSER_CONTENDERS, _SPOT_CONTENDERS = 6, 3, 12
_ALWAYS_COMPARED, _SOME_OF_AN_ADDRESS = 2, 0.3
_MOST_FETCHED = 400  # from one search, however many turn out to be closed

# The share of a fitting letter's votes from which another may be its twin, and from which it is always compared.
_FAINT_TWIN, _CONTENDING = 0.12, 0.45

# The similarities from which a letter that does not fit is a lead.
_FAINT_LIKENESS, _CLEAR_LIKENESS, _SAME_BUT_A_GLYPH = 0.4, 0.75, 0.9
_GLYPH_SPOTS = 6  # the most changed spots that one glyph makes
_BEYOND_DOUBT = -1.5  # a fit this far inside its limit ends the search

_CODE_REACH = np.array([5.5, 1.6]) * MM / COARSE  # a code this near a spot has it in its patch
_SPOT_GRID = np.stack(np.meshgrid(np.arange(-18, 19), np.arange(-3, 3.1, 1.5)), axis=-1).reshape(-1, 2)


class Inquiry:
    def __init__(self, face: Face, shelves: Sequence[Shelf], fetch: Fetch, top: int) -> None:
        self._shelves, self._fetch = shelves, fetch
        self.query = Query(face)
        self._codes = self.query.codes
        self._inks: dict[str, bytes | None] = {}
        self.compared: dict[str, Comparison] = {}
        tally = Tally(self._codes, shelves, weights=self.query.weights)
        self.query.common = self._codes.points[tally.crowded]
        self.shortlist = self._open(tally.ranked(), max(top, _CONTENDERS))
        self._compare_shortlist()
        self._search_look_alikes()
        fitting = self._fitting()
        if len(fitting) > 2 or any(comparison.partly_covered for comparison in fitting):
            self._search_twins()
        self._doubt_where_rivals_differ()
        self.fitting = proven(list(self.compared.values()), self.query, self._rivals())

    @property
    def similarity(self) -> float:
        return max((comparison.similarity for comparison in self.compared.values()), default=0)

    def _fitting(self) -> list[Comparison]:
        return [comparison for comparison in self.compared.values() if comparison.fits]

    def _rivals(self) -> Iterator[Comparison]:
        """Letters that do not fit: those compared so far, the most alike first, then the rest of the shortlist."""
        known = sorted(self.compared.values(), key=lambda comparison: -comparison.similarity)
        others = (self._comparison(suspect) for suspect in self.shortlist if suspect.piece_id not in self.compared)
        return (rival for rival in chain(known, others) if not rival.fits)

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

    def _compare_shortlist(self) -> None:
        """Passes over letters that share only a word or a town with the address, and stops at a look-alike."""
        leader, least = None, _SOME_OF_AN_ADDRESS
        for rank, suspect in enumerate(self.shortlist[:_CONTENDERS]):
            if leader and not _contends(suspect, leader):
                continue
            if (leader or rank >= _ALWAYS_COMPARED) and self.query.address_share(suspect.pairs) < least:
                continue
            comparison = self._comparison(suspect)
            if not leader and comparison.fits:
                leader, least = comparison, _CONTENDING * self.query.address_share(suspect.pairs)
            elif not leader and self._is_look_alike(comparison):
                break

    def _compare(self, ranked: list[Suspect]) -> None:
        leader = None
        for suspect in ranked:
            if (not leader or _contends(suspect, leader)) and (comparison := self._comparison(suspect)).fits:
                leader = leader or comparison

    def _is_look_alike(self, comparison: Comparison) -> bool:
        """Where many letters share the query's print, the votes are a lottery, and a poorer likeness is a lead too."""
        if comparison.similarity < _FAINT_LIKENESS or not len(comparison.differences()):
            return False
        return comparison.similarity >= _CLEAR_LIKENESS or self.query.is_common(comparison.checks[0].place)

    def _search_look_alikes(self) -> None:
        """A street's letters share nearly every code, so the codes where they differ must outvote the rest."""
        for closer_search in (self._by_line_ends, self._by_votes, self._by_differences, self._by_likely_glyphs):
            look_alikes = filter(self._is_look_alike, self.compared.values())
            if (nearest := max(look_alikes, key=attrgetter("similarity"), default=None)) is None:
                return
            places = nearest.differences()
            if len(places) <= _GLYPH_SPOTS and nearest.similarity >= _SAME_BUT_A_GLYPH:
                self._search_glyph(places)
                break
            if self._fitting():
                return
            self._compare(closer_search(nearest))
        if not self._fitting():
            self._compare(self.shortlist[:_CLOSER_CONTENDERS])

    def _by_line_ends(self, nearest: Comparison) -> list[Suspect]:
        """A longer house number moves its whole line, and then the differences mislead."""
        points = self._codes.points[within(self._codes.points, nearest.checks[0].place)]
        across, down = np.moveaxis(points - points[:, None], 2, 0)
        on_line = np.abs(down) <= _CODE_REACH[1]
        ends = points[~(on_line & (across < 0)).any(axis=1) | ~(on_line & (across > 0)).any(axis=1)]
        return self._untried(self._tally_around(ends).ranked())

    def _by_votes(self, _nearest: Comparison) -> list[Suspect]:
        return self.shortlist[:_CONTENDERS]

    def _by_differences(self, nearest: Comparison) -> list[Suspect]:
        return self._untried(self._tally_around(nearest.differences()).ranked())

    def _by_likely_glyphs(self, nearest: Comparison) -> list[Suspect]:
        """Among marks or in a line that moved, the glyph is the largest difference, or the first or last of them."""
        places = nearest.differences()
        likely = places[[0, int(places[:, 0].argmin()), int(places[:, 0].argmax())]]
        return self._untried(self._tally_around(places).ranked_by_spot(self._codes_across(likely)))

    def _search_glyph(self, places: Floats) -> None:
        tally = self._tally_around(places)
        if self._has_sure_fit():  # only its twins and nearest rivals are wanted
            self._compare(self._open(tally.ranked(), _CLOSER_CONTENDERS))
            if self._has_sure_fit():
                return
        ranked = self._open(tally.ranked_by_spot(self._codes_across(places[:1])), _SPOT_CONTENDERS)
        for start in range(0, len(ranked), _CLOSER_CONTENDERS):
            self._compare(ranked[start : start + _CLOSER_CONTENDERS])
            if self._has_sure_fit():
                return

    def _has_sure_fit(self) -> bool:
        self._doubt_where_rivals_differ()
        return any(comparison.excess <= _BEYOND_DOUBT for comparison in self._fitting())

    def _untried(self, ranked: Iterator[Suspect]) -> list[Suspect]:
        return self._open((suspect for suspect in ranked if suspect.piece_id not in self.compared), _CLOSER_CONTENDERS)

    def _tally_around(self, places: Floats) -> Tally:
        reaches = (np.abs(self._codes.points[:, None] - places) / _CODE_REACH).max(axis=2).min(axis=1, initial=np.inf)
        around = reaches < 6
        codes = QueryCodes(self._codes.words[around], self._codes.certainty[around])
        return Tally(codes, self._shelves, THOROUGH, np.where(reaches[around] < 1, 1, 0.1).astype(np.float32))

    def _codes_across(self, places: Floats) -> QueryCodes:
        """Codes all over some glyphs and their neighbours, since a number's keypoint falls on any of them by chance."""
        points = self._codes.points
        on_line = np.exp(-np.square((points - places[:, None]) / _CODE_REACH).sum(axis=2)) + 1e-9
        middles = np.c_[places[:, 0], on_line @ points[:, 1] / on_line.sum(axis=1)]
        return codes_at(self.query.face, (middles[:, None] + _SPOT_GRID).reshape(-1, 2))

    def _search_twins(self) -> None:
        """Lists every letter that fits, until a run of suspects does not."""
        ranked, failures = Tally(self._codes, self._shelves, THOROUGH).ranked(), 0
        while len(self._fitting()) < MOST_FITS and (batch := self._open(ranked, _CONTENDERS)):
            for suspect in batch:
                failures = 0 if self._comparison(suspect).fits else failures + 1
            if failures >= _CLOSER_CONTENDERS:
                return

    def _doubt_where_rivals_differ(self) -> None:
        fitting = self._fitting()
        if fitting and (
            places := [rival.differences() for rival in filter(self._is_look_alike, self.compared.values())]
        ):
            for comparison in fitting:
                comparison.doubt(np.concatenate(places))


def _contends(suspect: Suspect, leader: Comparison) -> bool:
    """Whether the suspect could be the twin of a letter that fits. One from a rough camera gets few votes."""
    share = suspect.votes / leader.suspect.votes
    if not _FAINT_TWIN <= share < _CONTENDING:
        return share >= _CONTENDING
    places = suspect.pairs[:, 2:4].copy()
    lines = places[within(places, leader.checks[0].place), 1]
    return len(lines) >= 6 and bool(lines.std() > MM / COARSE)  # on several lines, so not just the town
