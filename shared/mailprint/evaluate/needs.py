"""The time and the memory that a live system will need for some mail, from what it took here."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.corpus import Files, Sample, sampled
from mailprint.evaluate.trial import Outcome
from mailprint.messages.fields import MAX_BODY_BYTES
from mailprint.retrieval.lookup import describe

LETTERS_AN_HOUR = 40_000
"""Of one sorter."""
_MEASURED_LETTERS = 50
_HEADROOM = 2  # queues grow near saturation, and the broker and Redis want their share
_AROUND_A_RECORD, _ALLOCATED = 400, 1.1  # Redis's bytes for a letter's key and head, and how it rounds the rest up


@dataclass(frozen=True)
class Needs:
    first_pass_ms: float
    lookup_ms: float
    lookup_p99_ms: float
    """Times are of one core, with the decoding of the image. The first two are means."""
    cores_for_first_passes: float
    cores_for_lookups: float
    """To keep up with one sorter."""
    redis_bytes: int
    """For each letter that is held, with its part of the index but without metadata."""
    index_bytes: int
    """For each letter, once more on every machine that has matchers."""
    images_too_large: int
    """For a message, though they could be evaluated."""


def measure_needs(files: Files, archive: Archive, outcomes: Sequence[Outcome]) -> Needs:
    stored = archive.numbers()
    costs = [_cost_of_storing(files.letter(stored[index])) for index in sampled(len(stored), _MEASURED_LETTERS)]
    first_pass, record_bytes = np.mean(costs, axis=0).tolist()
    lookups = [outcome.seconds for outcome in outcomes if outcome.status != "rejected"] or [0]
    index_bytes = archive.index_bytes / len(stored)
    usable = [
        *map(files.letter, stored),
        *(files.lookup(each.number) for each in outcomes if each.status != "rejected"),
    ]
    cores_a_second = _HEADROOM * LETTERS_AN_HOUR / 3600
    return Needs(
        1000 * first_pass,
        1000 * fmean(lookups),
        1000 * float(np.percentile(lookups, 99)),
        cores_a_second * first_pass,
        cores_a_second * fmean(lookups),
        round(_AROUND_A_RECORD + _ALLOCATED * record_bytes + index_bytes),
        round(index_bytes),
        sum(sample.size > MAX_BODY_BYTES for sample in usable),
    )


def _cost_of_storing(letter: Sample) -> tuple[float, int]:
    """Seconds, and bytes."""
    start = time.thread_time()
    described = describe(letter.scan())
    return time.thread_time() - start, len(described.ink) + len(described.features)
