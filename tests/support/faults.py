"""Work to have in flight during a fault, and faults that need more than a signal."""

import os
import secrets
import signal
import socket
import sys
import threading
from contextlib import contextmanager, suppress

from mailprint.broker.topology import DEAD_LETTERS
from mailprint.local.process import LOOPBACK
from mailprint.store.journeys import journey
from support.letters import image

POISON = b"poison"


def with_fault(module, name, condition="True", fault="os.kill(os.getpid(), 9)", before=""):
    """The `mailprint` command, with a fault ahead of each call of one function whose `args` meet the condition."""
    source = f"""
from mailprint.runtime.tuning import tune_for_images
tune_for_images()
import os, time, {module} as module
from mailprint.cli.main import main
{before}
real = module.{name}
def faulty(*args, **kwargs):
    if {condition}:
        {fault}
    return real(*args, **kwargs)
module.{name} = faulty
main()
"""
    return sys.executable, "-c", source


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


@contextmanager
def work_in_flight(system, count=30):
    """The block runs amid first passes and lookups, none of which is sent twice. Afterwards nothing may be lost."""
    sorter, known, run = system.sorter, system.stored_letter(), secrets.token_hex(4)
    first_passes = [{"piece_id": f"piece-{run}-{number}", "image": image(0)} for number in range(count)]
    lookups = [{"lookup_id": f"lookup-{run}-{number}", "image": known["image"]} for number in range(count)]
    dead = sorter.depth(DEAD_LETTERS)[0]
    for start in range(0, count, 10):
        sorter.send("first_pass", *first_passes[start : start + 10])
        sorter.send("lookup", *lookups[start : start + 10])
    yield
    assert {event["status"] for event in sorter.answers_to(first_passes)} == {"stored"}
    assert {event.get("piece_id") for event in sorter.answers_to(lookups)} == {known["piece_id"]}
    assert all(journey(system.store, letter["piece_id"]) for letter in first_passes)
    sighted = [each.lookup_id for each in journey(system.store, known["piece_id"]).sightings]
    assert sorted(sighted) == sorted(lookup["lookup_id"] for lookup in lookups)
    ours = [event for event in sorter.events if run in (event.get("lookup_id") or event.get("piece_id") or "")]
    assert len({event["event_id"] for event in ours}) == 2 * count
    assert sorter.depth(DEAD_LETTERS)[0] == dead


class Relay:
    """Passes TCP through to a local port. After `hang`, the connections open at that moment carry nothing more."""

    def __init__(self, target_port):
        self._target = LOOPBACK, target_port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self._hangs, self._sockets = 0, [self._listener]
        threading.Thread(target=self._accept, daemon=True).start()

    def hang(self):
        self._hangs += 1

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        for each in self._sockets:
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                pair = self._listener.accept()[0], socket.create_connection(self._target)
                self._sockets += pair
                for source, sink in (pair, pair[::-1]):
                    threading.Thread(target=self._copy, args=(source, sink, self._hangs), daemon=True).start()

    def _copy(self, source, sink, hangs):
        with suppress(OSError):
            while (data := source.recv(65536)) and hangs == self._hangs:
                sink.sendall(data)
            if hangs == self._hangs:
                sink.shutdown(socket.SHUT_WR)
