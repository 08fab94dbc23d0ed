"""Each query code votes for the letters that hold its nearest stored codes. A vote is worth less the more they are."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats, Pixels
from mailprint.record.ink import Ink, Sort
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint import budget as costs
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.index.codes import (
    PATCH_HEIGHT,
    PATCH_WIDTH,
    Codes,
    codes_at,
    places_of,
    query_codes,
    region_codes,
)
from mailprint.retrieval.fingerprint.index.holders import Indexed, mailing_size, neighbours
from mailprint.retrieval.fingerprint.index.table import FARTHEST, SAME_PLACE, SAME_PRINT, Integers, Neighbours, unpacked
from mailprint.vision.face import Face

STORED_X, STORED_Y, QUERY_X, QUERY_Y, VOTE, CODE, WEIGHT = range(7)
"""The columns of a pair of codes. Positions are coarse and from the centre of each face, turned as the query lies.
`CODE` is the number of the query's, and `WEIGHT` what the letter adds to that code's holders."""

_NEIGHBOURS, _DOUBTED = 64, 3
_SHARING = 0.75  # a vote falls with this power of the number of letters that get it
_OUT_OF_PLACE = 0.4  # what is left of a vote for print that lies elsewhere, as it does on a torn letter
_ALLIES, _RAREST = 5, 48
_RARE = 0.15  # commonness
_CHANCE_VOTES = 30
_A_BLOCK = np.array([40, 12]) * MM / COARSE  # either way
_WORTH_OF_ALL_CODES = 0.3  # as a share of the best votes
_NOBODY = np.array([-1])

_AROUND_A_GLYPH = np.stack(np.meshgrid(np.arange(-18, 19), np.arange(-3, 3.1, 1.5)), axis=-1).reshape(-1, 2)
_GLYPH_NEIGHBOURS, _GLYPH_DOUBTED = 48, 4
_SUPPORT_AS_DISTANCE = 8  # what e times the votes, or the voters, is worth against a nearer code


class Glyphs(NamedTuple):
    """A few of the query's, by their coarse places."""

    places: Floats
    sort: Sort


@dataclass(frozen=True)
class Suspect:
    """A letter that got votes."""

    piece_id: str
    votes: float
    flipped: bool
    pairs: Floats
    agreeing: int
    """How many of the pairs agree on where the letter lies."""

    def page_of(self, ink: Ink) -> int:
        """The letter's page whose codes got the most of these votes."""
        if not ink.other_pages:
            return 0
        voted, totals = self.pairs[:, None, :QUERY_X] * (-1 if self.flipped else 1), []
        for page in ink.pages:
            places = places_of(np.concatenate([region_codes(region, page.size) for region in page.regions]), (0, 0))
            totals.append(self.pairs[:, VOTE] @ (voted == places).all(axis=2).any(axis=1))
        return int(np.argmax(totals))


@dataclass(frozen=True)
class Rarity:
    """For each code of the query, as one suspect is concerned."""

    places: Floats
    """On the query's face, coarse."""
    sorts: Pixels
    commonness: Floats
    """How many other letters have this print, as a share of `crowd`. So it hardly depends on the store's size."""
    votes: Floats
    """What it gave the suspect; 0 unless that holds it."""
    crowd: float
    """About how many other letters the query's mailing has."""
    rivals: int
    """How many other letters have at least half of the suspect's votes."""
    lead: float
    """The logarithm of its votes over those of the next letter but one, since the next may be its twin."""
    commonness_of: Callable[[Codes], Floats]
    """The same for codes of the suspect's own ink."""

    @cached_property
    def is_own(self) -> Pixels:
        """Rare, and held by the suspect."""
        return self.is_rare & (self.votes > 0)

    @cached_property
    def is_rare(self) -> Pixels:
        return self.commonness < _RARE


class Tally:
    """The votes of one view of the query, among the letters in one state."""

    def __init__(self, face: Face, segments: Sequence[Indexed], state: int, budget: Budget) -> None:
        self._face, self._segments, self._state, self._budget = face, segments, state, budget
        codes, self._sorts = query_codes(face)
        budget.spend(costs.CODE * len(codes))
        self._places, self._centre = places_of(codes, face.size), np.array(face.size, np.float32) / (2 * COARSE)
        found = neighbours(codes, segments, _NEIGHBOURS, _DOUBTED, state)
        self._holders = found.holders
        self._letters, self._pairs, self._bounds = _pairs_by_letter(found, self._places - self._centre)
        self._votes, self._agreeing = _count(self._pairs, self._bounds)
        self._by_votes = np.argsort(-self._votes)
        self._third_most = float(self._votes[self._by_votes[2:3]].sum())

    @property
    def codes(self) -> int:
        return len(self._places)

    def rivals(self, votes: float) -> int:
        """How many letters have at least these votes."""
        return int(np.count_nonzero(self._votes >= votes))

    def ranked(self) -> Iterator[Suspect]:
        """The letters with votes, most first, each once."""
        return self._suspects(self._by_votes)

    def ranked_as_twins(self, best: Suspect, rarest: Glyphs, least: float) -> Iterator[Suspect]:
        """Those with this share of the best letter's votes, most first.

        Many copies share each vote until next to nothing is left. So it also counts how many codes a letter has around
        the best one's `rarest` glyphs.
        """
        place = rarest.places[0] - self._centre
        around, own = (
            (np.abs(pairs[:, QUERY_X:VOTE] - place) <= _A_BLOCK).all(axis=1) for pairs in (self._pairs, best.pairs)
        )
        codes = np.add.reduceat(around, self._bounds[:-1], dtype=np.float32) / max(np.count_nonzero(own), 1)
        shares = self._votes / best.votes + _WORTH_OF_ALL_CODES * np.minimum(codes, 1) ** 2
        return self._suspects(np.argsort(-shares)[: np.count_nonzero(shares >= least)])

    def ranked_like(self, best: Suspect, codes: Codes) -> Iterator[Suspect]:
        """The letters with votes, by those that they get from the best letter's stored `codes`, most first."""
        self._budget.spend(costs.CODE * len(codes))
        found = neighbours(codes, self._segments, _NEIGHBOURS, _DOUBTED, self._state)
        letters, pairs, bounds = _pairs_by_letter(found, places_of(codes, (0, 0)))
        votes, _ = _count(pairs, bounds)
        _, theirs, ours = np.intersect1d(letters ^ best.flipped, self._letters, return_indices=True)
        return self._suspects(ours[np.argsort(-votes[theirs])])

    def most_alike(self) -> Suspect | None:
        """The letter that has the most of the query's print, however common that is."""
        return next(self._suspects(np.argsort(-self._agreeing, kind="stable")[:1]), None)

    def rarest(self, suspect: Suspect) -> Glyphs:
        """Where the letter's votes are thickest. A single code is often rare by chance."""
        best = suspect.pairs[np.argsort(-suspect.pairs[:, VOTE])[:_RAREST]]
        codes = best[:, CODE].astype(np.intp)
        apart = np.abs(self._places[codes, None] - self._places[codes]).max(axis=2)
        codes = codes[np.argsort(-((apart < SAME_PLACE) @ best[:, VOTE] ** 2) * best[:, VOTE])[:2]]
        return Glyphs(self._places[codes], Sort.LIGHT if self._sorts[codes[0]] == Sort.LIGHT else Sort.DARK)

    def ranked_at(self, places: Floats, sort: Sort) -> Iterator[Suspect]:
        """The letters with votes, by how closely they match the glyphs at these places.

        A keypoint falls on any glyph of a number by chance, so codes are taken at every pixel around them.
        """
        on_line = (
            np.exp(-np.square((self._places - places[:, None]) / (PATCH_WIDTH / 2, PATCH_HEIGHT / 2)).sum(axis=2))
            + 1e-9
        )
        middles = np.c_[places[:, 0], on_line @ self._places[:, 1] / on_line.sum(axis=1)]
        codes = codes_at(
            self._face, sort, (middles[:, None] / sort.step + _AROUND_A_GLYPH).reshape(-1, 2).astype(np.float32)
        )
        self._budget.spend(costs.CODE * len(codes))
        found = neighbours(codes, self._segments, _GLYPH_NEIGHBOURS, _GLYPH_DOUBTED, self._state)
        hit = (found.distances < FARTHEST) & np.isin(found.letters, self._letters)
        nearest = np.full(len(self._letters), FARTHEST)
        np.minimum.at(nearest, np.searchsorted(self._letters, found.letters[hit]), found.distances[hit])
        support = np.log1p(self._votes) + np.log(np.diff(self._bounds))
        return self._suspects(np.argsort(nearest - _SUPPORT_AS_DISTANCE * support, kind="stable"))

    def rarity(self, suspect: Suspect, is_whole: bool) -> Rarity:
        """Unless both faces are whole, places on them do not correspond, and holders count wherever they are."""
        pairs, votes = suspect.pairs, np.zeros(self.codes, np.float32)
        holders, numbers = self._holders[:, 0 if is_whole else 1].copy(), pairs[:, CODE].astype(np.intp)
        holders[numbers] -= pairs[:, WEIGHT]
        votes[numbers] = pairs[:, VOTE]
        crowd = mailing_size(holders)
        commonness = (holders / np.float32(crowd + 1)).clip(0, 1)
        rivals, of_own = self.rivals(suspect.votes / 2) - 1, partial(self._commonness_of_stored, crowd)
        lead = math.log((suspect.votes + _CHANCE_VOTES) / (self._third_most + _CHANCE_VOTES))
        return Rarity(self._places, self._sorts, commonness, votes, crowd, rivals, lead, of_own)

    def _commonness_of_stored(self, crowd: float, codes: Codes) -> Floats:
        self._budget.spend(costs.CODE * len(codes))
        others = neighbours(codes, self._segments, 1, _DOUBTED, self._state).holders[:, 0] - 1
        return np.asarray((others / (crowd + 1)).clip(0, 1), np.float32)

    def _suspects(self, order: Integers) -> Iterator[Suspect]:
        named = set()
        for index in order:
            letter = int(self._letters[index])
            piece_id = self._segments[letter >> 33].piece_id(letter >> 1 & 0xFFFFFFFF)
            if piece_id not in named:
                named.add(piece_id)
                pairs = self._pairs[self._bounds[index] : self._bounds[index + 1]]
                yield Suspect(piece_id, float(self._votes[index]), bool(letter & 1), pairs, int(self._agreeing[index]))


def _pairs_by_letter(found: Neighbours, points: Floats) -> tuple[Integers, Floats, Integers]:
    """The letters that have votes, all of their pairs, and where each letter's pairs start."""
    letters, pairs = _ballots(found.distances, found.letters, found.entries, found.holders, points)
    order = np.argsort(letters)
    letters = letters[order]
    bounds = np.flatnonzero(np.concatenate([letters, _NOBODY]) != np.concatenate([_NOBODY, letters]))
    return letters[bounds[:-1]], pairs[order], bounds


@kernel
def _ballots(
    distances: Integers, letters: Integers, entries: Integers, holders: Floats, points: Floats
) -> tuple[Integers, Floats]:
    """A code's vote is its margin over the last neighbour, shared among those as near."""
    chosen, pairs = np.empty(distances.size, np.int64), np.empty((distances.size, WEIGHT + 1), np.float32)
    count = 0
    for code in range(len(distances)):
        first, total, listed, farthest = count, 0.0, 0.0, distances[code, -1]
        for slot in range(distances.shape[1]):
            if distances[code, slot] == FARTHEST:
                break
            margin = farthest - distances[code, slot] + 1  # never 0, or identical letters would hide
            x, y, weight = unpacked(entries[code, slot], letters[code, slot] & 1)
            held = weight * (distances[code, slot] < SAME_PRINT)
            in_place = max(abs(x - points[code, 0]), abs(y - points[code, 1])) <= SAME_PLACE
            listed, repeated = listed + held, False
            for earlier in range(first, count):
                if chosen[earlier] == letters[code, slot]:  # or lines that are alike would pass for a mailing
                    pairs[earlier, WEIGHT], repeated = pairs[earlier, WEIGHT] + held * in_place, True
            if repeated:
                continue
            worth = margin**2 * (1 if in_place else _OUT_OF_PLACE)
            chosen[count], total = letters[code, slot], total + weight * worth
            pair = pairs[count]
            pair[STORED_X], pair[STORED_Y], pair[QUERY_X], pair[QUERY_Y] = x, y, points[code, 0], points[code, 1]
            pair[VOTE], pair[CODE], pair[WEIGHT] = worth, code, held
            count += 1
        total *= max(holders[code, 1] / max(listed, 1), 1)  # for the holders beyond the last neighbour
        for number in range(first, count):
            worth = pairs[number, VOTE]
            pairs[number, VOTE] = np.sqrt(worth) * (worth / total) ** _SHARING
    return chosen[:count], pairs[:count]


@kernel
def _count(pairs: Floats, bounds: Integers) -> tuple[Floats, Integers]:
    """Adds up each letter's votes. A vote is worth more when others agree on where the letter lies."""
    votes, agreeing = np.zeros(max(len(bounds) - 1, 0), np.float32), np.zeros(max(len(bounds) - 1, 0), np.int64)
    for letter in range(len(votes)):
        own = pairs[bounds[letter] : bounds[letter + 1]]
        for one in range(len(own)):
            allies = 0
            for other in range(len(own)):
                if allies == _ALLIES:
                    break
                across, down = own[other, QUERY_X] - own[one, QUERY_X], own[other, QUERY_Y] - own[one, QUERY_Y]
                slip_across, slip_down = (
                    own[other, STORED_X] - own[one, STORED_X],
                    own[other, STORED_Y] - own[one, STORED_Y],
                )
                allies += abs(across - slip_across) + abs(down - slip_down) <= 3 + 0.06 * (abs(across) + abs(down))
            own[one, VOTE] *= allies / _ALLIES
            votes[letter] += own[one, VOTE]
            agreeing[letter] += allies == _ALLIES
    return votes, agreeing
