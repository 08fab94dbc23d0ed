"""The anchor service's light duties: its lease, the gauges of the whole system, and the dead letters' expiry."""

import logging
import secrets
import time
from contextlib import suppress
from functools import partial

from prometheus_client import Gauge

from mailprint.broker import dead_letters
from mailprint.broker.link import BrokerDown, Link
from mailprint.broker.topology import QUEUES
from mailprint.runtime.disk import Disk
from mailprint.runtime.service import Life
from mailprint.runtime.settings import Settings
from mailprint.store import activity, index, upkeep
from mailprint.store.connection import Store, StoreDown

LEASE_MS, RENEW_S, GAUGES_S = 6000, 1.0, 2.0
LEADER = Gauge("mailprint_anchor_leader", "1 if this anchor service is the one that publishes the index.")
QUEUE_MESSAGES = Gauge("mailprint_queue_messages", "Messages waiting, and not handed to a consumer.", ["queue"])
QUEUE_CONSUMERS = Gauge("mailprint_queue_consumers", "Processes reading the queue.", ["queue"])
STORE_USED = Gauge("mailprint_store_used_bytes", "Memory that Redis uses.")
STORE_LIMIT = Gauge("mailprint_store_limit_bytes", "Redis's maxmemory, or 0 if it has none.")
DISK_FREE = Gauge("mailprint_disk_free_bytes", "Free space on the disk of the cache folder.")
DISK_SIZE = Gauge("mailprint_disk_size_bytes", "The size of that disk.")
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


def keep_gauges(life: Life, settings: Settings, store: Store, link: Link) -> None:
    while not life.stopping.is_set():
        for queue in QUEUES:
            messages, consumers = link.depth(queue)
            QUEUE_MESSAGES.labels(queue).set(messages)
            QUEUE_CONSUMERS.labels(queue).set(consumers)
        memory, state = upkeep.memory(store), index.index_state(store)
        STORE_USED.set(memory.used)
        STORE_LIMIT.set(memory.limit or 0)
        for name, gauge in INDEX.items():
            gauge.set(getattr(state, name) if state else 0)
        _watch_disk(settings, store)
        activity.report(store, life.role, life.name, {})
        life.ready = True
        until = time.monotonic() + GAUGES_S
        while time.monotonic() < until and not life.stopping.is_set():
            link.pump(0.2)


def _watch_disk(settings: Settings, store: Store) -> None:
    disk = Disk.holding(settings.cache_dir)
    DISK_FREE.set(disk.free)
    DISK_SIZE.set(disk.size)
    if disk.is_filling:
        remedy = "Free some space: on a full disk, Redis and RabbitMQ stop."
        activity.complain(store, f"The disk that holds {settings.cache_dir} is nearly full.", remedy)


def keep_dead_letters_brief(life: Life, settings: Settings) -> None:
    """Reading drops those past their time, which a reader that was killed may have left behind younger ones."""
    connect = partial(Link, settings.amqp_url.get_secret_value(), "mailprint anchor", settings.ca_file)
    while not life.stopping.wait(max(min(settings.retention.total_seconds() / 8, 3600), 5)):
        with suppress(BrokerDown), dead_letters.reading(connect):
            pass


def stand_in(life: Life, store: Store, lease: Lease) -> None:
    """Returns when an anchor service is back, or another deputy leads."""
    led_at = time.monotonic()
    while not life.stopping.wait(RENEW_S) and time.monotonic() - led_at < 2 * LEASE_MS / 1000:
        led_at = time.monotonic() if lease.term else led_at
        with suppress(StoreDown):
            activity.report(store, life.role, life.name, {})
            if activity.live_services(store).get("anchor"):
                return
