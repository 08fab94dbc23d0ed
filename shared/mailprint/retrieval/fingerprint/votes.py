"""The rough match: each query code votes for the letters that hold its nearest stored codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.codes import POSITION_BITS, QueryCodes
from mailprint.retrieval.fingerprint.table import FARTHEST, CodeTable, Integers, Neighbours, Probes

_NOBODY = np.array([-1])
_ALLIES = 5
_CROWD = 16  # letters
_SUPPORT_AS_DISTANCE = 8  # what e times the votes, or the voters, is worth against a nearer code
_SAME_PRINT = 30  # distance; in a large store, other syllables of the same font come nearer than `FARTHEST`


class Shelf(Protocol):
    """Some of the stored letters."""

    @property
    def codes(self) -> CodeTable: ...

    def piece_id(self, row: int) -> str: ...


@dataclass(frozen=True)
class Suspect:
    """A letter that got votes."""

    piece_id: str
    votes: float
    flipped: bool
    pairs: Floats
    """Stored x and y, query x and y (coarse pixels) and weight of the codes that voted."""


@dataclass(frozen=True)
class Effort:
    neighbours: int
    """Print that more letters than this share gets almost no vote."""
    in_address: int
    """The same for a code of full weight. In a large mailing, only the combination of an address's words is rare."""
    doubted: int
    """Leading bits that are tried both ways; each doubles the cost."""


QUICK = Effort(neighbours=_CROWD, in_address=64, doubted=3)
THOROUGH = Effort(neighbours=128, in_address=128, doubted=4)
_DENSE = Effort(neighbours=32, in_address=32, doubted=5)


class Tally:
    """The votes of some codes. `weights` scales the vote of each."""

    def __init__(
        self, codes: QueryCodes, shelves: Sequence[Shelf], effort: Effort = QUICK, weights: Floats | None = None
    ) -> None:
        self._shelves = shelves
        weights = np.ones(len(codes.words), np.float32) if weights is None else weights
        found = self._search(codes, np.where(weights < 1, effort.neighbours, effort.in_address), effort.doubted)
        self.crowded = found.distances[:, :_CROWD].max(axis=1) < _SAME_PRINT
        """For each code, whether a crowd of letters has the same print."""
        letters, pairs = _ballots(found.distances, found.letters, found.places, found.wanted, codes.points, weights)
        order = np.argsort(letters)
        letters, self._pairs = letters[order], pairs[order]
        self._bounds = np.flatnonzero(np.concatenate([letters, _NOBODY]) != np.concatenate([_NOBODY, letters]))
        self._letters = letters[self._bounds[:-1]]
        self._votes = _count(self._pairs, self._bounds, letters)

    def _search(self, codes: QueryCodes, wanted: Integers, doubted: int) -> Neighbours:
        probes, found = Probes.of(codes, doubted), Neighbours.none(wanted)
        for number, shelf in enumerate(self._shelves):
            shelf.codes.search(probes, number, found)
        return found

    def ranked(self) -> Iterator[Suspect]:
        """The letters with votes, most first, each once."""
        return self._suspects(np.argsort(-self._votes))

    def ranked_by_spot(self, codes: QueryCodes) -> Iterator[Suspect]:
        """The letters with votes, by how closely they match `codes`, which were taken at every pixel of one spot."""
        found = self._search(codes, np.full(len(codes.words), _DENSE.neighbours), _DENSE.doubted)
        hit = (found.distances < FARTHEST) & np.isin(found.letters, self._letters)
        nearest = np.full(len(self._letters), FARTHEST)
        np.minimum.at(nearest, np.searchsorted(self._letters, found.letters[hit]), found.distances[hit])
        support = np.log1p(self._votes) + np.log(np.diff(self._bounds))
        return self._suspects(np.argsort(nearest - _SUPPORT_AS_DISTANCE * support))

    def _suspects(self, order: Integers) -> Iterator[Suspect]:
        named = set()
        for index in order:
            letter = int(self._letters[index])
            piece_id = self._shelves[letter >> 33].piece_id(letter >> 1 & 0xFFFFFFFF)
            if piece_id not in named:
                named.add(piece_id)
                pairs = self._pairs[self._bounds[index] : self._bounds[index + 1]]
                yield Suspect(piece_id, float(self._votes[index]), bool(letter & 1), pairs)


@kernel
def _ballots(
    distances: Integers, letters: Integers, places: Integers, wanted: Integers, points: Floats, weights: Floats
) -> tuple[Integers, Floats]:
    """A code's vote is its margin over the last neighbour, shared among those as near: common print counts little."""
    chosen, pairs = np.empty(distances.size, np.int64), np.empty((distances.size, 5), np.float32)
    count = 0
    for code in range(len(distances)):
        first, total, farthest = count, 0.0, distances[code, wanted[code] - 1]
        for slot in range(wanted[code]):
            if distances[code, slot] == FARTHEST:
                break
            margin = farthest - distances[code, slot] + 1  # never 0, or identical letters would hide
            repeated = False
            for earlier in range(first, count):
                repeated |= chosen[earlier] == letters[code, slot]
            if repeated:
                continue
            chosen[count], total = letters[code, slot], total + margin**2
            pairs[count, 0], pairs[count, 1] = divmod(places[code, slot], 1 << POSITION_BITS)
            pairs[count, 2], pairs[count, 3], pairs[count, 4] = points[code, 0], points[code, 1], margin
            count += 1
        for pair in range(first, count):
            pairs[pair, 4] *= weights[code] * pairs[pair, 4] / np.sqrt(total)
    return chosen[:count], pairs[:count]


@kernel
def _count(pairs: Floats, bounds: Integers, letters: Integers) -> Floats:
    """Adds up each letter's votes. A vote is worth more when others agree on where the letter lies."""
    votes = np.zeros(max(len(bounds) - 1, 0), np.float32)
    for letter in range(len(votes)):
        own = pairs[bounds[letter] : bounds[letter + 1]]
        sign = 1 if letters[bounds[letter]] & 1 else -1
        for one in range(len(own)):
            allies = 0
            for other in range(len(own)):
                if allies == _ALLIES:
                    break
                across, down = own[other, 2] - own[one, 2], own[other, 3] - own[one, 3]
                slip_across, slip_down = own[other, 0] - own[one, 0], own[other, 1] - own[one, 1]
                slip = abs(across + sign * slip_across) + abs(down + sign * slip_down)
                allies += slip <= 3 + 0.06 * (abs(across) + abs(down))
            own[one, 4] *= allies / _ALLIES
            votes[letter] += own[one, 4]
    return votes
