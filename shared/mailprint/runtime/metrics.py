"""The metrics of handling messages. Gauges stand beside the code that sets them."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import msgpack
from prometheus_client import Counter, Histogram

from mailprint.runtime.names import FirstNames

MAX_MACHINES = 100
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)

_METRICS: dict[str, Counter | Histogram] = {
    "messages": Counter("mailprint_messages", "Messages answered.", ["route", "status", "reason", "machine"]),
    "message_seconds": Histogram(
        "mailprint_message_seconds", "Time from taking a message to its answer.", ["route", "lane"], buckets=_BUCKETS
    ),
    "stage_seconds": Histogram("mailprint_stage_seconds", "Time in each stage.", ["stage"], buckets=_BUCKETS),
    "outages": Counter("mailprint_outages", "Attempts to work that failed for want of a server.", ["server"]),
    "events_refused": Counter("mailprint_events_refused", "Events that a subscriber's queue refused."),
}
for _server in ("rabbitmq", "redis"):
    _METRICS["outages"].labels(_server)

_machines = FirstNames(MAX_MACHINES)
_parent: Connection | None = None


def record(name: str, *labels: str, value: float = 1) -> None:
    if _parent:
        _tell_parent((name, labels, value))
        return
    metric = _METRICS[name].labels(*labels) if labels else _METRICS[name]
    if isinstance(metric, Histogram):
        metric.observe(value)
    else:
        metric.inc(value)


@contextmanager
def stage(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    record("stage_seconds", name, value=time.perf_counter() - start)


def machine_label(machine: str | None) -> str:
    return _machines.or_other(machine or "unknown")


def send_to_parent(pipe: Connection) -> None:
    """Makes a child process report through its parent's endpoint."""
    global _parent
    _parent = pipe


def pulse() -> None:
    """Shows the parent that this process runs."""
    _tell_parent(None)


def _tell_parent(news: object) -> None:
    with suppress(OSError):  # the parent has died, and this process is about to
        if _parent:
            _parent.send_bytes(msgpack.packb(news))


def receive_from_child(pipe: Connection, patience_s: float) -> None:
    """Returns when the child has exited or has been silent for this long."""
    with suppress(EOFError, OSError):
        while pipe.poll(patience_s):
            if news := msgpack.unpackb(pipe.recv_bytes()):
                name, labels, value = news
                record(name, *labels, value=value)
