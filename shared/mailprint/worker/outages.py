"""Carrying on through an outage of either server."""

import logging
from collections.abc import Callable

from mailprint.broker import topology
from mailprint.broker.link import BrokerDown, Link
from mailprint.runtime import metrics
from mailprint.runtime.service import Life
from mailprint.runtime.settings import Settings
from mailprint.store import upkeep
from mailprint.store.connection import Store, StoreDown

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.1, 2.0
log = logging.getLogger(__name__)


def keep_connected(life: Life, settings: Settings, store: Store, work: Callable[[Link], None]) -> None:
    """Runs `work` on a fresh link, again and again, until the service is told to stop.

    The link is closed during an outage of Redis too: the messages go back to their queues, where they wait without
    a time limit, or reach a process that can serve them.
    """
    pause, last_trouble, first_time = FIRST_PAUSE_S, None, True
    while not life.stopping.is_set():
        life.beat()
        try:
            with Link(settings.amqp_url.get_secret_value(), f"mailprint {life.role}", settings.ca_file) as link:
                topology.declare(link)
                upkeep.require_safe(store)
                if first_time:
                    for fault in upkeep.durability_faults(store):
                        log.warning(fault)
                    first_time = False
                work(link)
        except (BrokerDown, StoreDown) as error:
            if life.ready:
                pause, last_trouble = FIRST_PAUSE_S, None
            life.ready = False
            metrics.record("outages", "redis" if isinstance(error, StoreDown) else "rabbitmq")
            if str(error) != last_trouble:
                last_trouble = str(error)
                log.warning("waiting to carry on", extra={"cause": last_trouble})
            life.stopping.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE_S)
