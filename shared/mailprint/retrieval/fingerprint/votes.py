"""The rough match: each query code votes for the letters that hold its nearest stored codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.codes import POSITION_BITS, QueryCodes
from mailprint.retrieval.fingerprint.table import FARTHEST, CodeTable, Integers, Neighbours, Probes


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
    doubted: int
    """Leading bits that are tried both ways; each doubles the cost."""


QUICK = Effort(neighbours=16, doubted=3)
THOROUGH = Effort(neighbours=128, doubted=5)


def suspects(
    codes: QueryCodes, shelves: Sequence[Shelf], effort: Effort = QUICK, weights: Floats | None = None
) -> Iterator[Suspect]:
    """The letters with votes, most first, each once. `weights` scales the vote of each code."""
    probes, found = Probes.of(codes, effort.doubted), Neighbours.none(len(codes.words), effort.neighbours)
    for number, shelf in enumerate(shelves):
        shelf.codes.search(probes, number, found)
    weights = np.ones(len(codes.words), np.float32) if weights is None else weights
    letters, pairs = _ballots(found.distances, found.letters, found.places, codes.points, weights)
    order = np.argsort(letters)
    letters, pairs = letters[order], pairs[order]
    bounds = np.flatnonzero(np.diff(letters, prepend=-1, append=-1))
    votes = _count(pairs, bounds, letters)
    named = set()
    for index in np.argsort(-votes):
        letter = int(letters[bounds[index]])
        piece_id = shelves[letter >> 33].piece_id(letter >> 1 & 0xFFFFFFFF)
        if piece_id not in named:
            named.add(piece_id)
            yield Suspect(piece_id, float(votes[index]), bool(letter & 1), pairs[bounds[index] : bounds[index + 1]])


@kernel
def _ballots(
    distances: Integers, letters: Integers, places: Integers, points: Integers, weights: Floats
) -> tuple[Integers, Floats]:
    """A code's vote is its margin over the last neighbour, shared among those as near: common print counts little."""
    chosen, pairs = np.empty(distances.size, np.int64), np.empty((distances.size, 5), np.float32)
    count = 0
    for code in range(len(distances)):
        first, total = count, 0.0
        for slot in range(distances.shape[1]):
            if distances[code, slot] == FARTHEST:
                break
            margin = distances[code, -1] - distances[code, slot] + 1  # never 0, or identical letters would hide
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
                across, down = own[other, 2] - own[one, 2], own[other, 3] - own[one, 3]
                slip_across, slip_down = own[other, 0] - own[one, 0], own[other, 1] - own[one, 1]
                slip = abs(across + sign * slip_across) + abs(down + sign * slip_down)
                allies += slip <= 3 + 0.06 * (abs(across) + abs(down))
            own[one, 4] *= min(allies, 5) / 5
            votes[letter] += own[one, 4]
    return votes
