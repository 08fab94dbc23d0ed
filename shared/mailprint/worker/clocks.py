"""Notices machines whose clocks run ahead. One that runs behind looks just like a backlog."""

import time

from mailprint.messages.events import Event, Timed
from mailprint.messages.formats import plain
from mailprint.store import activity
from mailprint.store.connection import Store

TOLERANCE_MS = 10 * 60_000
"""More than a clock drifts, and less than any wrong time zone."""
WARN_FOR_S = 300
REMEDY = "Set its clock and its time zone. Its letters are still identified, but journeys and reports have its times."


class Clocks:
    def __init__(self) -> None:
        self._warn_until: dict[str, float] = {}

    def check(self, machine: str, event: Event) -> Event:
        """The event, flagged if it needs to be. A repeat has the same two times, and so the same flag."""
        if not isinstance(event, Timed) or not event.captured_at or not event.recorded_at:
            return event
        if event.captured_at - event.recorded_at <= TOLERANCE_MS:
            self._warn_until.pop(machine, None)
            return event
        self._warn_until[machine] = time.monotonic() + WARN_FOR_S
        return event.model_copy(update={"wrong_clock": True})

    def report(self, store: Store) -> None:
        self._warn_until = {machine: end for machine, end in self._warn_until.items() if end > time.monotonic()}
        for machine in self._warn_until:
            activity.complain(store, f"The clock of {plain(machine)} is ahead: its times lie in the future.", REMEDY)
