"""The history service's process. Several may run: all answer questions, and one writes."""

import gc
import logging
import threading
import time
from contextlib import suppress
from functools import partial

import msgpack
from prometheus_client import Counter
from sqlalchemy import Engine, select
from sqlalchemy.exc import InterfaceError, OperationalError

from mailprint.broker import topology
from mailprint.broker.asking import depths
from mailprint.broker.events import announce
from mailprint.broker.link import RESOURCE_LOCKED, BrokerDown, Delivery, Link
from mailprint.broker.subscriptions import bind, declare_durable
from mailprint.history import tables
from mailprint.history.answering import answer_questions
from mailprint.history.backfill import events_in
from mailprint.history.database import migrate, open_database, put, remove
from mailprint.history.steps import Event
from mailprint.history.writer import Writer
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError
from mailprint.runtime.service import Life, running
from mailprint.runtime.settings import Settings
from mailprint.store import activity
from mailprint.store.connection import Store, StoreDown
from mailprint.worker.outages import keep_connected

WRITTEN = Counter("mailprint_history_events", "Events that were written to the history.")
BATCH, CHORES_S = 2000, 1.0
_GATHER_S, _GATHER_IN_A_STREAM_S = 0.05, 0.25  # a transaction costs as much as thirty events
_OBJECTS_TO_A_COLLECTION = 200_000  # about a batch; by default its objects would be walked dozens of times
_LOCK = f"{topology.HISTORY}.lock"
_BACKFILLED = {"name": "backfilled"}
log = logging.getLogger(__name__)


class History:
    def __init__(self, life: Life, settings: Settings, store: Store, engine: Engine) -> None:
        self._life, self._settings, self._store, self._engine = life, settings, store, engine
        self._writer = Writer(engine, settings)

    def serve(self, link: Link) -> None:
        try:
            link.call(link.channel.queue_declare, _LOCK, exclusive=True)
        except BrokerDown as error:
            if error.code != RESOURCE_LOCKED:
                raise
            self._life.ready = True
            self._life.stopping.wait(CHORES_S)
            return
        waiting = self._subscribe(link)
        try:
            migrate(self._engine)
            self._backfill(link, has_missed_some=waiting is None or waiting >= topology.MAX_HISTORY_EVENTS)
            self._follow(link)
        except (OperationalError, InterfaceError) as error:
            cause = str(error.orig).partition("\n")[0]
            log.warning("waiting for the database", extra={"cause": cause})
            self._life.ready = False
            activity.complain(
                self._store, f"The history cannot use its database: {cause}", "Events wait for it meanwhile."
            )
            self._life.stopping.wait(2)

    def _subscribe(self, link: Link) -> int | None:
        """Gives how many events wait, or None if the queue is new. An older queue keeps its own time to live."""
        waiting, _ = depths(self._settings, [topology.HISTORY]).get(topology.HISTORY, (None, 0))
        if waiting is None:
            declare_durable(link, topology.HISTORY, topology.MAX_HISTORY_EVENTS, self._settings.history_ms)
        bind(link, topology.HISTORY, ["#"])
        return waiting

    def _backfill(self, link: Link, has_missed_some: bool) -> None:
        with self._engine.begin() as connection:
            if has_missed_some:
                remove(connection, tables.milestones, [_BACKFILLED])
            if _BACKFILLED["name"] in connection.scalars(select(tables.milestones)).all():
                return
        log.info("taking in what Redis holds")
        for events in events_in(self._store):
            self._writer.write(events)
            link.pump()
            self._report()
            if self._life.stopping.is_set():
                return
        with self._engine.begin() as connection:
            put(connection, tables.milestones, [_BACKFILLED])

    def _follow(self, link: Link) -> None:
        link.consume(topology.HISTORY, BATCH)
        next_chores, gather_s = 0.0, _GATHER_S
        while not self._life.stopping.is_set():
            gathered_by = time.monotonic() + gather_s
            while len(link.inbox) < BATCH and (left := gathered_by - time.monotonic()) > 0:
                link.pump(left)
            gather_s = _GATHER_IN_A_STREAM_S if link.inbox else _GATHER_S
            self._write_inbox(link)
            if time.monotonic() >= next_chores:
                self._announce_overdue(link)
                next_chores = time.monotonic() + (0 if self._writer.expire() else CHORES_S)
                self._report()

    def _write_inbox(self, link: Link) -> None:
        if deliveries := list(link.inbox):
            link.inbox.clear()
            self._write(deliveries)
            link.pump()
            link.channel.basic_ack(deliveries[-1].tag, multiple=True)

    def _write(self, deliveries: list[Delivery]) -> None:
        """An event that cannot be written is left out, or it would hold up all behind it."""
        try:
            events: list[tuple[str, Event]] = [(each.routing_key, msgpack.unpackb(each.body)) for each in deliveries]
            self._writer.write(events)
            WRITTEN.inc(len(events))
        except OperationalError, InterfaceError:
            raise
        except Exception:
            if len(deliveries) == 1:
                log.exception("an event could not be written", extra={"routing_key": deliveries[0].routing_key})
                return
            self._write(deliveries[: len(deliveries) // 2])
            self._write(deliveries[len(deliveries) // 2 :])

    def _announce_overdue(self, link: Link) -> None:
        """Only once all earlier events are written: a delivery may be among them."""
        now = now_ms()
        if self._writer.overdue(now) and not link.blocked and not link.depth(topology.HISTORY)[0]:
            self._write_inbox(link)
            announce(link, overdue := self._writer.overdue(now))
            self._writer.write([(event.routing_key, event.to_map()) for event in overdue])

    def _report(self) -> None:
        self._life.beat()
        self._life.ready = True
        with suppress(StoreDown):  # writing goes on without Redis
            activity.report(self._store, self._life.role, self._life.name, {})


def serve(settings: Settings) -> None:
    if not settings.history_url:
        raise UserError("set MAILPRINT_HISTORY_URL, to postgresql://user:password@host/name or sqlite:///file")
    engine, store = open_database(settings.history_url.get_secret_value()), Store(settings)
    gc.freeze()
    gc.set_threshold(_OBJECTS_TO_A_COLLECTION)
    with running("history", settings) as life:
        answering = partial(answer_questions, life, engine, store)
        threading.Thread(target=keep_connected, args=(life, settings, store, answering), daemon=True).start()
        keep_connected(life, settings, store, History(life, settings, store, engine).serve)
