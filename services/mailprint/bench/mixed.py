"""A sorter's pace of first passes and of lookups at once, while letters expire and an operator asks `graph`."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mailprint.bench.gauges import Latency
from mailprint.client import Client
from mailprint.store import upkeep
from mailprint.store.connection import Store
from mailprint.store.index import index_state

LETTERS_A_SECOND = 17
SECOND_PASS_AFTER_S = 2
_MEMORY_READINGS = 12


@dataclass(frozen=True)
class Passage:
    """The two images of one letter, as files, since a long run has too many to hold."""

    piece_id: str
    first: Path
    second: Path


@dataclass(frozen=True)
class MemoryReading:
    seconds: float
    redis_bytes: int
    indexed_letters: int


@dataclass(frozen=True)
class MixedLoad:
    latency: Latency
    """Counted from when a lookup was due, so that one slow answer is charged to those that it delayed too."""
    found: int
    graph_lookups: int
    index_renewals: int
    memory: list[MemoryReading]


def mixed_load(amqp_url: str, store: Store, passages: Sequence[Passage]) -> MixedLoad:
    with Client(amqp_url) as first, Client(amqp_url) as second, Client(amqp_url) as operator:
        for client in (first, second, operator):  # connecting is no part of the load
            client.lookup(passages[0].second.read_bytes(), record=False)
        return _load(first, second, operator, store, passages)


def _load(first: Client, second: Client, operator: Client, store: Store, passages: Sequence[Passage]) -> MixedLoad:
    stopping, found = threading.Event(), []
    duration = len(passages) / LETTERS_A_SECOND + SECOND_PASS_AFTER_S
    start = time.perf_counter()

    def paced(delay: float, send: Callable[[Passage], None]) -> list[float]:
        waits = []
        for number, passage in enumerate(passages):
            due = start + delay + number / LETTERS_A_SECOND
            if stopping.wait(due - time.perf_counter()):
                break
            send(passage)
            waits.append(time.perf_counter() - due)
        return waits

    def first_pass(passage: Passage) -> None:
        first.store(passage.first.read_bytes(), piece_id=passage.piece_id)

    def second_pass(passage: Passage) -> None:
        answer = second.lookup(passage.second.read_bytes())
        twins = [candidate.piece_id for candidate in answer.candidates if candidate.fits]
        found.append(passage.piece_id in (answer.piece_id, *twins))

    def inquire() -> int:
        count = 0
        while not stopping.is_set():
            operator.lookup(passages[count % len(passages)].second.read_bytes(), method="graph", record=False)
            count += 1
        return count

    with ThreadPoolExecutor(3) as threads:
        try:
            firsts, inquiries = threads.submit(paced, 0, first_pass), threads.submit(inquire)
            seconds = threads.submit(paced, SECOND_PASS_AFTER_S, second_pass)
            memory, generations = [], []
            for reading in range(_MEMORY_READINGS + 1):
                elapsed = reading * duration / _MEMORY_READINGS
                time.sleep(max(start + elapsed - time.perf_counter(), 0))
                if state := index_state(store):
                    memory.append(MemoryReading(elapsed, upkeep.memory(store).used, state.letters))
                    generations.append(state.generation)
            firsts.result()
            latency = Latency.of(seconds.result())
        finally:
            stopping.set()
        return MixedLoad(latency, sum(found), inquiries.result(), generations[-1] - generations[0], memory)
