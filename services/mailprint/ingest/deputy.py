"""Has the log sealed while no anchor service does it. Otherwise what ingest appends would fill Redis."""

import logging
import threading
from contextlib import suppress

from mailprint.runtime.child import Child
from mailprint.store import activity
from mailprint.store.connection import Store, StoreDown
from mailprint.store.index import index_state

NEEDED_AFTER_S = 15
_NICENESS = 5
log = logging.getLogger(__name__)


def deputise_when_needed(store: Store, stopping: threading.Event) -> None:
    was_needed = False
    while not stopping.wait(NEEDED_AFTER_S):
        is_needed = False
        with suppress(StoreDown):
            state = index_state(store)
            is_behind = state is None or state.lag_s > NEEDED_AFTER_S
            is_needed = is_behind and not activity.live_services(store).keys() & {"anchor", "deputy"}
        if is_needed and was_needed:
            log.warning("no anchor service is at work, so a child of this ingest stands in for it")
            Child("anchor", "--deputy-of", niceness=_NICENESS).wait()
        was_needed = is_needed and not was_needed
