"""The stored letters of an evaluation: the index that a matcher would map, with the ink in a file in place of Redis."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from mailprint.evaluate.corpus import Corpus, Sample
from mailprint.retrieval.fingerprint.decide import Decision
from mailprint.retrieval.fingerprint.index.holders import CLOSED, OPEN
from mailprint.retrieval.lookup import LooseLetter, describe, retrieve, warm_up
from mailprint.retrieval.model import Model
from mailprint.retrieval.segment import Segment, merge_last
from mailprint.runtime.errors import UserError
from mailprint.vision.decode import Scan
from mailprint.vision.errors import ImageRefused

_BATCH = 200  # about what the anchor service seals at once


@dataclass(frozen=True)
class Refusal:
    name: str
    detail: str


def describe_letter(corpus: Corpus, number: int) -> LooseLetter | Refusal:
    sample = corpus.letter(number)
    try:
        described = describe(sample.scan())
    except ImageRefused as refusal:
        return Refusal(sample.name, str(refusal))
    return LooseLetter(sample.name, sample.category, described.ink, described.features, described.codes)


@dataclass(frozen=True)
class Archive:
    """Opened on first use, so that it can be handed to worker processes, which then share its pages."""

    folder: Path

    def __reduce__(self) -> tuple[type[Archive], tuple[Path]]:
        return Archive, (self.folder,)

    def fill(self, described: Iterable[LooseLetter | Refusal]) -> list[Refusal]:
        """Stores the letters, numbered as they come, and returns those that were refused."""
        refusals, segments, numbered = [], list[Segment](), enumerate(described)
        with closing(sqlite3.connect(self.folder / "letters.db")) as database, database:
            database.execute("CREATE TABLE letters (number INTEGER PRIMARY KEY, id TEXT UNIQUE, category TEXT, ink)")
            while batch := list(islice(numbered, _BATCH)):
                refusals += [item for _, item in batch if isinstance(item, Refusal)]
                if letters := {number: item for number, item in batch if isinstance(item, LooseLetter)}:
                    rows = [(number, item.piece_id, item.category, item.ink) for number, item in letters.items()]
                    database.executemany("INSERT INTO letters VALUES (?, ?, ?, ?)", rows)
                    segments = merge_last([*segments, Segment.build(list(letters.values()), segments)], 0, _BATCH)
        if (segment := Segment.merge(segments, now=0)) is None:
            raise UserError(f"no letter could be stored; {refusals[0].name!r}: {refusals[0].detail}")
        model = Model.learn([segment.features])
        (self.folder / "model").write_bytes(model.to_bytes())
        with (self.folder / "segment").open("wb") as file:
            file.writelines(segment.embedded(model).parts())
        return refusals

    @cached_property
    def segments(self) -> list[Segment]:
        warm_up()
        return [Segment.from_buffer(np.memmap(self.folder / "segment", mode="r").data)]

    @cached_property
    def model(self) -> Model:
        return Model.from_bytes((self.folder / "model").read_bytes())

    @cached_property
    def _database(self) -> sqlite3.Connection:
        return sqlite3.connect(self.folder / "letters.db")

    def inks(self, piece_ids: Sequence[str], closed: bool = False) -> dict[str, bytes]:
        """Only a letter that is left out counts as closed, and that must not be found."""
        if closed:
            return {}
        marks = ",".join("?" * len(piece_ids))
        return dict(self._database.execute(f"SELECT id, ink FROM letters WHERE id IN ({marks})", piece_ids))

    def identify(self, scan: Scan) -> Decision:
        decision, _ = retrieve(scan, "fingerprint", self.segments, self.inks)
        assert isinstance(decision, Decision)
        return decision

    @contextmanager
    def leaving_out(self, piece_id: str) -> Iterator[None]:
        """In this process alone. To withhold its ink would not do: its print would still count as another's."""
        (segment,) = self.segments
        segment.mark({piece_id: CLOSED})
        try:
            yield
        finally:
            segment.mark({piece_id: OPEN})

    def place(self, piece_id: str) -> tuple[int | None, str | None]:
        """The letter's number in its corpus and its category; neither if it was refused."""
        found = self._database.execute("SELECT number, category FROM letters WHERE id = ?", [piece_id]).fetchone()
        return found or (None, None)

    def sample(self, piece_id: str, corpus: Corpus) -> Sample:
        """The first pass of a letter that was stored."""
        number, _ = self.place(piece_id)
        assert number is not None
        return corpus.letter(number)

    def numbers(self) -> list[int]:
        """Of the letters that were stored."""
        return [number for (number,) in self._database.execute("SELECT number FROM letters ORDER BY number")]

    @property
    def index_bytes(self) -> int:
        return (self.folder / "segment").stat().st_size

    def close(self) -> None:
        self._database.close()
