"""Watches over the work on one message, during which the worker itself attends to nothing else."""

import faulthandler
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mailprint.broker.link import BrokerDown, Link

HUNG_AFTER_S = 120
_LONG_S, _TURN_S = 1.0, 0.02


class Vigil:
    def __init__(self) -> None:
        self._work: list[Link] = []
        threading.Thread(target=self._keep_link_alive, daemon=True).start()

    @contextmanager
    def over(self, link: Link) -> Iterator[None]:
        """A block that takes long keeps the link's heartbeats. One that hangs ends the process, as a crash would."""
        # Unlike a signal's default action, this also ends process 1 of a container. It needs no GIL either.
        faulthandler.dump_traceback_later(HUNG_AFTER_S, exit=True)
        self._work = work = [link]
        try:
            yield
        finally:
            with link.in_use:
                work.clear()
            faulthandler.cancel_dump_traceback_later()

    def _keep_link_alive(self) -> None:
        while True:
            work = self._work
            time.sleep(_LONG_S)
            while link := next(iter(work), None):
                with link.in_use, suppress(BrokerDown):  # the worker learns of it at its next turn
                    if work:
                        link.pump()
                time.sleep(_TURN_S)
