"""Counts the letters that hold each code, and by that chooses the codes that the index keeps.

A letter keeps its rarest codes. Of the others it keeps a random few, each with a weight that makes up for those left
out. So the count of a code's holders stays right on average, while print that a whole mailing shares takes next to no
room; and every entry belongs to one letter and goes with it.
"""

import zlib
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.retrieval.fingerprint.index.codes import WORDS, Codes
from mailprint.retrieval.fingerprint.index.table import ROW_BITS, CodeTable, Integers, Neighbours
from mailprint.vision.scale import Size

OPEN, CLOSED, ERASED = range(3)
HEAVIEST = 2 ** (32 - ROW_BITS) - 1
"""The largest weight of a code, as a power of two."""

_ALWAYS_KEPT, _RAREST = 12, 44
_FEW = 2  # holders count as none, or a twin would keep just the codes in which the two cameras differed
_CROWD = 200  # holders; a street has fewer
_RARE_IN_ITS_MAILING = 0.2  # share of its letters
_SAMPLED = 2  # a code's first holders all keep it
_MOST_SAMPLED = 0.25  # share of a letter's codes
_DOUBTED = 3
_COUNTED_LETTERS = 1_000_000  # a mailing passes within hours, and sealing must keep pace in a store of any size


class Indexed(Protocol):
    """Some of the stored letters: a segment of the index."""

    @property
    def codes(self) -> CodeTable: ...

    @property
    def states(self) -> Pixels:
        """`OPEN`, `CLOSED` or `ERASED` for each letter. The record has the last word."""

    @property
    def common_sizes(self) -> Sequence[tuple[Size, int]]:
        """The commonest sizes of its faces, and how many have each."""

    def piece_id(self, row: int) -> str: ...


def neighbours(codes: Codes, segments: Sequence[Indexed], wanted: int, doubted: int, state: int = OPEN) -> Neighbours:
    found = Neighbours.none(len(codes), wanted)
    for number, segment in enumerate(segments):
        segment.codes.search(codes, doubted, number, segment.states, state, found)
    return found


def mailing_size(holders: Floats) -> float:
    """About how many letters a letter's mailing has: as many as hold the commonest tenth of its codes."""
    commonest = len(holders) * 9 // 10
    return max(float(np.partition(holders, commonest)[commonest]), 0) if len(holders) else 0


def table_of_all(letters: Sequence[Codes]) -> CodeTable:
    """Letter i becomes row i."""
    return CodeTable.build(*_with_rows(letters))


def table_of_rarest(letters: Sequence[Codes], piece_ids: Sequence[str], earlier: Sequence[Indexed]) -> CodeTable:
    """The same with the codes that are worth keeping, among these letters and the newest `earlier` ones."""
    codes, rows = _with_rows(letters)
    found = neighbours(codes, _newest(earlier), 1, _DOUBTED)
    CodeTable.build(codes, rows).search(codes, _DOUBTED, 0, np.zeros(len(letters), np.uint8), OPEN, found)
    others = np.split(found.holders[:, 0] - 1, np.cumsum([len(letter) for letter in letters])[:-1])
    powers = np.concatenate([np.empty(0, np.int64), *map(_weight_powers, others, piece_ids, strict=True)])
    kept = powers >= 0
    return CodeTable.build(codes[kept], rows[kept], powers[kept])


def _newest(segments: Sequence[Indexed]) -> Sequence[Indexed]:
    """The last few, which together have `_COUNTED_LETTERS`."""
    letters = np.cumsum([len(segment.states) for segment in reversed(segments)])
    return segments[-1 - int(np.count_nonzero(letters < _COUNTED_LETTERS)) :]


def _with_rows(letters: Sequence[Codes]) -> tuple[Codes, Integers]:
    codes = np.concatenate([np.empty((0, WORDS), np.uint64), *letters])
    return codes, np.repeat(np.arange(len(letters)), [len(letter) for letter in letters])


def _weight_powers(holders: Floats, piece_id: str) -> Integers:
    """For each of a letter's codes, the power of two of its weight; or -1 if it is left out."""
    rng = np.random.default_rng(zlib.crc32(piece_id.encode()))
    crowd = max(_CROWD, _RARE_IN_ITS_MAILING * mailing_size(holders))
    # Copies of one letter choose at random among their crowded codes, or they would all fill the same few buckets.
    order = np.where(holders < crowd, np.maximum(holders, _FEW), crowd + rng.random(len(holders)))
    ranks = np.argsort(order, kind="stable").argsort()
    is_certain = (ranks < _ALWAYS_KEPT) | ((ranks < _RAREST) & (holders < crowd))
    chances = np.minimum(_SAMPLED / (holders + 1), 1)
    chances *= min(1, max(_RAREST, _MOST_SAMPLED * len(holders)) / max(float(chances[~is_certain].sum()), 1))
    powers = np.where(is_certain, 0, np.minimum(np.round(-np.log2(chances)), HEAVIEST)).astype(np.int64)
    return np.where(rng.random(len(holders)) < 0.5**powers, powers, -1)
