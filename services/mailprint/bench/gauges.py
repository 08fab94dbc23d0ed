"""What the benchmark reads off the machine, the store and the services."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

import cv2
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from mailprint.local.process import LOOPBACK, Process
from mailprint.runtime.errors import UserError
from mailprint.store.connection import Store
from mailprint.store.index import IndexState, index_state

_STEADY_S = 3.5  # by then the anchor service has also trimmed the log
_INDEX_PATIENCE_S = 600


@dataclass(frozen=True)
class Latency:
    lookups: int
    median_ms: float
    p99_ms: float

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Latency:
        return cls(len(seconds), 1000 * float(np.median(seconds)), 1000 * float(np.percentile(seconds, 99)))


def decode_ms(images: Sequence[bytes]) -> float:
    """The unit of every ratio: `cv2.imdecode` on one thread, which no method can do without."""
    cv2.setNumThreads(1)
    passes = []
    for _ in range(5):
        start = time.thread_time()
        for image in images:
            cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_GRAYSCALE)
        passes.append(time.thread_time() - start)
    return 1000 * float(np.median(passes)) / len(images)


def settled_index(store: Store) -> IndexState:
    """Waits until everything is sealed and the anchor service has nothing left to merge or embed."""
    last, changed_at = None, time.monotonic()
    while time.monotonic() - changed_at < _INDEX_PATIENCE_S:
        state = index_state(store)
        mark = state and (state.generation, state.unsealed)
        if mark != last:
            last, changed_at = mark, time.monotonic()
        elif state and not state.unsealed and time.monotonic() - changed_at > _STEADY_S:
            return state
        time.sleep(0.2)
    raise UserError(f"the anchor service published nothing for {_INDEX_PATIENCE_S} s")


def _stage_totals(services: Sequence[Process]) -> dict[tuple[str, str], float]:
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for service in services:
        with closing(HTTPConnection(LOOPBACK, service.port, timeout=30)) as connection:
            connection.request("GET", "/metrics")
            text = connection.getresponse().read().decode()
        for family in text_string_to_metric_families(text):
            for sample in family.samples if family.name == "mailprint_stage_seconds" else ():
                totals[sample.labels["stage"], sample.name.rpartition("_")[2]] += sample.value
    return totals


@contextmanager
def stage_times(services: Sequence[Process], messages: int) -> Iterator[dict[str, float]]:
    """Fills the dictionary, at the end of the block, with the milliseconds a message spent in each stage."""
    before, times = _stage_totals(services), dict[str, float]()
    yield times
    for (stage, statistic), total in _stage_totals(services).items():
        if statistic == "sum" and total > before[stage, statistic]:
            times[stage] = 1000 * (total - before[stage, statistic]) / messages
