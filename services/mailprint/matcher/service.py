"""The matcher's process, and the child in which it does slow work at a low priority."""

import logging
import threading

from prometheus_client import Gauge

from mailprint.matcher.lookups import Matcher
from mailprint.retrieval.lookup import warm_up
from mailprint.runtime.child import Child, follow_parent
from mailprint.runtime.service import Life, running
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store
from mailprint.worker.loop import Worker

SLOW_LANE_NICENESS = 15
GENERATION = Gauge("mailprint_replica_generation", "The generation of the index that this matcher uses.")
TAIL = Gauge("mailprint_replica_tail_letters", "Letters that this matcher holds privately, as they are not yet sealed.")
log = logging.getLogger(__name__)


class SlowLane(threading.Thread):
    """Keeps the child running. In a thread of this process, slow work would hold the GIL against live lookups."""

    def __init__(self, stopping: threading.Event) -> None:
        super().__init__(daemon=True)
        self._stopping = stopping
        self._child: Child | None = None

    def run(self) -> None:
        while not self._stopping.is_set():
            self._child = Child("matcher", "--slow-lane-of", niceness=SLOW_LANE_NICENESS)
            status = self._child.wait()
            if not self._stopping.wait(1):
                log.warning("the slow lane stopped, and is starting again", extra={"status": status})

    def stop(self) -> None:
        self._stopping.set()
        if self._child:
            self._child.terminate()
        self.join(timeout=5)


def _work(life: Life, settings: Settings, store: Store, matcher: Matcher) -> None:
    threading.Thread(target=matcher.replica.watch, args=[life.stopping], daemon=True).start()
    Worker(life, settings, store, matcher).run()


def serve(settings: Settings) -> None:
    with running("matcher", settings) as life:
        warm_up()  # before the child starts, which then finds the kernels compiled
        store, slow_lane = Store(settings), SlowLane(life.stopping)
        matcher = Matcher(settings, store, "live")
        GENERATION.set_function(lambda: matcher.replica.generation.manifest.generation if life.ready else 0)
        TAIL.set_function(lambda: matcher.replica.tail_letters)
        slow_lane.start()
        try:
            _work(life, settings, store, matcher)
        finally:
            slow_lane.stop()


def serve_slow_lane(settings: Settings, parent: int) -> None:
    follow_parent(parent)
    warm_up()
    store = Store(settings)
    _work(Life("slow-lane", settings), settings, store, Matcher(settings, store, "slow"))
