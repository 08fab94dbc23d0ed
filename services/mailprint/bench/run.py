"""The phases of a benchmark, in order: fill, store, look up, restart a matcher, and mixed load."""

import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice

from mailprint.bench import gauges
from mailprint.bench.filler import BATCH, Filler
from mailprint.bench.gauges import Latency
from mailprint.bench.mixed import LETTERS_A_SECOND, MixedLoad, Passage, mixed_load
from mailprint.client import Client
from mailprint.evaluate.archive import describe_letter
from mailprint.evaluate.corpus import Simulated
from mailprint.evaluate.parallel import in_parallel
from mailprint.evaluate.rates import Rate, rate
from mailprint.evaluate.run import Progress
from mailprint.local.process import Process
from mailprint.local.system import System
from mailprint.messages.events import LookupAnswered
from mailprint.messages.fields import Method
from mailprint.messages.requests import FirstPass, Lookup
from mailprint.retrieval.lookup import LooseLetter
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import PREFIX, load_settings
from mailprint.simulate.mail import Mail, SecondPass
from mailprint.store import upkeep
from mailprint.store.connection import Store

_ROUND = 1000  # images drawn between bursts, so that drawing never competes with the system being timed
_TEMPLATES = 600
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
    mixed: MixedLoad | None


class Benchmark:
    def __init__(self, system: System, plan: Plan, progress: Progress) -> None:
        self._system, self._plan, self._progress = system, plan, progress
        self._client = Client(system.endpoints.amqp_url, machine="bench", timeout=300)
        self._store = Store(load_settings(redis_url=system.endpoints.redis_url))

    def run(self) -> Report:
        plan, mail = self._plan, self._plan.mail
        with self._client, closing(self._store):
            empty, total = upkeep.memory(self._store), mail.letters + plan.filler
            if empty.limit and total * _BYTES_A_LETTER > empty.limit:
                raise UserError(f"Redis has room for about {empty.limit // _BYTES_A_LETTER:,} letters on this machine")
            self._fill()
            with gauges.stage_times(self._services("ingest"), mail.letters) as ingest_stages:
                ingest_seconds, refused = self._store_letters()
            index = gauges.settled_index(self._store)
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
                index_bytes_a_letter=index.size_bytes / total,
                segments=index.segments,
                matcher_start_s=self._restart_matcher(),
                mixed=self._mixed() if plan.mixed_seconds else None,
            )

    def _services(self, *roles: str) -> list[Process]:
        return [service for service in self._system.services if service.role in roles]

    def _fill(self) -> None:
        plan = self._plan
        if not plan.filler:
            return
        count, describe = min(plan.filler, _TEMPLATES), partial(_template, plan)
        templates = self._progress(in_parallel(describe, count), count, "Drawing templates")
        batches = Filler([letter for letter in templates if letter]).write(self._store, plan.filler)
        for _ in self._progress(batches, math.ceil(plan.filler / BATCH), "Writing filler, by the thousand"):
            pass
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
            service.launch()
        for service in services:
            service.wait_until_ready()
        return mixed_load(self._system.endpoints.amqp_url, self._store, passages)


def _passage(plan: Plan, number: int) -> tuple[str, bytes, bytes]:
    """The stored mailings go on: these letters follow the stored ones."""
    mail, number = plan.mail, plan.mail.letters + number
    return mail.piece_id(number), mail.first_pass(number).image, mail.second_pass(number).image


def _template(plan: Plan, number: int) -> LooseLetter | None:
    """A letter of the stored mailings that is far beyond any that is looked up."""
    letter = describe_letter(Simulated(plan.mail, 0), 10**9 + number)
    return letter if isinstance(letter, LooseLetter) else None
