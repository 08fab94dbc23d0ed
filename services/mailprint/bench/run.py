"""The phases of a benchmark, in order: fill, store, look up, restart a matcher, erase, rebuild, drain, mixed load."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

from mailprint.bench import gauges
from mailprint.bench.filler import Filler
from mailprint.bench.gauges import Latency
from mailprint.bench.mixed import LETTERS_A_SECOND, MixedLoad, Passage, mixed_load
from mailprint.broker.link import Link
from mailprint.broker.topology import FIRST_PASSES, IMAGES, persistent
from mailprint.client import Client
from mailprint.evaluate.progress import Progress
from mailprint.evaluate.rates import Rate, rate
from mailprint.local.process import Process, start_together
from mailprint.local.system import System
from mailprint.messages.events import LookupAnswered
from mailprint.messages.fields import Method
from mailprint.messages.requests import FirstPass, Lookup
from mailprint.runtime.errors import UserError
from mailprint.runtime.parallel import in_parallel, usable_cores
from mailprint.runtime.settings import PREFIX, load_settings
from mailprint.simulate.mail import Mail, SecondPass
from mailprint.store import index, upkeep
from mailprint.store.connection import Store
from mailprint.store.forget import forget

_ROUND = 1000  # images drawn between bursts, so that drawing never competes with the system being timed
_FORGOTTEN = 20
_PUBLISHED_AT_ONCE = 64
_BACKLOG_OF_AN_INGEST = 40  # at least, since it takes a few out of the queue as it starts
_SLOW_LOOKUPS = 40
_BYTES_A_LETTER = 8000


@dataclass(frozen=True)
class Plan:
    mail: Mail
    lookups: int
    filler: int
    mixed_seconds: int
    retention: str
    """Of the letters of the mixed load."""
    rebuilds: bool = False


@dataclass(frozen=True)
class Report:
    letters: int
    filler: int
    refused: int
    matchers: int
    decode_ms: float
    ingests_a_second: float
    lookups_a_second: float
    latency: dict[Method, Latency]
    identified: Rate | None
    wrong: Rate | None
    ingest_stages_ms: dict[str, float]
    """While saturated, so they include waiting for a core."""
    lookup_stages_ms: dict[str, float]
    """One lookup at a time. `fingerprint` includes `fetch`."""
    redis_bytes_a_letter: float
    index_bytes_a_letter: float
    segments: int
    matcher_start_s: float
    forget_ms: float
    """In Redis, for one letter."""
    rebuilt_a_second_and_core: float | None
    drained_a_second: float
    """First passes that were queued while no ingest ran."""
    mixed: MixedLoad | None


class Benchmark:
    def __init__(self, system: System, plan: Plan, progress: Progress) -> None:
        self._system, self._plan, self._progress = system, plan, progress
        self._client = Client(system.endpoints.amqp_url, machine="bench", timeout=300)
        self._settings = load_settings(redis_url=system.endpoints.redis_url)
        self._store = Store(self._settings)

    def run(self) -> Report:
        plan, mail = self._plan, self._plan.mail
        with self._client, closing(self._store):
            empty, total = upkeep.memory(self._store), mail.letters + plan.filler
            if empty.limit and total * _BYTES_A_LETTER > empty.limit:
                raise UserError(f"Redis has room for about {empty.limit // _BYTES_A_LETTER:,} letters on this machine")
            self._fill()
            with gauges.stage_times(self._services("ingest"), mail.letters) as ingest_stages:
                ingest_seconds, refused = self._store_letters()
            settled = gauges.settled_index(self._store)
            used = upkeep.memory(self._store).used - empty.used
            photos = list(self._progress(in_parallel(mail.lookup, plan.lookups), plan.lookups, "Drawing lookups"))
            self._saturate(photos[:50])  # every matcher loads the last generation
            with gauges.stage_times(self._services("matcher"), len(photos)) as lookup_stages:
                answers, latency = self._one_by_one(photos, "fingerprint")
            latencies: dict[Method, Latency] = {"fingerprint": latency}
            for method in ("graph", "texture"):
                self._one_by_one(photos[:4], method)
                latencies[method] = self._one_by_one(photos[:_SLOW_LOOKUPS], method)[1]
            matches = [(answer.piece_id, photo.truth) for answer, photo in zip(answers, photos, strict=True)]
            return Report(
                letters=mail.letters,
                filler=plan.filler,
                refused=refused,
                matchers=len(self._services("matcher")),
                lookups_a_second=self._saturate(photos),
                decode_ms=gauges.decode_ms([mail.first_pass(number).image for number in range(min(mail.letters, 200))]),
                ingests_a_second=mail.letters / ingest_seconds,
                latency=latencies,
                identified=rate(piece_id in truth for piece_id, truth in matches if len(truth) == 1),
                wrong=rate(piece_id not in (None, *truth) for piece_id, truth in matches),
                ingest_stages_ms=ingest_stages,
                lookup_stages_ms=lookup_stages,
                redis_bytes_a_letter=used / total,
                index_bytes_a_letter=settled.size_bytes / total,
                segments=settled.segments,
                matcher_start_s=self._restart_matcher(),
                forget_ms=self._forget(),
                rebuilt_a_second_and_core=self._rebuild(total) if plan.rebuilds else None,
                drained_a_second=self._drain(photos),
                mixed=self._mixed() if plan.mixed_seconds else None,
            )

    def _services(self, *roles: str) -> list[Process]:
        return [service for service in self._system.services if service.role in roles]

    def _fill(self) -> None:
        if not self._plan.filler:
            return
        (anchor,) = self._services("anchor")
        anchor.stop()
        Filler(self._plan.mail, self._plan.filler).fill(self._settings, self._store, self._progress)
        anchor.start()
        gauges.settled_index(self._store)

    def _store_letters(self) -> tuple[float, int]:
        mail, seconds, refused = self._plan.mail, 0.0, 0
        photos = iter(self._progress(in_parallel(mail.first_pass, mail.letters), mail.letters, "Storing letters"))
        while burst := list(islice(photos, _ROUND)):
            requests = (FirstPass(piece_id=p.piece_id, image=p.image, dpi=p.dpi, category=p.category) for p in burst)
            start = time.perf_counter()
            refused += sum(answer.status != "stored" for answer in self._client.ask_all(requests, window=64))
            seconds += time.perf_counter() - start
        return seconds, refused

    def _one_by_one(self, photos: Sequence[SecondPass], method: Method) -> tuple[list[LookupAnswered], Latency]:
        answers, seconds = [], []
        for photo in self._progress(photos, len(photos), f"Looking up by {method}"):
            start = time.perf_counter()
            answers.append(self._client.lookup(photo.image, dpi=photo.dpi, method=method))
            seconds.append(time.perf_counter() - start)
        return answers, Latency.of(seconds)

    def _saturate(self, photos: Sequence[SecondPass]) -> float:
        requests = (Lookup(lookup_id=self._client.new_id(), image=photo.image, dpi=photo.dpi) for photo in photos)
        start = time.perf_counter()
        return sum(1 for _ in self._client.ask_all(requests, window=16)) / (time.perf_counter() - start)

    def _restart_matcher(self) -> float:
        matcher = self._services("matcher")[0]
        matcher.stop()
        start = time.perf_counter()
        matcher.start()
        return time.perf_counter() - start

    def _forget(self) -> float:
        piece_ids = [self._plan.mail.piece_id(number) for number in range(min(self._plan.mail.letters, _FORGOTTEN))]
        start = time.perf_counter()
        for piece_id in piece_ids:
            forget(self._store, piece_id)
        return 1000 * (time.perf_counter() - start) / len(piece_ids)

    def _rebuild(self, letters: int) -> float:
        start = time.perf_counter()
        index.ask_for_a_rebuild(self._store)
        while index.published(self._store).is_lost:
            time.sleep(0.2)
        return letters / (time.perf_counter() - start) / usable_cores()

    def _drain(self, photos: Sequence[SecondPass]) -> float:
        ingests = self._services("ingest")
        for ingest in ingests:
            ingest.stop()
        with Link(self._system.endpoints.amqp_url, "bench") as link:
            for photo in islice(cycle(photos), max(len(photos), _BACKLOG_OF_AN_INGEST * len(ingests))):
                body = FirstPass(piece_id=self._client.new_id(), image=photo.image, dpi=photo.dpi).to_bytes()
                link.publish(IMAGES, FirstPass.route, body, persistent())
                link.wait(lambda: link.unconfirmed < _PUBLISHED_AT_ONCE)
            link.wait(lambda: not link.unconfirmed)
            start_together(ingests)
            (waiting, _), start = link.depth(FIRST_PASSES), time.perf_counter()
            while link.depth(FIRST_PASSES)[0]:
                time.sleep(0.05)
            return waiting / (time.perf_counter() - start)

    def _mixed(self) -> MixedLoad:
        """The letters stored so far keep their long retention, so the load meets a store of full size."""
        plan, folder = self._plan, self._system.folder.path
        count, passages = plan.mixed_seconds * LETTERS_A_SECOND, []
        for piece_id, first, second in self._progress(in_parallel(partial(_passage, plan), count), count, "Drawing"):
            passages.append(Passage(piece_id, folder / f"{piece_id}.first", folder / f"{piece_id}.second"))
            passages[-1].first.write_bytes(first)
            passages[-1].second.write_bytes(second)
        services = self._services("anchor", "ingest", "matcher")
        for service in services:
            service.stop()
            service.env = {**service.env, f"{PREFIX}RETENTION": plan.retention}
        start_together(services)
        return mixed_load(self._system.endpoints.amqp_url, self._store, passages)


def _passage(plan: Plan, number: int) -> tuple[str, bytes, bytes]:
    """The stored mailings go on: these letters follow the stored ones."""
    mail, number = plan.mail, plan.mail.letters + number
    return mail.piece_id(number), mail.first_pass(number).image, mail.second_pass(number).image
