"""Records written straight to Redis, to reach a million letters without drawing a million images.

A filler has the ink and the features of one of a few hundred simulated letters. Its codes are new: those of print that
a mailing shares get a camera's worth of noise, and each of the others is bred, bit by bit, from two real ones.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from mailprint.evaluate.archive import Letter
from mailprint.record.arrays import COARSE
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.codes import CODES_VERSION, POSITION_BITS, Words
from mailprint.runtime.clock import now_ms
from mailprint.store import letters, log
from mailprint.store.connection import Store

BATCH = 1000
_WRITERS = 16  # Redis then syncs its file once for many letters
_POSITION = np.uint64(2**POSITION_BITS - 1)


class Filler:
    def __init__(self, templates: Sequence[Letter]) -> None:
        self._templates = templates
        self._words = [np.frombuffer(letter.codes, "<u8").reshape(-1, 2) for letter in templates]
        self._own = [_own_print(letter, words) for letter, words in zip(templates, self._words, strict=True)]
        self._parents = np.concatenate([words[own] for words, own in zip(self._words, self._own, strict=True)])

    def codes(self, number: int) -> bytes:
        rng, template = np.random.default_rng(number), number % len(self._templates)
        words, own = self._words[template], self._own[template]
        bits = rng.integers(2**64, size=(4, *words.shape), dtype=np.uint64)
        mothers, fathers = self._parents[rng.integers(len(self._parents), size=(2, len(words)))]
        noisy = words ^ np.bitwise_and.reduce(bits)  # one bit in sixteen
        new = np.where(own[:, None], (mothers & bits[0]) | (fathers & ~bits[0]), noisy)
        return bytes(((new & ~_POSITION) | (words & _POSITION)).astype("<u8").tobytes())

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


def _own_print(letter: Letter, words: Words) -> NDArray[np.bool_]:
    """Which codes no other letter has: those of the address, or all if the letter is not of a mailing."""
    if letter.category is None:
        return np.ones(len(words), bool)
    left, top, width, height = Ink.from_bytes(letter.ink).by_address_likeness()[0].box
    x, y = (words & _POSITION).astype(np.int64).T * COARSE
    own: NDArray[np.bool_] = (left <= x) & (x <= left + width) & (top <= y) & (y <= top + height)
    return own
