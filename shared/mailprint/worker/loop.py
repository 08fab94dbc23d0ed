"""Answers queues, one message at a time."""

import gc
import logging
import time
from contextlib import suppress
from typing import Protocol

from mailprint.broker import topology
from mailprint.broker.link import BrokerDown, Delivery, Link, tolerate_deep_headers
from mailprint.messages.body import Body
from mailprint.messages.events import Event, digest, rejection
from mailprint.messages.requests import REQUESTS, Refusal
from mailprint.record.version import NewerFormat
from mailprint.runtime import metrics
from mailprint.runtime.clock import now_ms
from mailprint.runtime.service import Life
from mailprint.runtime.settings import Settings
from mailprint.store import activity
from mailprint.store.connection import Store, StoreDown
from mailprint.vision.errors import ImageRefused
from mailprint.worker import outbox
from mailprint.worker.clocks import Clocks
from mailprint.worker.outages import keep_connected
from mailprint.worker.vigil import Vigil

MAX_TRIES = 2
"""On redelivery. With the first delivery, which is not counted, a message may crash its worker three times."""
TICK_S, REPORT_S, QUIET_S, REDECLARE_S = 0.2, 1.0, 0.008, 5.0
FINISH_S = 3
log = logging.getLogger(__name__)


class Service(Protocol):
    lane: str

    def prepare(self, link: Link) -> None:
        """Called on each new link, before any message."""

    def queues(self) -> dict[str, int]:
        """The queues to read now, with the prefetch of each."""

    def answer(self, body: Body, may_defer: bool) -> Event | None:
        """The event, or None to defer the message to the slow lane. Raises Refusal or ImageRefused."""

    def tick(self) -> None:
        """Called every TICK_S, between messages."""

    def settle(self) -> None:
        """Called after each message, once its answer is on its way, and after anything else that the broker says."""

    def use_quiet(self) -> bool:
        """Called when no message has come for a moment. True if there is more to do in such moments."""


class Worker:
    """Runs in the main thread."""

    def __init__(self, life: Life, settings: Settings, store: Store, service: Service) -> None:
        self._life, self._settings, self._store, self._service = life, settings, store, service
        self._tally, self._clocks = activity.Tally(), Clocks()
        self._open_try: bytes | None = None
        self._vigil = Vigil()

    def run(self) -> None:
        tolerate_deep_headers()
        gc.freeze()  # or each full collection would walk every imported module, for longer than a lookup takes
        keep_connected(self._life, self._settings, self._store, self._serve)

    def _serve(self, link: Link) -> None:
        self._end_try()
        self._service.prepare(link)
        queues = self._service.queues()
        for queue, prefetch in queues.items():
            link.consume(queue, prefetch)
        try:
            self._consume(link, queues)
        finally:
            with suppress(BrokerDown):
                link.wait(lambda: not link.unconfirmed, FINISH_S)
        self._report()

    def _consume(self, link: Link, queues: dict[str, int]) -> None:
        next_tick = next_report = 0.0
        quiet_at: float | None = None
        next_declare = time.monotonic() + REDECLARE_S
        while not self._life.stopping.is_set():
            if link.inbox:
                self._handle(link, link.inbox.popleft())
                for _ in range(4 if link.inbox else 1):  # a turn reads 100 KB, and confirms queue up behind images
                    link.pump()
                quiet_at, next_declare = time.monotonic() + QUIET_S, time.monotonic() + REDECLARE_S
            else:
                link.pump(min(next_tick, quiet_at or next_tick) - time.monotonic())
            self._service.settle()
            now = time.monotonic()
            if quiet_at and now >= quiet_at and not link.inbox:
                quiet_at = now if self._service.use_quiet() else None
            if now < next_tick:
                continue
            next_tick = now + TICK_S
            self._life.beat()
            self._service.tick()
            if self._service.queues() != queues:
                return
            if now >= next_report:
                next_report = now + REPORT_S
                self._report()
            if now >= next_declare and not link.blocked:  # silence may mean a deleted exchange, binding or queue
                next_declare = now + REDECLARE_S
                topology.declare(link)
            if self._life.ready == link.blocked:
                self._life.ready = not link.blocked
                log.info(
                    "held up by the broker's alarm" if link.blocked else "consuming", extra={"queues": list(queues)}
                )

    def _report(self) -> None:
        activity.report(self._store, self._life.role, self._life.name, self._tally.take())
        self._clocks.report(self._store)

    def _handle(self, link: Link, delivery: Delivery) -> None:
        start, began_at, route = time.perf_counter(), now_ms(), topology.ROUTE_OF[delivery.queue]
        body, keep = Body(REQUESTS[route], delivery.body, delivery.properties.content_type), False
        if sender := topology.note_sender(delivery):
            body.sign(sender)
        try:
            event = self._answer(link, delivery, body)
        except Refusal as refusal:
            event, keep = rejection(body, refusal), refusal.keep
            log.warning("refused", extra={"route": route, "id": body.id, "reason": refusal.reason})
        if event is None:
            outbox.defer(link, delivery)
            return
        machine = metrics.machine_label(body.machine)
        event = self._clocks.check(machine, event)
        outbox.answer(link, delivery, body, event, self._store.retention_ms if keep else None)
        metrics.record("message_seconds", route, self._service.lane, value=time.perf_counter() - start)
        if not body.is_inquiry:
            metrics.record("messages", route, event.status, getattr(event, "reason", None) or "", machine)
            self._tally.count(body.machine, event, began_at)

    def _answer(self, link: Link, delivery: Delivery, body: Body) -> Event | None:
        # The count rises just before the work and is cleared just after it. So it stands only for the message that
        # was in hand at a crash, and never for the ones that were prefetched with it.
        if delivery.redelivered:
            self._open_try = digest(body.data)
            if activity.begin_try(self._store, self._open_try) > MAX_TRIES:
                self._open_try = None
                raise Refusal("internal_error", "this message crashed or hung its worker several times")
        try:
            with self._vigil.over(link):
                return self._service.answer(body, may_defer=delivery.queue != topology.SLOW_LOOKUPS)
        except ImageRefused as error:
            raise Refusal(error.reason, str(error)) from None
        except NewerFormat as error:
            raise Refusal("internal_error", str(error)) from None
        except Refusal, StoreDown, BrokerDown:
            raise
        except Exception as error:
            log.exception("a message could not be handled", extra={"id": body.id})
            raise Refusal("internal_error", f"{type(error).__name__} in {self._life.role}: see its log") from None
        finally:
            self._end_try()

    def _end_try(self) -> None:
        """If Redis is down, this is made up for before the next message."""
        if self._open_try:
            activity.end_try(self._store, self._open_try)
            self._open_try = None
