"""An image in, a record in Redis, an event out."""

import threading

from prometheus_client import Gauge

from mailprint.broker.link import Link
from mailprint.broker.topology import CORRECTIONS, FIRST_PASSES, UPDATES
from mailprint.ingest.deputy import deputise_when_needed
from mailprint.ingest.progress import PREFETCH, Progress
from mailprint.messages.body import Body
from mailprint.messages.events import Event, PieceStored, PieceUpdated, event_id
from mailprint.messages.fields import canonical
from mailprint.messages.requests import Correction, FirstPass, Update
from mailprint.retrieval.fingerprint.index.codes import CODES_VERSION
from mailprint.retrieval.lookup import describe, warm_up
from mailprint.runtime.clock import now_ms
from mailprint.runtime.metrics import stage
from mailprint.runtime.service import running
from mailprint.runtime.settings import Settings
from mailprint.store import corrections, feeds, index, letters, log, trays, updates, upkeep
from mailprint.store.connection import Store, StoreFull
from mailprint.vision.decode import decode_image
from mailprint.worker.loop import Worker

PAUSED = Gauge("mailprint_ingest_paused", "1 while first passes wait for room in Redis.")


class Ingest:
    lane = "live"
    _progress: Progress

    def __init__(self, settings: Settings, store: Store, name: str) -> None:
        self._settings, self._store, self._name = settings, store, name
        self._paused = False
        PAUSED.set_function(lambda: self._paused)

    def prepare(self, link: Link) -> None:
        index.start_if_empty(self._store, CODES_VERSION)
        self._progress = Progress(self._store, link, self._name)

    def queues(self) -> dict[str, int]:
        return {UPDATES: 32, CORRECTIONS: 8} | ({} if self._paused else {FIRST_PASSES: PREFETCH})

    def tick(self) -> None:
        if self._paused:
            self._paused = not upkeep.has_room(self._store)

    def settle(self) -> None:
        self._progress.note_if_caught_up()
        if not self._paused:
            self._progress.sample()

    def use_quiet(self) -> bool:
        return False

    def answer(self, body: Body, may_defer: bool) -> Event:
        if body.kind is Update:
            return self._update(body.parse(Update))
        if body.kind is Correction:
            return corrections.correct(self._store, body.parse(Correction))
        self._progress.count_one()
        try:
            return self._store_letter(body.parse(FirstPass))
        except StoreFull:
            self._paused = True
            raise

    def _update(self, update: Update) -> PieceUpdated:
        letter, fields = updates.update(self._store, update), update.to_map()
        identity = event_id("updated", canonical(fields, depth=-1))
        return PieceUpdated(event_id=identity, known=bool(letter.heads), recorded_at=now_ms(), **fields)

    def _store_letter(self, request: FirstPass) -> PieceStored:
        store, piece_id, now = self._store, request.piece_id, now_ms()
        with stage("decode"):
            scan = decode_image(request.image, request.dpi, self._settings.default_dpi)
        with stage("describe"):
            found = describe(scan)
        with stage("store"):
            metadata, category = letters.pack_metadata(request.metadata), request.category or None
            identity = letters.identity(request.image, metadata)
            seen = request.machine, request.captured_at or now, now
            head = letters.Head(identity, *seen, found.regions, category, scan.dpi, request.tray, request.replaces)
            entry = log.letter_entry(piece_id, CODES_VERSION, found.codes, found.features, category, store.retention_ms)
            head = letters.put(store, piece_id, head, found.ink, found.features, metadata, entry)
            feed = feeds.StoredFeed(piece_id, feeds.Fields(head.to_bytes(), metadata))
            if head.tray:
                trays.add(store, head.tray, piece_id)
            if head.replaces:
                updates.join(store, piece_id, head.replaces)
                feed = feeds.read_feed(store, piece_id)
        if not feed.head:
            raise letters.id_is_barred()
        return feed.event(store.retention_ms)


def serve(settings: Settings) -> None:
    with running("ingest", settings) as life:
        warm_up()
        store = Store(settings)
        threading.Thread(target=deputise_when_needed, args=(store, life.stopping), daemon=True).start()
        Worker(life, settings, store, Ingest(settings, store, life.name)).run()
