"""A segment: the index of some letters, as flat arrays that can be mapped from a file."""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from math import inf
from typing import Any, Protocol, Self

import msgpack
import numpy as np
from numpy.typing import NDArray

from mailprint.retrieval.feature_table import FeatureTable
from mailprint.retrieval.fingerprint.index.codes import unpack
from mailprint.retrieval.fingerprint.index.holders import CLOSED, ERASED, OPEN, Indexed, table_of_all, table_of_rarest
from mailprint.retrieval.fingerprint.index.table import CodeTable
from mailprint.retrieval.model import Model
from mailprint.vision.scale import Size

MERGE_RATIO = 4
_ALIGNMENT = 64
_MOST_SIZES = 2000
_COLUMNS = ("id_bytes", "id_starts", "id_hashes", "rows_by_hash", "expires_at", "sizes")


class Letter(Protocol):
    @property
    def piece_id(self) -> str: ...
    @property
    def codes(self) -> bytes: ...
    @property
    def features(self) -> bytes: ...
    @property
    def category(self) -> str | None: ...
    @property
    def expires_at(self) -> int: ...


def _hashes(ids: Sequence[bytes]) -> NDArray[np.uint64]:
    return np.frombuffer(b"".join(hashlib.blake2b(each, digest_size=8).digest() for each in ids), "<u8")


def _id_columns(
    joined: NDArray[np.uint8], lengths: NDArray[np.int64], hashes: NDArray[np.uint64]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[Any]]:
    order = hashes.argsort()
    return joined, np.cumulative_sum(lengths, include_initial=True), hashes[order], order.astype(np.uint32)


@dataclass(eq=False)
class Segment:
    codes: CodeTable
    features: FeatureTable
    id_bytes: NDArray[np.uint8]
    id_starts: NDArray[np.int64]
    id_hashes: NDArray[np.uint64]
    """In ascending order, to find a letter's row."""
    rows_by_hash: NDArray[np.uint32]
    expires_at: NDArray[np.int64]
    sizes: NDArray[np.uint16]
    """The width and height of each face."""
    states: NDArray[np.uint8]
    """Open, closed or erased. These alone change, so they are no part of the segment's file."""

    def __len__(self) -> int:
        return len(self.expires_at)

    def piece_id(self, row: int) -> str:
        return self.id_bytes[self.id_starts[row] : self.id_starts[row + 1]].tobytes().decode()

    @cached_property
    def first_expiry(self) -> int:
        return int(self.expires_at.min())

    @cached_property
    def last_expiry(self) -> int:
        return int(self.expires_at.max())

    @cached_property
    def common_sizes(self) -> list[tuple[Size, int]]:
        sample = self.sizes[:: len(self) // (10 * _MOST_SIZES) + 1]
        sizes, counts = np.unique(sample, return_counts=True, axis=0)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_SIZES]
        return [
            ((int(sizes[at, 0]), int(sizes[at, 1])), int(counts[at]) * len(self) // len(sample)) for at in commonest
        ]

    def rows_of(self, piece_ids: Collection[str]) -> dict[str, int]:
        """For those of the letters that it holds."""
        places = self.id_hashes.searchsorted(_hashes([piece_id.encode() for piece_id in piece_ids]))
        rows = zip(piece_ids, self.rows_by_hash.take(places, mode="clip").tolist(), strict=True)
        return {piece_id: row for piece_id, row in rows if self.piece_id(row) == piece_id}

    def mark(self, states: Mapping[str, int]) -> dict[int, int]:
        """Sets the states of those of the letters that it holds, and gives them by row."""
        by_row = {row: states[piece_id] for piece_id, row in self.rows_of(states).items()}
        self.states[list(by_row)] = list(by_row.values())
        return by_row

    def with_only(self, piece_ids: Collection[str]) -> Self:
        """A view in which all other letters count as closed."""
        rows, states = list(self.rows_of(piece_ids).values()), np.full(len(self), CLOSED, np.uint8)
        states[rows] = self.states[rows]
        return replace(self, states=states)

    def _hashes_by_row(self) -> NDArray[np.uint64]:
        hashes = np.empty_like(self.id_hashes)
        hashes[self.rows_by_hash] = self.id_hashes
        return hashes

    def _rows_also_in(self, other: Segment) -> list[int]:
        has_the_hash = self.id_hashes.take(places := self.id_hashes.searchsorted(other.id_hashes), mode="clip")
        rows = self.rows_by_hash[places[has_the_hash == other.id_hashes]].tolist()
        by_id = {self.piece_id(row): row for row in rows}
        return [by_id[piece_id] for piece_id in other.rows_of(by_id)]

    @classmethod
    def build(cls, letters: Sequence[Letter], earlier: Sequence[Indexed] | None = None) -> Self:
        """All letters start as open. Given the `earlier` segments of the index, each keeps only its rarer codes."""
        by_id = {letter.piece_id: letter for letter in letters}  # a redelivery is logged again
        letters = list(by_id.values())
        unpacked = [unpack(letter.codes) for letter in letters]
        codes = [codes for _, codes in unpacked]
        return cls.of(
            list(by_id),
            table_of_all(codes) if earlier is None else table_of_rarest(codes, list(by_id), earlier),
            FeatureTable.build([letter.features for letter in letters], [letter.category for letter in letters]),
            np.array([letter.expires_at for letter in letters], np.int64),
            np.array([size for size, _ in unpacked], np.uint16).reshape(-1, 2),
        )

    @classmethod
    def of(
        cls,
        piece_ids: Sequence[str],
        codes: CodeTable,
        features: FeatureTable,
        expires_at: NDArray[np.int64],
        sizes: NDArray[np.uint16],
    ) -> Self:
        ids = [piece_id.encode() for piece_id in piece_ids]
        id_columns = _id_columns(
            np.frombuffer(b"".join(ids), np.uint8), np.array([*map(len, ids)], np.int64), _hashes(ids)
        )
        return cls(codes, features, *id_columns, expires_at, sizes, np.full(len(ids), OPEN, np.uint8))

    @classmethod
    def merge(cls, segments: Sequence[Segment], now: int) -> Self | None:
        """The letters that are neither expired nor erased, each once, as the latest segment has it. None if none is."""
        keep = [(segment.expires_at > now) & (segment.states != ERASED) for segment in segments]
        for (earlier, mask), (later, _) in combinations(zip(segments, keep, strict=True), 2):
            mask[earlier._rows_also_in(later)] = False
        if not any(mask.any() for mask in keep):
            return None

        def kept(columns: Iterable[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate([column[mask] for column, mask in zip(columns, keep, strict=True)])

        lengths = [np.diff(segment.id_starts) for segment in segments]
        id_bytes = [each.id_bytes[mask.repeat(own)] for each, mask, own in zip(segments, keep, lengths, strict=True)]
        return cls(
            CodeTable.merge([segment.codes for segment in segments], keep),
            FeatureTable.merge([segment.features for segment in segments], keep),
            *_id_columns(np.concatenate(id_bytes), kept(lengths), kept(each._hashes_by_row() for each in segments)),
            expires_at=kept(segment.expires_at for segment in segments),
            sizes=kept(segment.sizes for segment in segments),
            states=kept(segment.states for segment in segments),
        )

    def embedded(self, model: Model) -> Self:
        return replace(self, features=self.features.embedded(model.anchors))

    def parts(self) -> list[memoryview]:
        """The bytes of its file, without a copy: the length of a table of contents, the table, then the arrays."""
        arrays: dict[str, NDArray[Any]] = {
            **{f"codes.{name}": array for name, array in self.codes.arrays().items()},
            **{f"features.{name}": array for name, array in self.features.arrays().items()},
            **{name: getattr(self, name) for name in _COLUMNS},
        }
        contents = msgpack.packb([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
        parts = []
        for data in (len(contents).to_bytes(8, "little") + contents, *arrays.values()):
            part = memoryview(data) if isinstance(data, bytes) else data.ravel().view(np.uint8).data
            parts += [part, memoryview(bytes(-len(part) % _ALIGNMENT))]
        return parts

    @classmethod
    def from_buffer(cls, buffer: memoryview) -> Self:
        """The arrays are views of the buffer. All letters start as open."""
        end = 8 + int.from_bytes(buffer[:8], "little")
        groups: dict[str, dict[str, NDArray[Any]]] = {"codes": {}, "features": {}, "": {}}
        for full_name, dtype, shape in msgpack.unpackb(buffer[8:end]):
            array = np.ndarray(shape, _plain(dtype), buffer, offset=end + -end % _ALIGNMENT)
            end += -end % _ALIGNMENT + array.nbytes
            group, _, name = full_name.partition(".") if "." in full_name else ("", "", full_name)
            groups[group][name] = array
        codes, features = CodeTable.from_arrays(groups["codes"]), FeatureTable.from_arrays(groups["features"])
        return cls(codes, features, **groups[""], states=np.full(len(features), OPEN, np.uint8))


def _plain(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.hasobject:
        raise ValueError("a segment holds numbers, never objects")
    return dtype


def merge_last(
    segments: list[Segment], now: int, smallest: int, largest: float = inf, longest_ms: float = inf
) -> list[Segment]:
    """Merges the last segments so that each is over MERGE_RATIO times the next.

    So their number, and the times that a letter is copied, grow with the logarithm of the letters. No merge makes a
    segment of over `largest` letters, or one whose letters expire over `longest_ms` apart.
    """
    start, total = len(segments), 0
    while start:
        size, run = len(segments[start - 1]), segments[start - 1 :]
        span_ms = max(each.last_expiry for each in run) - min(each.first_expiry for each in run)
        if total and (size > max(MERGE_RATIO * total, smallest) or total + size > largest or span_ms > longest_ms):
            break
        start, total = start - 1, total + size
    if start >= len(segments) - 1:
        return segments
    merged = Segment.merge(segments[start:], now)
    return [*segments[:start], merged] if merged else segments[:start]
