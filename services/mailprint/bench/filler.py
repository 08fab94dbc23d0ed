"""Records written straight to Redis, to reach a million letters without drawing a million images.

A filler has the ink and the features of one of a few hundred simulated letters. Its codes are new: those of print that
a mailing shares get a camera's worth of noise, and each of the others is bred, bit by bit, from two real ones.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION, POSITION_BITS, pack, unpack
from mailprint.retrieval.fingerprint.index.holders import neighbours
from mailprint.retrieval.lookup import LooseLetter
from mailprint.retrieval.segment import Segment
from mailprint.runtime.clock import now_ms
from mailprint.store import letters, log
from mailprint.store.connection import Store

BATCH = 1000
_WRITERS = 16  # Redis then syncs its file once for many letters
_SHARED = 2  # holders among the templates
_POSITION = np.uint64(2**POSITION_BITS - 1)


class Filler:
    def __init__(self, templates: Sequence[LooseLetter]) -> None:
        self._templates, index = templates, [Segment.build(templates)]
        self._unpacked = [unpack(letter.codes) for letter in templates]
        self._own = [neighbours(codes, index, 1, 3).holders[:, 0] < _SHARED for _, codes in self._unpacked]
        self._parents = np.concatenate(
            [codes[own, :2] for (_, codes), own in zip(self._unpacked, self._own, strict=True)]
        )

    def codes(self, number: int) -> bytes:
        rng, template = np.random.default_rng(number), number % len(self._templates)
        (size, codes), own = self._unpacked[template], self._own[template]
        words = codes[:, :2]
        bits = rng.integers(2**64, size=(4, *words.shape), dtype=np.uint64)
        mothers, fathers = self._parents[rng.integers(len(self._parents), size=(2, len(words)))]
        noisy = words ^ np.bitwise_and.reduce(bits)  # one bit in sixteen
        new = np.where(own[:, None], (mothers & bits[0]) | (fathers & ~bits[0]), noisy)
        return pack(size, np.c_[(new & ~_POSITION) | (words & _POSITION), codes[:, 2:]])

    def write(self, store: Store, count: int) -> Iterator[range]:
        """Yields each batch of up to `BATCH` when it is stored."""
        with ThreadPoolExecutor(_WRITERS) as writers:
            for start in range(0, count, BATCH):
                batch = range(start, min(start + BATCH, count))
                list(writers.map(self._put, [store] * len(batch), batch, [self.codes(number) for number in batch]))
                yield batch

    def _put(self, store: Store, number: int, codes: bytes) -> None:
        template, piece_id, now = self._templates[number % len(self._templates)], f"filler-{number:07}", now_ms()
        head = letters.Head(letters.identity(codes, b""), "bench", now, now, 0, template.category)
        entry = log.letter_entry(piece_id, CODES_VERSION, codes, template.features, head.category, store.retention_ms)
        letters.put(store, piece_id, head, template.ink, template.features, b"", entry)
