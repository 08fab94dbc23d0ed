"""Millions of letters without millions of images.

A filler letter is an envelope of one of the simulator's mailings, with a name, a street and a town from that mailing's
bank, and a camera's worth of noise on its codes. The first mailing has half of the letters, up to a million. The others
get smaller with their rank, so a few fonts carry most of the mail.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import batched
from typing import NamedTuple

import numpy as np

from mailprint.anchor.indexer import Indexer
from mailprint.anchor.slices import largest_segment
from mailprint.bench.bank import LINES, Bank, render_bank
from mailprint.evaluate.progress import Progress
from mailprint.retrieval.feature_table import FeatureTable
from mailprint.retrieval.fingerprint.index.codes import POSITION_BITS
from mailprint.retrieval.fingerprint.index.holders import HEAVIEST
from mailprint.retrieval.fingerprint.index.table import CodeTable, Integers, Words
from mailprint.retrieval.segment import Segment
from mailprint.runtime.parallel import in_parallel
from mailprint.runtime.settings import Settings
from mailprint.simulate.mail import Mail
from mailprint.simulate.profiles import Kind
from mailprint.store import keys, letters
from mailprint.store.connection import Command, Store
from mailprint.store.index import hold_lease

_LARGEST_MAILING, _MOST_MAILINGS, _LETTERS_TO_A_MAILING = 1_000_000, 40, 2000
_ADDRESSES = 4  # in a bank, times the root of its mailing's size
_NOISES = 2**20
_WRITTEN_AT_ONCE = 1000
_TERM, _FILLING_MS = "bench", 24 * 3_600_000


class Letters(NamedTuple):
    """Some filler, in order."""

    numbers: range
    mailings: Integers
    lines: Integers
    """Shape (letters, `LINES`): places in each mailing's bank."""


def filler_id(number: int) -> str:
    return f"filler-{number:08}"


def _bank(mail: Mail, sizes: list[int], rank: int) -> Bank:
    """Mailings of these ranks are also those of the letters that `mail` draws."""
    kind: Kind = "window" if rank % 2 else "bulk"
    mailing = (rank - 1) // 2 if rank else mail.mailings
    if rank and kind == "bulk" and mailing >= mail.mailings:
        mailing += 1
    addresses = min(sizes[rank], round(_ADDRESSES * sizes[rank] ** 0.5)) + 1
    return render_bank(mail.envelope(kind, mailing), addresses, mail.profile)


class Filler:
    def __init__(self, mail: Mail, count: int) -> None:
        self.count, rng = count, np.random.default_rng(mail.seed)
        others = 1 / (5 + np.arange(min(count // _LETTERS_TO_A_MAILING + 1, _MOST_MAILINGS)))
        first = min(_LARGEST_MAILING / count, 0.5)
        self._shares = np.r_[first, (1 - first) * others / others.sum()]
        sizes = (count * self._shares).astype(int).tolist()
        self._banks = list(in_parallel(partial(_bank, mail, sizes), len(sizes), jobs_to_a_process=4))
        one_bit_in_16 = np.bitwise_and.reduce(rng.integers(2**64, size=(4, _NOISES, 2), dtype=np.uint64))
        self._noises = one_bit_in_16 >> POSITION_BITS << POSITION_BITS

    def slices(self) -> Iterator[Letters]:
        """As large as the anchor service lets a segment be."""
        size = largest_segment(self.count)
        for start in range(0, self.count, size):
            numbers, rng = range(start, min(start + size, self.count)), np.random.default_rng(start)
            mailings = rng.choice(len(self._banks), len(numbers), p=self._shares)
            addresses = np.array([len(bank.lines) // LINES for bank in self._banks])[mailings, None]
            yield Letters(numbers, mailings, rng.integers(addresses, size=(len(numbers), LINES)) * LINES + range(LINES))

    def table(self, some: Letters) -> CodeTable:
        """Each letter keeps the codes of its address. A few keep the envelope's too, and stand for the rest."""
        rng = np.random.default_rng(some.numbers.start)
        parts: list[tuple[Words, Integers, Integers]] = []
        for mailing, bank in enumerate(self._banks):
            rows = np.flatnonzero(some.mailings == mailing)
            has_code = bank.has_code[some.lines[rows]]
            owners = rows.repeat(has_code.sum(axis=(1, 2)))
            parts.append((bank.line_codes[some.lines[rows]][has_code], owners, np.zeros_like(owners)))
            rank, count = 0, len(bank.envelope_codes)
            while rank < len(rows):
                power = min(max(min(rank, len(rows) - rank).bit_length() - 2, 0), HEAVIEST)
                parts.append((bank.envelope_codes, np.full(count, rows[rank]), np.full(count, power)))
                rank += 2**power
        codes, owners, powers = map(np.concatenate, zip(*parts, strict=True))
        codes ^= self._noises[rng.integers(_NOISES, size=len(codes), dtype=np.uint32)]
        return CodeTable.build(codes, owners, powers)

    def fill(self, settings: Settings, store: Store, progress: Progress) -> None:
        """Stands in for the anchor service, which must not run, and would take an hour to seal a million letters."""
        while not hold_lease(store, _TERM, _FILLING_MS, take=True):
            time.sleep(0.2)
        segments = progress(self.stored(store), math.ceil(self.count / largest_segment(self.count)), "Writing filler")
        Indexer(settings, store, lambda _: True).replace_index(_TERM, ((each, False) for each in segments))
        hold_lease(store, _TERM, 1, take=False)

    def stored(self, store: Store) -> Iterator[Segment]:
        """Writes the records straight to Redis, a slice at a time, and gives their index."""
        for some in self.slices():
            now, piece_ids = store.now_ms(), list(map(filler_id, some.numbers))
            head = letters.Head(b"", "bench", now, now, 0, None).to_bytes()
            banks = [self._banks[mailing] for mailing in some.mailings]
            for batch in batched(
                zip(piece_ids, banks, some.lines.tolist(), strict=True), _WRITTEN_AT_ONCE, strict=False
            ):
                store.run(*(each for letter in batch for each in _record(*letter, head, now + store.retention_ms)))
            features = FeatureTable.build([bank.features for bank in banks], [None] * len(banks))
            sizes = np.array([bank.envelope.size for bank in banks], np.uint16)
            yield Segment.of(
                piece_ids, self.table(some), features, np.full(len(banks), now + store.retention_ms), sizes
            )


def _record(piece_id: str, bank: Bank, lines: list[int], head: bytes, expires_at: int) -> tuple[Command, Command]:
    ink = replace(bank.envelope, regions=(*bank.envelope.regions, *(bank.lines[line] for line in lines)))
    key = keys.LETTER + piece_id
    return ("HSET", key, "head", head, "ink", ink.to_bytes(), "features", bank.features), ("PEXPIREAT", key, expires_at)
