"""A segment: the index of some letters, as flat arrays that can be mapped from a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, pairwise
from math import inf
from typing import Any, Protocol, Self

import msgpack
import numpy as np
from numpy.typing import NDArray

from mailprint.retrieval.fingerprint.table import CodeTable
from mailprint.retrieval.looks import LookTable
from mailprint.retrieval.model import Model

MERGE_RATIO = 4
_ALIGNMENT = 64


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


def _joined(ids: Sequence[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    return np.frombuffer(b"".join(ids), np.uint8), np.cumsum([0, *map(len, ids)], dtype=np.int64)


@dataclass(eq=False)
class Segment:
    codes: CodeTable
    looks: LookTable
    id_bytes: NDArray[np.uint8]
    id_starts: NDArray[np.int64]
    expires_at: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.expires_at)

    def piece_id(self, row: int) -> str:
        return self.id_bytes[self.id_starts[row] : self.id_starts[row + 1]].tobytes().decode()

    @cached_property
    def first_expiry(self) -> int:
        return int(self.expires_at.min())

    def holds_any(self, piece_ids: Collection[str]) -> bool:
        return bool(piece_ids) and not {piece_id.encode() for piece_id in piece_ids}.isdisjoint(self._ids())

    def _ids(self) -> list[bytes]:
        joined = self.id_bytes.tobytes()
        return [joined[start:end] for start, end in pairwise(self.id_starts.tolist())]

    @classmethod
    def build(cls, letters: Sequence[Letter]) -> Self:
        letters = list({letter.piece_id: letter for letter in letters}.values())  # a redelivery is logged again
        return cls(
            CodeTable.build([letter.codes for letter in letters]),
            LookTable.build([letter.features for letter in letters], [letter.category for letter in letters]),
            *_joined([letter.piece_id.encode() for letter in letters]),
            np.array([letter.expires_at for letter in letters], np.int64),
        )

    @classmethod
    def merge(cls, segments: Sequence["Segment"], now: int, without: Collection[str] = ()) -> Self | None:
        """The letters that have not expired, each once, as the latest segment has it. None if there are none."""
        seen = {piece_id.encode() for piece_id in without}
        keep: list[NDArray[np.bool_]] = []
        kept_ids: list[bytes] = []
        for segment in reversed(segments):
            ids = segment._ids()
            mask = (segment.expires_at > now) & ~np.fromiter(map(seen.__contains__, ids), bool, len(ids))
            if segment is not segments[0]:
                seen.update(ids)
            keep.insert(0, mask)
            kept_ids[:0] = compress(ids, mask.tolist())
        if not kept_ids:
            return None
        return cls(
            CodeTable.merge([segment.codes for segment in segments], keep),
            LookTable.merge([segment.looks for segment in segments], keep),
            *_joined(kept_ids),
            np.concatenate([segment.expires_at[mask] for segment, mask in zip(segments, keep, strict=True)]),
        )

    def embedded(self, model: Model) -> Self:
        return replace(self, looks=self.looks.embedded(model.anchors))

    def parts(self) -> list[memoryview]:
        """The bytes of its file, without a copy: the length of a table of contents, the table, then the arrays."""
        arrays: dict[str, NDArray[Any]] = {
            **{f"codes.{name}": array for name, array in self.codes.arrays().items()},
            **{f"looks.{name}": array for name, array in self.looks.arrays().items()},
            **{name: getattr(self, name) for name in ("id_bytes", "id_starts", "expires_at")},
        }
        contents = msgpack.packb([(name, array.dtype.str, array.shape) for name, array in arrays.items()])
        parts = []
        for data in (len(contents).to_bytes(8, "little") + contents, *arrays.values()):
            part = memoryview(data) if isinstance(data, bytes) else data.ravel().view(np.uint8).data
            parts += [part, memoryview(bytes(-len(part) % _ALIGNMENT))]
        return parts

    @classmethod
    def from_buffer(cls, buffer: memoryview) -> Self:
        """The arrays are views of the buffer."""
        end = 8 + int.from_bytes(buffer[:8], "little")
        groups: dict[str, dict[str, NDArray[Any]]] = {"codes": {}, "looks": {}, "": {}}
        for full_name, dtype, shape in msgpack.unpackb(buffer[8:end]):
            array = np.ndarray(shape, _plain(dtype), buffer, offset=end + -end % _ALIGNMENT)
            end += -end % _ALIGNMENT + array.nbytes
            group, _, name = full_name.partition(".") if "." in full_name else ("", "", full_name)
            groups[group][name] = array
        return cls(CodeTable.from_arrays(groups["codes"]), LookTable.from_arrays(groups["looks"]), **groups[""])


def _plain(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.hasobject:
        raise ValueError("a segment holds numbers, never objects")
    return dtype


def merge_last(segments: list[Segment], now: int, smallest: int, largest: float = inf) -> list[Segment]:
    """Merges the last segments so that each is over MERGE_RATIO times the next, unless that would exceed `largest`.

    So their number, and the times that a letter is copied, grow with the logarithm of the letters.
    """
    start, total = len(segments), 0
    while start:
        size = len(segments[start - 1])
        if total and (size > max(MERGE_RATIO * total, smallest) or total + size > largest):
            break
        start, total = start - 1, total + size
    if start >= len(segments) - 1:
        return segments
    merged = Segment.merge(segments[start:], now)
    return [*segments[:start], merged] if merged else segments[:start]
