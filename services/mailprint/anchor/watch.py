"""The anchor service's light duties: its lease, and the gauges of the whole system."""

import logging
import secrets
import time

from prometheus_client import Gauge

from mailprint.broker.link import Link
from mailprint.broker.topology import QUEUES
from mailprint.runtime.service import Life
from mailprint.store import activity, index
from mailprint.store.connection import Store, StoreDown

LEASE_MS, RENEW_S, GAUGES_S = 6000, 1.0, 2.0
LEADER = Gauge("mailprint_anchor_leader", "1 if this anchor service is the one that publishes the index.")
QUEUE_MESSAGES = Gauge("mailprint_queue_messages", "Messages waiting, and not handed to a consumer.", ["queue"])
QUEUE_CONSUMERS = Gauge("mailprint_queue_consumers", "Processes reading the queue.", ["queue"])
STORE_USED = Gauge("mailprint_store_used_bytes", "Memory that Redis uses.")
STORE_LIMIT = Gauge("mailprint_store_limit_bytes", "Redis's maxmemory, or 0 if it has none.")
INDEX = {
    "letters": Gauge("mailprint_index_letters", "Letters in the published index."),
    "segments": Gauge("mailprint_index_segments", "Segments of the published index."),
    "size_bytes": Gauge("mailprint_index_bytes", "Size of the published index."),
    "generation": Gauge("mailprint_index_generation", "Number of the published index, or 0 while it is lost."),
    "lag_s": Gauge("mailprint_index_lag_seconds", "How long the oldest unsealed entry of the log has waited."),
}
log = logging.getLogger(__name__)


class Lease:
    """Only saves the standbys from working in vain. What keeps a deposed leader out is the check in `publish`."""

    def __init__(self, store: Store) -> None:
        self.term: str | None = None
        self._store = store
        LEADER.set_function(lambda: self.term is not None)

    def keep(self, life: Life) -> None:
        """Takes the lease when it is free and renews it, until the service stops."""
        while True:
            term = self.term or secrets.token_hex(8)
            try:
                held = life.healthy and index.hold_lease(self._store, term, LEASE_MS, take=self.term is None)
            except StoreDown:
                held = self.term is not None  # the next renewal will tell
            if held != (self.term is not None):
                log.info("leading" if held else "standing by")
            self.term = term if held else None
            if life.stopping.wait(RENEW_S):
                return

    def release(self) -> None:
        if self.term:
            index.hold_lease(self._store, self.term, 1, take=False)


def keep_gauges(life: Life, store: Store, link: Link) -> None:
    while not life.stopping.is_set():
        for queue in QUEUES:
            messages, consumers = link.depth(queue)
            QUEUE_MESSAGES.labels(queue).set(messages)
            QUEUE_CONSUMERS.labels(queue).set(consumers)
        memory, state = store.memory(), index.index_state(store)
        STORE_USED.set(memory.used)
        STORE_LIMIT.set(memory.limit or 0)
        for name, gauge in INDEX.items():
            gauge.set(getattr(state, name) if state else 0)
        activity.report(store, life.role, life.name, {})
        life.ready = True
        until = time.monotonic() + GAUGES_S
        while time.monotonic() < until and not life.stopping.is_set():
            link.pump(0.2)
