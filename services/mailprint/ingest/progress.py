"""Tells the matchers whether every first pass sent over a second ago is stored.

The depth of the queue cannot say: it omits what is prefetched, and a busy system that keeps up always has some. So an
ingest notes, from time to time, its share of what is waiting. When it has done that many, and every other ingest has
done the same, all that was waiting then is stored.
"""

import time
from collections import deque
from math import ceil
from typing import Any, NamedTuple

from mailprint.broker.link import Link
from mailprint.broker.topology import FIRST_PASSES
from mailprint.store import activity
from mailprint.store.connection import Store

VOUCH_FOR_S = 0.95
ROSTER_EVERY_S = 0.9


class Sample(NamedTuple):
    taken_at: float
    done_by: int
    consumers: int


class Progress:
    def __init__(self, store: Store, link: Link, name: str) -> None:
        self._store, self._link, self._name = store, link, name
        self._samples: deque[Sample] = deque(maxlen=10)  # older ones could vouch for nothing
        self._done = 0
        self._asking = False
        self._consumers = 0
        self._join_roster()

    def _join_roster(self) -> None:
        self._on_roster, self._joined_at = activity.join_roster(self._store, self._name), time.monotonic()

    def sample(self) -> None:
        """Does not wait for the reply, which a broker under an alarm withholds."""
        if time.monotonic() - self._joined_at > ROSTER_EVERY_S:
            self._join_roster()
        if self._asking:
            return
        asked_at, self._asking = time.monotonic(), True

        def on_reply(frame: Any) -> None:
            held = sum(delivery.queue == FIRST_PASSES for delivery in self._link.inbox)
            # A cluster goes on counting the consumers of a node that has died, until that node is back.
            consumers = max(min(frame.method.consumer_count, self._on_roster), 1)
            share = held + ceil(frame.method.message_count / consumers)
            self._samples.append(Sample(asked_at, self._done + share, consumers))
            self._asking = False

        self._link.channel.queue_declare(FIRST_PASSES, passive=True, callback=on_reply)

    def count_one(self) -> None:
        self._done += 1

    def vouch(self) -> None:
        met = [sample for sample in self._samples if sample.done_by <= self._done]
        if not met:
            return
        while self._samples.popleft() is not met[-1]:
            pass
        left_s = VOUCH_FOR_S - (time.monotonic() - met[-1].taken_at)
        if left_s > 0:
            activity.note_caught_up(self._store, self._name, met[-1].consumers, self._consumers, int(left_s * 1000))
            self._consumers = met[-1].consumers
