"""Tells the matchers whether every first pass sent over a second ago is stored.

The depth of the queue cannot say: it omits what is handed out, and a busy system that keeps up always has some. So an
ingest looks at the queue 5 to 20 times a second, and works out how many more messages it must take before none that it
gets can be older than that look. The queue is first in, first out, so this holds however the ingests share the work.
"""

import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from mailprint.broker.link import Link
from mailprint.broker.topology import FIRST_PASSES
from mailprint.store import activity
from mailprint.store.connection import Store

PREFETCH = 6
CAUGHT_UP_FOR_S = 0.95
ROSTER_EVERY_S, SAMPLE_EVERY_S = 0.9, 0.05


@dataclass
class Sample:
    taken_at: float
    done_by: int
    """When this many messages are done, all that this ingest had or would get from before the sample is."""
    was_empty: bool
    consumers: int


class Progress:
    def __init__(self, store: Store, link: Link, name: str) -> None:
        self._store, self._link, self._name = store, link, name
        self._samples: deque[Sample] = deque(maxlen=20)  # older ones are too old to count
        self._taken = 0
        self._asking, self._asked_at = False, 0.0
        self._consumers = 0
        self._join_roster()

    def _join_roster(self) -> None:
        self._on_roster, self._joined_at = activity.join_roster(self._store, self._name), time.monotonic()

    def sample(self) -> None:
        """Does not wait for the reply, which a broker under an alarm withholds."""
        if time.monotonic() - self._joined_at > ROSTER_EVERY_S:
            self._join_roster()
        if self._asking or time.monotonic() - self._asked_at < SAMPLE_EVERY_S:
            return
        self._asked_at, self._asking, acked = time.monotonic(), True, self._link.acked[FIRST_PASSES]

        def on_reply(frame: Any) -> None:
            self._asking = False
            self._note(acked, frame.method.message_count, frame.method.consumer_count)

        self._link.channel.queue_declare(FIRST_PASSES, passive=True, callback=on_reply)
        self._link.pump()  # or the question would wait for the next message to be done

    def _note(self, acked: int, waiting: int, consumers: int) -> None:
        """`acked` is as of the question: the broker counted before it heard of any later message being done."""
        if not consumers:  # not even this one: a queue that is too busy to count in 250 ms is reported as 0 and 0
            return
        if self._samples and (last := self._samples[-1]).was_empty:  # what was on its way then has arrived by now
            held = sum(delivery.queue == FIRST_PASSES for delivery in self._link.inbox)
            last.done_by = min(last.done_by, self._taken + held)
        # A cluster goes on counting the consumers of a node that has died, until that node is back.
        consumers = min(consumers, self._on_roster)
        self._samples.append(Sample(self._asked_at, acked + PREFETCH + waiting, not waiting, consumers))

    def count_one(self) -> None:
        self._taken += 1

    def note_if_caught_up(self) -> None:
        """Call it between messages, when all that were taken are done."""
        met = [sample for sample in self._samples if sample.done_by <= self._taken]
        if not met:
            return
        while self._samples.popleft() is not met[-1]:
            pass
        left_s = CAUGHT_UP_FOR_S - (time.monotonic() - met[-1].taken_at)
        if left_s > 0:
            activity.note_caught_up(self._store, self._name, met[-1].consumers, self._consumers, int(left_s * 1000))
            self._consumers = met[-1].consumers
