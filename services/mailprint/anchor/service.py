"""The anchor service's process. Several may run: one leads, and the others stand by."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from mailprint.anchor.indexer import Indexer, Interrupted
from mailprint.anchor.watch import Lease, keep_gauges
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.runtime.service import Life, running
from mailprint.runtime.settings import Settings
from mailprint.store import index
from mailprint.store.connection import Store, StoreDown
from mailprint.worker.outages import keep_connected

NICENESS = 5
PAUSE_S = 0.5
LONGEST_STEP_S = 1800
"""Embedding a segment of millions of letters by new anchors takes minutes."""


def _keep_index(life: Life, settings: Settings, store: Store, lease: Lease) -> None:
    def goes_on(term: str) -> bool:
        life.beat()
        return lease.term == term and not life.stopping.is_set()

    indexer = Indexer(settings, store, goes_on)
    while not life.stopping.is_set():
        life.beat()
        published = False
        # An outage is logged by the thread that keeps the gauges, and every step starts afresh from Redis.
        with suppress(StoreDown, Interrupted):
            if term := lease.term:
                index.start_if_empty(store, CODES_VERSION)
                published = indexer.step(term)
        if not published:
            life.stopping.wait(PAUSE_S)


def serve(settings: Settings) -> None:
    os.nice(NICENESS)  # lookups do not wait for this work
    with running("anchor", settings) as life, ThreadPoolExecutor() as threads:
        life.stalled_after_s = LONGEST_STEP_S
        store = Store(settings)
        lease = Lease(store)
        duties = [
            threads.submit(lease.keep, life),
            threads.submit(keep_connected, life, settings, store, partial(keep_gauges, life, store)),
        ]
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
