"""The anchor service's process. Several may run: one leads, and the others stand by."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from mailprint.anchor.audit import Audit
from mailprint.anchor.indexer import LOG_GRACE_MS, Indexer, Interrupted, erasures_done_before
from mailprint.anchor.watch import Lease, keep_dead_letters_brief, keep_gauges, stand_in
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.runtime.child import follow_parent
from mailprint.runtime.service import Life, running
from mailprint.runtime.settings import Settings
from mailprint.store import index
from mailprint.store.connection import Store, StoreDown
from mailprint.store.forget import rewrite_files_if_due
from mailprint.worker.outages import keep_connected

NICENESS = 5
PAUSE_S = 0.5
LONGEST_STEP_S = 1800
"""Embedding a segment of millions of letters by new anchors takes minutes."""


def _keep_index(life: Life, settings: Settings, store: Store, lease: Lease) -> None:
    def goes_on(term: str) -> bool:
        life.beat()
        return lease.term == term and not life.stopping.is_set()

    indexer, audit = Indexer(settings, store, goes_on), Audit(store)
    while not life.stopping.is_set():
        life.beat()
        is_busy = False
        # An outage is logged by the thread that keeps the gauges, and every step starts afresh from Redis.
        with suppress(StoreDown, Interrupted):
            if term := lease.term:
                index.start_if_empty(store, CODES_VERSION)
                published, generation = indexer.step(term), indexer.latest(term)
                audit.step(generation)
                rewrite_files_if_due(store, min(erasures_done_before(generation), store.now_ms() - 2 * LOG_GRACE_MS))
                is_busy = published or audit.is_urgent
        if not is_busy:
            life.stopping.wait(PAUSE_S)


def _run(life: Life, settings: Settings, store: Store, lease: Lease, *others: Callable[[], None]) -> None:
    life.stalled_after_s = LONGEST_STEP_S
    with ThreadPoolExecutor() as threads:
        duties = [threads.submit(lease.keep, life), *map(threads.submit, others)]
        for duty in duties:
            duty.add_done_callback(lambda _: life.stopping.set())
        try:
            _keep_index(life, settings, store, lease)
        finally:
            life.stopping.set()
        for duty in duties:
            duty.result()
    with suppress(StoreDown):
        lease.release()


def serve(settings: Settings) -> None:
    os.nice(NICENESS)  # lookups do not wait for this work
    with running("anchor", settings) as life:
        store = Store(settings)
        gauges = partial(keep_connected, life, settings, store, partial(keep_gauges, life, settings, store))
        _run(life, settings, store, Lease(store), gauges, partial(keep_dead_letters_brief, life, settings))


def serve_as_deputy(settings: Settings, parent: int) -> None:
    """Keeps the index for an ingest that found no anchor service, until one is back."""
    follow_parent(parent)
    life, store = Life("deputy", settings), Store(settings)
    lease = Lease(store)
    _run(life, settings, store, lease, partial(stand_in, life, store, lease))
