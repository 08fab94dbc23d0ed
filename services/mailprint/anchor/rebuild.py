"""Makes the index anew from the records: on every core, and the newest letters first."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched, islice
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mailprint.anchor.slices import SMALLEST_SEGMENT, largest_segment, longest_segment_ms
from mailprint.replica.letters import from_records
from mailprint.retrieval.segment import Segment, merge_last
from mailprint.runtime.parallel import map_in_parallel, usable_cores
from mailprint.store import feeds, keys, updates
from mailprint.store.connection import Store

LETTERS_OF_A_JOB = 25_000
"""Rarity is counted among these alone."""
LETTERS_TO_A_PROCESS = 1000
"""Fewer do not pay for starting one."""
_READ_AT_ONCE = 500

Ids = NDArray[Any]


def rebuilt_segments(store: Store, check: Callable[[], None]) -> Iterator[tuple[Segment, bool]]:
    """The newest first, each with whether older ones may follow. `check` is called often, and may raise."""
    piece_ids, expiries = _newest_first(store, check)
    workers = min(usable_cores(), len(piece_ids) // LETTERS_TO_A_PROCESS)
    job_size = min(LETTERS_OF_A_JOB, ceil(len(piece_ids) / max(workers, 1)))
    slices = [
        np.array_split(ids, ceil(len(ids) / job_size))
        for ids in _sliced(piece_ids, expiries, longest_segment_ms(store.retention_ms))
    ]
    job = partial(_index, store) if workers > 1 else partial(_index, store, check=check)
    built = map_in_parallel(job, (ids for jobs in slices for ids in jobs), workers, while_waiting=check)
    for jobs in slices:
        if segment := Segment.merge([part for part in islice(built, len(jobs)) if part], now=0):
            yield segment, jobs is not slices[-1]


def _newest_first(store: Store, check: Callable[[], None]) -> tuple[Ids, NDArray[np.int64]]:
    """Every stored id, and when it expires."""
    piece_ids: list[Ids] = [np.empty(0, np.dtypes.StringDType())]
    expiries = [np.empty(0, np.int64)]
    for batch in store.scan(keys.LETTER):
        check()
        updates.link_feeds(store, batch)
        piece_ids.append(np.array(batch, np.dtypes.StringDType()))
        expiries.append(np.array(store.run(*(("PEXPIRETIME", keys.LETTER + piece_id) for piece_id in batch))))
    order = np.argsort(-np.concatenate(expiries), kind="stable")
    return np.concatenate(piece_ids)[order], np.concatenate(expiries)[order]


def _sliced(piece_ids: Ids, expiries: NDArray[np.int64], longest_ms: int) -> Iterator[Ids]:
    ages, start = -expiries, 0
    while start < len(piece_ids):
        end = min(start + largest_segment(len(ages)), int(ages.searchsorted(ages[start] + longest_ms, "right")))
        yield piece_ids[start:end]
        start = end


def _index(store: Store, piece_ids: Ids, check: Callable[[], None] = lambda: None) -> Segment | None:
    pile: list[Segment] = []
    for batch in batched(piece_ids.tolist(), _READ_AT_ONCE, strict=False):
        check()
        if found := from_records(store, batch):
            built = Segment.build(found, pile)
            built.mark(feeds.are_closed(store, batch))
            pile = merge_last([*pile, built], 0, SMALLEST_SEGMENT)
    return Segment.merge(pile, now=0)
