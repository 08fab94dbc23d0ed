"""The index of codes: sorted arrays, so that a table maps from a file and tables merge in one pass.

A search probes where the query's leading bits point, and where they would point if its least certain ones changed. The
number of leading bits grows with the table and each probe is bounded, so the cost hardly depends on the table's size.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from mailprint.record.arrays import COARSE, MM, Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.index.codes import (
    BITS,
    CENTRE,
    DOUBT_BITS,
    DOUBTS,
    EVEN,
    MOST_DOUBTS,
    ODD,
    POSITION_BITS,
    SURE_EVEN,
    SURE_ODD,
    Codes,
)

FARTHEST = 50
"""No code at this distance or beyond is a neighbour. Unrelated codes lie near 78."""
SAME_PRINT = 34
"""A nearer code shows the same print. In a large store, other syllables of the same font come within `FARTHEST`."""
SAME_PLACE = round(10 * MM / COARSE)
ROW_BITS = 28
"""The rest of an entry of `rows` is its weight, as a power of two: how many letters' codes it stands for."""
_ROW = (1 << ROW_BITS) - 1
_BUCKET = 32  # codes, on average
_FEWEST_BITS = 14  # small tables get emptier buckets, or each would cost as much to search as a large one
_WINDOW = 2048  # identical letters fill buckets without limit; a probe reads no more than this
_POSITION = np.uint64(2**POSITION_BITS - 1)
_PLACE_BITS = 2 * POSITION_BITS

Words = NDArray[np.uint64]
Integers = NDArray[np.int64]
Rows = NDArray[np.uint32]


@dataclass(frozen=True)
class Neighbours:
    """For each query code: the stored codes found so far, nearest first, and how many letters have its print."""

    distances: Integers
    """Shape (codes, neighbours); `FARTHEST` where there is none."""
    letters: Integers
    """The number of the table times 2**33, plus the letter's row times 2, plus 1 if it lies upside down."""
    entries: Integers
    """For `unpacked`."""
    holders: Floats
    """Shape (codes, 2): those that have it in about the same place, and those that have it anywhere."""

    @classmethod
    def none(cls, codes: int, wanted: int) -> Neighbours:
        letters, entries = np.zeros((2, codes, wanted), np.int64)
        return cls(np.full((codes, wanted), FARTHEST, np.int64), letters, entries, np.zeros((codes, 2), np.float32))


@kernel
def unpacked(entry: int, flipped: int) -> tuple[int, int, int]:
    """A neighbour's x and y from the centre of its face, turned as the query lies, and its weight."""
    sign = 1 - 2 * flipped
    x, y = entry >> POSITION_BITS & 2 * CENTRE - 1, entry & 2 * CENTRE - 1
    return sign * (x - CENTRE), sign * (y - CENTRE), 1 << (entry >> _PLACE_BITS)


@dataclass(frozen=True)
class CodeTable:
    even: Words
    """The word that a half turn keeps, in ascending order."""
    odd: Words
    rows: Rows
    """The letter that each code belongs to, and the code's weight."""
    starts: Rows
    """Where each value of the leading bits starts; there is one more entry than a power of two."""

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.flags.writeable = False  # as mapped arrays are, so that one compiled search serves both

    def __reduce__(self) -> tuple[Any, ...]:
        return CodeTable, tuple(self.arrays().values())

    @classmethod
    def build(cls, codes: Codes, rows: Integers, weight_powers: Integers | int = 0) -> CodeTable:
        order = np.argsort(codes[:, EVEN])
        return cls._of(
            codes[order, EVEN], codes[order, ODD], (rows | weight_powers << ROW_BITS).astype(np.uint32)[order]
        )

    @classmethod
    def merge(cls, tables: Sequence[CodeTable], keep: Sequence[NDArray[np.bool_]]) -> CodeTable:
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
    def _of(cls, even: Words, odd: Words, rows: Rows) -> CodeTable:
        bits = max((len(even) // _BUCKET).bit_length(), min(len(even).bit_length() + 1, _FEWEST_BITS))
        firsts = np.arange(2**bits, dtype=np.uint64) << np.uint64(64 - bits)
        return cls(even, odd, rows, np.append(np.searchsorted(even, firsts), len(even)).astype(np.uint32))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"even": self.even, "odd": self.odd, "rows": self.rows, "starts": self.starts}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> CodeTable:
        return cls(arrays["even"], arrays["odd"], arrays["rows"], arrays["starts"])

    def search(self, codes: Codes, doubted: int, number: int, states: Pixels, state: int, found: Neighbours) -> None:
        """Improves `found` with the codes of those of this table's letters whose entry in `states` is `state`.

        `doubted` leading bits are tried both ways, and each doubles the cost. `number` tells the table from others.
        """
        table, results = (self.even, self.odd, self.rows, self.starts), (found.distances, found.letters, found.entries)
        _search(*table, codes, doubted, number, states, state, *results, found.holders)


def _count_ones(_context: Any, word: Any) -> Any:
    """The processor's count of set bits."""
    return word(word), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


_ones: Any = intrinsic(_count_ones)


@kernel
def _search(
    even: Words,
    odd: Words,
    rows: Rows,
    starts: Rows,
    codes: Codes,
    doubted: int,
    number: int,
    states: Pixels,
    state: int,
    distances: Integers,
    letters: Integers,
    entries: Integers,
    holders: Floats,
) -> None:
    windows = _windows(even, odd, starts, codes, doubted)
    measured = np.empty(_WINDOW, np.uint64)
    near = np.empty(windows.shape[1] * _WINDOW + 1, np.int64)
    for code in range(len(codes)):
        query_even, query_odd = codes[code, EVEN], codes[code, ODD]
        sure_even, sure_odd = codes[code, SURE_EVEN], codes[code, SURE_ODD]  # these bits count double
        all_odd, count = np.uint64(BITS) + _ones(sure_odd), 0
        bound = 2 * max(distances[code, -1], SAME_PRINT)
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
                count += int(np.int64(measured[index]) < bound)
        wanted, query_x, query_y = (
            0,
            np.int64(query_even & _POSITION) - CENTRE,
            np.int64(query_odd & _POSITION) - CENTRE,
        )
        for hit in near[:count]:
            if states[rows[hit >> 8] & _ROW] == state:
                near[wanted], wanted = hit, wanted + 1
                if hit >> 1 & 0x7F < SAME_PRINT:
                    x, y, weight = unpacked(_entry(even, odd, rows, hit >> 8), hit & 1)
                    holders[code, 0] += weight * (max(abs(x - query_x), abs(y - query_y)) <= SAME_PLACE)
                    holders[code, 1] += weight
        if wanted:
            _admit(near[:wanted], even, odd, rows, number, distances[code], letters[code], entries[code])


@kernel
def _entry(even: Words, odd: Words, rows: Rows, at: int) -> int:
    place = np.int64(even[at] & _POSITION) << POSITION_BITS | np.int64(odd[at] & _POSITION)
    return int(np.int64(rows[at] >> ROW_BITS) << _PLACE_BITS | place)


@kernel
def _admit(
    near: Integers,
    even: Words,
    odd: Words,
    rows: Rows,
    number: int,
    nearest: Integers,
    found: Integers,
    entries: Integers,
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
                nearest[slot], found[slot], entries[slot] = nearest[earlier], found[earlier], entries[earlier]
        slot = earlier + index
        if slot < len(nearest):
            nearest[slot], found[slot] = distance, number << 33 | np.int64(rows[at] & _ROW) << 1 | flipped
            entries[slot] = _entry(even, odd, rows, at)


@kernel
def _windows(even: Words, odd: Words, starts: Rows, codes: Codes, doubted: int) -> Integers:
    """For each code and each of its probes: the first and last position to read, and a scratch value."""
    bits = int(np.log2(len(starts) - 1) + 0.5)
    windows, keys = np.zeros((len(codes), 1 << doubted, 3), np.int64), np.empty(1 << doubted, np.uint64)
    for code in range(len(codes)):
        keys[0], probes = codes[code, EVEN], 1
        for rank in range(MOST_DOUBTS):
            bit = np.int64(codes[code, DOUBTS] >> np.uint64(DOUBT_BITS * rank)) & (1 << DOUBT_BITS) - 1
            if bit < bits and probes < len(keys):
                for key in range(probes):
                    keys[probes + key] = keys[key] ^ (np.uint64(1) << np.uint64(63 - bit))
                probes *= 2
        for probe in range(probes):
            bucket = np.int64(keys[probe] >> np.uint64(64 - bits))
            first, last = np.int64(starts[bucket]), np.int64(starts[bucket + 1])
            if last - first > _WINDOW:
                middle = first + np.searchsorted(even[first:last], keys[probe])
                first = min(max(middle - _WINDOW // 2, first), last - _WINDOW)
                last = first + _WINDOW
            windows[code, probe, 0], windows[code, probe, 1] = first, last
    for window in windows.reshape(
        -1, 3
    ):  # touched in a tight loop, the cache misses overlap; in the search they would not
        for index in range(window[0], window[1], 8):
            window[2] ^= np.int64(even[index] ^ odd[index])
    return windows


@kernel
def _kept_codes(rows: Rows, keep: NDArray[np.bool_]) -> int:
    count = 0
    for row in rows:
        count += keep[row & _ROW]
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
        row = renumbered[more_rows[index] & _ROW]
        if row < 0:
            continue
        while filled and even[filled - 1] > more_even[index]:
            filled, end = filled - 1, end - 1
            even[end], odd[end], rows[end] = even[filled], odd[filled], rows[filled]
        end -= 1
        even[end], odd[end], rows[end] = more_even[index], more_odd[index], row | more_rows[index] & ~_ROW
