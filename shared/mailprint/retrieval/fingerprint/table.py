"""The index of codes: sorted arrays, so that a table maps from a file and tables merge in one pass.

A search looks where the query's leading bits point, and where they would point if its least certain ones changed. The
number of leading bits grows with the table and each look is bounded, so the cost hardly depends on the table's size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from mailprint.record.arrays import Floats
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.codes import BITS, POSITION_BITS, QueryCodes, Words

FARTHEST = 50
"""No code at this distance or beyond is a neighbour. Unrelated codes lie near 78."""
_BUCKET = 32  # codes, on average
_FEWEST_BITS = 14  # small tables get emptier buckets, or each would cost as much to search as a large one
_WINDOW = 192  # a mailing's shared print fills buckets without limit; a look reads no more than this
_POSITION = np.uint64(2**POSITION_BITS - 1)

Integers = NDArray[np.int64]
Rows = NDArray[np.uint32]


@dataclass(frozen=True)
class Neighbours:
    """For each query code, the nearest stored codes found so far, nearest first."""

    distances: Integers
    """Shape (codes, neighbours); `FARTHEST` where there is none."""
    letters: Integers
    """The number of the table times 2**33, plus the letter's row times 2, plus 1 if it lies upside down."""
    places: Integers
    """The x of the stored code times 2**POSITION_BITS, plus its y."""
    wanted: Integers
    """How many neighbours each code is to have."""

    @classmethod
    def none(cls, wanted: Integers) -> "Neighbours":
        shape = len(wanted), wanted.max(initial=1)
        return cls(np.full(shape, FARTHEST, np.int64), np.zeros(shape, np.int64), np.zeros(shape, np.int64), wanted)


@dataclass(frozen=True)
class CodeTable:
    even: Words
    """The word that a half turn keeps, in ascending order."""
    odd: Words
    rows: Rows
    """The letter that each code belongs to."""
    starts: Rows
    """Where each value of the leading bits starts; there is one more entry than a power of two."""

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.flags.writeable = False  # as mapped arrays are, so that one compiled search serves both

    @classmethod
    def build(cls, codes: Sequence[bytes]) -> "CodeTable":
        """Letter i of `codes` becomes row i."""
        words = np.frombuffer(b"".join(codes), "<u8").reshape(-1, 2)
        rows = np.repeat(np.arange(len(codes), dtype=np.uint32), [len(entry) // 16 for entry in codes])
        order = np.argsort(words[:, 0])
        return cls._of(words[order, 0], words[order, 1], rows[order])

    @classmethod
    def merge(cls, tables: Sequence["CodeTable"], keep: Sequence[NDArray[np.bool_]]) -> "CodeTable":
        """The rows that `keep` marks in each table, renumbered in order."""
        numbers = np.split(np.cumsum(np.concatenate([[0], *keep]))[1:] - 1, np.cumsum([len(mask) for mask in keep]))
        size = sum(_kept_codes(table.rows, np.array(mask)) for table, mask in zip(tables, keep, strict=True))
        merged = np.empty(size, np.uint64), np.empty(size, np.uint64), np.empty(size, np.uint32)
        filled = 0
        for index in sorted(range(len(tables)), key=lambda index: len(tables[index].rows)):
            table = tables[index]
            renumbered = np.where(keep[index], numbers[index], -1).astype(np.int64)
            added = _kept_codes(table.rows, np.array(keep[index]))
            _merge_into(*merged, filled, added, table.even, table.odd, table.rows, renumbered)
            filled += added
        return cls._of(*merged)

    @classmethod
    def _of(cls, even: Words, odd: Words, rows: Rows) -> "CodeTable":
        bits = max((len(even) // _BUCKET).bit_length(), min(len(even).bit_length() + 1, _FEWEST_BITS))
        firsts = np.arange(2**bits, dtype=np.uint64) << np.uint64(64 - bits)
        return cls(even, odd, rows, np.append(np.searchsorted(even, firsts), len(even)).astype(np.uint32))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"even": self.even, "odd": self.odd, "rows": self.rows, "starts": self.starts}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "CodeTable":
        return cls(arrays["even"], arrays["odd"], arrays["rows"], arrays["starts"])

    def search(self, query: "Probes", number: int, found: Neighbours) -> None:
        """Improves `found` with this table's codes. `number` tells its letters from those of other tables."""
        table, probes = (self.even, self.odd, self.rows, self.starts), (query.words, query.sure, query.certainty)
        _search(*table, *probes, query.doubted, number, found.distances, found.letters, found.places, found.wanted)


@dataclass(frozen=True)
class Probes:
    """Query codes, ready for any number of tables."""

    words: Words
    sure: Words
    """The more certain bits, which count double."""
    certainty: Floats
    doubted: int
    """How many leading bits a search tries both ways."""

    @classmethod
    def of(cls, codes: QueryCodes, doubted: int) -> "Probes":
        return cls(codes.words, _sure_bits(codes.certainty), codes.certainty, doubted)


def _count_ones(_context: Any, word: Any) -> Any:
    """The processor's count of set bits."""
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


_ones: Any = intrinsic(_count_ones)


@kernel
def _sure_bits(certainty: Floats) -> Words:
    sure = np.zeros((len(certainty), 2), np.uint64)
    for code in range(len(certainty)):
        typical = 0.7 * certainty[code].mean()
        for word in range(2):
            for bit in range(BITS):
                sure[code, word] |= np.uint64(certainty[code, word * BITS + bit] > typical) << np.uint64(63 - bit)
    return sure


@kernel
def _search(
    even: Words,
    odd: Words,
    rows: Rows,
    starts: Rows,
    words: Words,
    sure: Words,
    certainty: Floats,
    doubted: int,
    number: int,
    distances: Integers,
    letters: Integers,
    places: Integers,
    wanted: Integers,
) -> None:
    windows = _windows(even, odd, starts, words, certainty, doubted)
    measured = np.empty(_WINDOW, np.uint64)
    near = np.empty(windows.shape[1] * _WINDOW + 1, np.int64)
    for code in range(len(words)):
        query_even, query_odd, sure_even, sure_odd = words[code, 0], words[code, 1], sure[code, 0], sure[code, 1]
        all_odd, count = np.uint64(BITS) + _ones(sure_odd), 0
        bound = 2 * distances[code, wanted[code] - 1]
        for first, last, _ in windows[code]:
            evens, odds = even[first:last], odd[first:last]
            for index in range(len(evens)):  # no branch, so it is vectorised
                a, b = (evens[index] ^ query_even) & ~_POSITION, (odds[index] ^ query_odd) & ~_POSITION
                upright = _ones(b) + _ones(b & sure_odd)
                turned = all_odd - upright
                distance = _ones(a) + _ones(a & sure_even) + min(upright, turned)
                measured[index] = distance << np.uint64(1) | np.uint64(turned < upright)
            for index in range(len(evens)):  # nor here, where it could not be predicted
                near[np.uint64(count)] = (first + index) << 8 | np.int64(measured[index]) & 0xFF
                count += np.int64(measured[index]) < bound
        if count:
            size = wanted[code]
            kept = distances[code, :size], letters[code, :size], places[code, :size]
            _admit(near[:count], even, odd, rows, number, *kept)


@kernel
def _admit(
    near: Integers,
    even: Words,
    odd: Words,
    rows: Rows,
    number: int,
    nearest: Integers,
    found: Integers,
    places: Integers,
) -> None:
    """Sorts new neighbours in among one code's earlier ones, by counting.

    Each of `near` is a position in the table times 256, plus the distance times 2, plus 1 if upside down.
    """
    starts, best = np.zeros(FARTHEST + 1, np.int64), np.empty(min(len(near), len(nearest)), np.int64)
    for entry in near:
        starts[(entry >> 1 & 0x7F) + 1] += 1
    for distance in range(FARTHEST):
        starts[distance + 1] += starts[distance]
    for entry in near:
        if starts[entry >> 1 & 0x7F] < len(best):
            best[starts[entry >> 1 & 0x7F]] = entry
        starts[entry >> 1 & 0x7F] += 1
    earlier = len(nearest)
    for index in range(len(best) - 1, -1, -1):  # a merge from the far end, where the farthest drop out
        at, distance, flipped = best[index] >> 8, best[index] >> 1 & 0x7F, best[index] & 1
        while earlier > 0 and nearest[earlier - 1] > distance:
            earlier -= 1
            slot = earlier + index + 1
            if slot < len(nearest):
                nearest[slot], found[slot], places[slot] = nearest[earlier], found[earlier], places[earlier]
        slot = earlier + index
        if slot < len(nearest):
            nearest[slot], found[slot] = distance, number << 33 | np.int64(rows[at]) << 1 | flipped
            places[slot] = np.int64(even[at] & _POSITION) << POSITION_BITS | np.int64(odd[at] & _POSITION)


@kernel
def _windows(even: Words, odd: Words, starts: Rows, words: Words, certainty: Floats, doubted: int) -> Integers:
    """For each code and each of its looks: the first and last position to read, and a scratch value."""
    bits = int(np.log2(len(starts) - 1) + 0.5)
    doubted = min(doubted, bits)
    keys, leading = np.empty((len(words), 1 << doubted), np.uint64), np.empty(bits, np.float32)
    for code in range(len(words)):
        keys[code, 0] = words[code, 0]
        for bit in range(bits):
            leading[bit] = certainty[code, bit]
        for step in range(doubted):
            weakest = leading.argmin()
            leading[weakest] = 1e30
            for key in range(1 << step):
                keys[code, key + (1 << step)] = keys[code, key] ^ (np.uint64(1) << np.uint64(63 - weakest))
    probes, windows = keys.ravel(), np.zeros((keys.size, 3), np.int64)
    for look, probe in enumerate(probes):
        bucket = np.int64(probe >> np.uint64(64 - bits))
        windows[look, 0], windows[look, 1] = starts[bucket], starts[bucket + 1]
    for look, probe in enumerate(probes):
        first, last = windows[look, 0], windows[look, 1]
        if last - first > _WINDOW:
            middle = first + np.searchsorted(even[first:last], probe)
            windows[look, 0] = min(max(middle - _WINDOW // 2, first), last - _WINDOW)
            windows[look, 1] = windows[look, 0] + _WINDOW
    for look in range(len(windows)):  # touched in a tight loop, the cache misses overlap; in the search they would not
        for index in range(windows[look, 0], windows[look, 1], 8):
            windows[look, 2] ^= np.int64(even[index] ^ odd[index])
    return windows.reshape(len(words), 1 << doubted, 3)


@kernel
def _kept_codes(rows: Rows, keep: NDArray[np.bool_]) -> int:
    count = 0
    for row in rows:
        count += keep[row]
    return count


@kernel
def _merge_into(
    even: Words,
    odd: Words,
    rows: Rows,
    filled: int,
    added: int,
    more_even: Words,
    more_odd: Words,
    more_rows: Rows,
    renumbered: Integers,
) -> None:
    """Merges from the far end, so that it needs no second copy."""
    end = filled + added
    for index in range(len(more_even) - 1, -1, -1):
        row = renumbered[more_rows[index]]
        if row < 0:
            continue
        while filled and even[filled - 1] > more_even[index]:
            filled, end = filled - 1, end - 1
            even[end], odd[end], rows[end] = even[filled], odd[filled], rows[filled]
        end -= 1
        even[end], odd[end], rows[end] = more_even[index], more_odd[index], row
