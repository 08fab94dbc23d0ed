"""The index alone, in this process: whether the true letter is still among the first by votes, and how soon."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from mailprint.bench.filler import Filler, filler_id
from mailprint.evaluate.progress import Progress
from mailprint.evaluate.rates import Rate, rate
from mailprint.record.arrays import Pixels
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.index.codes import Codes, unpack
from mailprint.retrieval.fingerprint.index.holders import OPEN, table_of_rarest
from mailprint.retrieval.fingerprint.index.table import CodeTable
from mailprint.retrieval.fingerprint.index.votes import Tally
from mailprint.retrieval.lookup import describe
from mailprint.runtime.parallel import in_parallel
from mailprint.simulate.mail import Mail, SecondPass
from mailprint.vision.decode import decode_image
from mailprint.vision.scale import Size
from mailprint.vision.views import read_face

PAPERS_SIZE = 17_156
SHORTLIST = 10


@dataclass(frozen=True)
class IndexFigures:
    filler: int
    segments: int
    shortlisted: Rate | None
    search_ms: float
    """The median time of a lookup's codes and votes."""


@dataclass(frozen=True)
class IndexReport:
    letters: int
    sizes: list[IndexFigures]


@dataclass(frozen=True)
class _Slice:
    codes: CodeTable
    filler: range
    piece_ids: Sequence[str] = ()
    """Of the letters that follow the filler."""
    common_sizes: Sequence[tuple[Size, int]] = ()

    @cached_property
    def states(self) -> Pixels:
        return np.zeros(len(self.filler) + len(self.piece_ids), np.uint8)

    def piece_id(self, row: int) -> str:
        return filler_id(self.filler[row]) if row < len(self.filler) else self.piece_ids[row - len(self.filler)]


def measure_index(mail: Mail, lookups: int, filler: int, progress: Progress) -> IndexReport:
    """At the size of the graph paper's store, and with this much filler."""
    codes = list(progress(in_parallel(partial(_codes, mail), mail.letters), mail.letters, "Drawing letters"))
    photos = [each for each in progress(in_parallel(mail.lookup, lookups), lookups, "Drawing lookups") if each.truth]
    sizes = [_measure(_index(mail, codes, Filler(mail, count)), photos) for count in (PAPERS_SIZE, filler)]
    return IndexReport(mail.letters, sizes)


def _codes(mail: Mail, number: int) -> Codes:
    photo = mail.first_pass(number)
    return unpack(describe(decode_image(photo.image, photo.dpi)).codes)[1]


def _index(mail: Mail, codes: list[Codes], filler: Filler) -> list[_Slice]:
    """The drawn letters are sealed after the filler, and then merged into its largest segment."""
    slices = [_Slice(filler.table(some), some.numbers) for some in filler.slices()]
    piece_ids, first = list(map(mail.piece_id, range(mail.letters))), slices[0]
    keep = [np.ones(count, np.bool_) for count in (len(first.filler), mail.letters)]
    merged = CodeTable.merge([first.codes, table_of_rarest(codes, piece_ids, slices)], keep)
    return [_Slice(merged, first.filler, piece_ids), *slices[1:]]


def _measure(slices: list[_Slice], photos: Sequence[SecondPass]) -> IndexFigures:
    seconds, found = [], []
    for photo in photos:
        face, start = read_face(decode_image(photo.image, photo.dpi)), time.thread_time()
        first = [each.piece_id for each in islice(Tally(face, slices, OPEN, Budget()).ranked(), SHORTLIST)]
        seconds.append(time.thread_time() - start)
        found.append(any(piece_id in first for piece_id in photo.truth))
    letters = sum(len(each.filler) for each in slices)
    return IndexFigures(letters, len(slices), rate(found), 1000 * float(np.median(seconds)))
