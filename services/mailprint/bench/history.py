"""Measures the history: how fast it takes events from its queue, and how fast it answers when it is large."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain

import msgpack

from mailprint.broker import topology
from mailprint.broker.link import Link
from mailprint.client import Client
from mailprint.evaluate.progress import Progress
from mailprint.history.database import open_database
from mailprint.history.steps import Event
from mailprint.history.writer import Writer
from mailprint.local.system import System
from mailprint.messages.events import event_id
from mailprint.messages.questions import FindLetters, FoundLetters
from mailprint.runtime.clock import now_ms
from mailprint.runtime.settings import PREFIX, load_settings

_HOUR_MS = 3_600_000
_SPAN_MS, _SHIFT_MS = 64 * _HOUR_MS, 8 * _HOUR_MS
_THROUGH_THE_QUEUE = 30_000  # letters
_BETWEEN_PASSES = 3000  # letters, so that each event of a letter meets it in the database and not in its batch
_AT_ONCE, _FILLED_AT_ONCE = 2000, 20_000


@dataclass(frozen=True)
class HistoryReport:
    letters: int
    events_a_second: float
    """Draining its queue, when it has nearly all of the letters."""
    answers_ms: dict[str, float]


def _events(letters: int, end: int, numbers: range, apart: int) -> Iterator[tuple[str, Event]]:
    """Each letter is stored and, but for one in fifty, seen again and delivered. `apart` letters come in between."""
    for turn in range(numbers.start, numbers.stop + 2 * apart):
        for stage, key in enumerate(("piece.stored", "lookup.match", "piece.updated")):
            if (number := turn - stage * apart) not in numbers or (stage and number % 50 == 0):
                continue
            now = end - _SPAN_MS + min(number + stage * _BETWEEN_PASSES, letters) * _SPAN_MS // letters
            event: Event = {
                "event_id": event_id(stage, number),
                "status": key.partition(".")[2],
                "piece_id": f"sorter-{number % 20}-{number}",
                "machine": f"sorter-{stage}-{number % 20}",
                "captured_at": now,
                "recorded_at": now,
            }
            metadata = {"job": f"J{number // 4000}", "customer": f"C{number * 7919 % 999_983}", "bin": number % 200}
            stored = {"regions": 5, "metadata": metadata, "tray": f"T{number // 300}"}
            seen = {"lookup_id": f"look-{number}", "confidence": 0.99, "candidates": [], "metadata": metadata}
            yield key, event | (stored, seen, {"revision": now, "closed": True})[stage]


def measure_history(system: System, letters: int, progress: Progress) -> HistoryReport:
    service, end = next(each for each in system.services if each.role == "history"), now_ms()
    service.stop()
    directly = max(letters - _THROUGH_THE_QUEUE, 0)
    writer = Writer(open_database(service.env[f"{PREFIX}HISTORY_URL"]), load_settings())
    starts = range(0, directly, _FILLED_AT_ONCE)
    for first in progress(starts, len(starts), "Writing the history"):
        writer.write(list(_events(letters, end, range(first, min(first + _FILLED_AT_ONCE, directly)), apart=0)))
    events = _events(letters, end, range(directly, letters), _BETWEEN_PASSES)
    with Link(system.endpoints.amqp_url) as link, Client(system.endpoints.amqp_url, timeout=600) as client:
        last = {
            "event_id": "0",
            "status": "stored",
            "piece_id": "last",
            "captured_at": end,
            "regions": 1,
            "tray": "end",
        }
        queued = 0
        for batch in batched(chain(events, [("piece.stored", last)]), _AT_ONCE, strict=False):
            for key, event in batch:
                link.publish(topology.EVENTS, key, msgpack.packb(event), topology.persistent())
            link.wait(lambda: not link.unconfirmed, 60)
            queued += len(batch)
        service.start()
        start = time.perf_counter()
        while not any(client.find(tray="end")):
            time.sleep(0.1)
        return HistoryReport(letters, queued / (time.perf_counter() - start), _answer_times(client, letters, end))


def _answer_times(client: Client, letters: int, end: int) -> dict[str, float]:
    def find(**conditions: object) -> Callable[[], object]:
        return partial(client.ask_history, FindLetters.model_validate(conditions), FoundLetters)

    middle, shift = letters // 2, (end - 2 * _SHIFT_MS, end - _SHIFT_MS)
    questions: dict[str, Callable[[], object]] = {
        "a customer's letters": find(where={"customer": f"C{middle * 7919 % 999_983}"}),
        "a job's letters in one bin": find(where={"job": f"J{middle // 4000}", "bin": "7"}),
        "a machine's letters never seen again": find(machine="sorter-0-10", state="unseen", until=shift[0]),
        "overdue letters": find(state="overdue"),
        "a journey": partial(client.journey, f"sorter-{middle % 20}-{middle}"),
        "a shift by machine": partial(client.report, *shift, by="machine"),
        "a shift by job": partial(client.report, *shift, by="job"),
    }

    def milliseconds(ask: Callable[[], object]) -> float:
        start = time.perf_counter()
        ask()
        return 1000 * (time.perf_counter() - start)

    return {name: statistics.median(milliseconds(ask) for _ in range(5)) for name, ask in questions.items()}
