"""One lookup of an evaluation, put to the same function that the matcher calls."""

import time
from dataclasses import dataclass, field

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.corpus import Corpus, Sample
from mailprint.evaluate.experiments import TOP, ShortlistTrial, TextureTrial, try_shortlists, try_textures
from mailprint.retrieval.fingerprint.decide import Decision
from mailprint.retrieval.lookup import Method, retrieve
from mailprint.vision.attributes import measure
from mailprint.vision.errors import ImageRefused
from mailprint.vision.face import Face

_SHORTLIST_QUERIES = 400  # each is run at every ratio, the whole store included


@dataclass(frozen=True)
class Outcome:
    number: int
    lookup: str
    method: Method
    kind: str | None
    conditions: tuple[str, ...]
    truth: tuple[str, ...]
    status: str
    candidates: tuple[str, ...] = ()
    confidence: float | None = None
    """The probability of the first candidate, whether or not it was named."""
    detail: str | None = None
    seconds: float = 0
    """Of one core, with the decoding of the image."""
    fitting: tuple[str, ...] = ()
    """The letter of a `match`, or those of an `ambiguous`."""

    @property
    def wrong(self) -> bool:
        return self.status == "match" and self.candidates[:1] != self.truth  # naming one of two twins is a guess

    @property
    def identified(self) -> bool:
        return self.status == "match" and not self.wrong

    @property
    def twins_flagged(self) -> bool:
        return self.status == "ambiguous" and set(self.truth) <= set(self.candidates)

    @property
    def place(self) -> int | None:
        """Of the first true letter among the candidates, from 1."""
        return next((place for place, name in enumerate(self.candidates, 1) if name in self.truth), None)

    @property
    def missed(self) -> bool:
        if self.method != "fingerprint":
            return self.place != 1
        return {0: self.wrong, 1: not self.identified}.get(len(self.truth), not self.twins_flagged)


@dataclass(frozen=True)
class Findings:
    outcomes: list[Outcome] = field(default_factory=list)
    shortlists: list[ShortlistTrial] = field(default_factory=list)
    textures: list[TextureTrial] = field(default_factory=list)

    def add(self, other: Findings) -> None:
        self.outcomes.extend(other.outcomes)
        self.shortlists.extend(other.shortlists)
        self.textures.extend(other.textures)


@dataclass(frozen=True)
class Trial:
    corpus: Corpus
    archive: Archive
    methods: tuple[Method, ...]

    def __call__(self, number: int) -> Findings:
        """`graph` and `texture` decide nothing, so they are asked only about letters that were stored."""
        sample, findings = self.corpus.lookup(number), Findings()
        for method in self.methods:
            if method != "fingerprint" and not sample.truth:
                continue
            outcome, face = self._ask(number, sample, method)
            findings.outcomes.append(outcome)
            if face is None or outcome.status != "ranked":
                continue
            if method == "graph" and number < _SHORTLIST_QUERIES and len(sample.truth) == 1:
                findings.shortlists.extend(try_shortlists(measure(face), sample.truth[0], self.archive))
            if method == "texture" and (category := sample.category or self.archive.place(sample.truth[0])[1]):
                incomplete = "partial" in sample.conditions
                findings.textures.extend(try_textures(measure(face), category, incomplete, self.archive))
        return findings

    def _ask(self, number: int, sample: Sample, method: Method) -> tuple[Outcome, Face | None]:
        asked = number, sample.name, method, sample.kind, sample.conditions, sample.truth
        segments, model = self.archive.segments, self.archive.model
        start = time.thread_time()
        try:
            answer, face = retrieve(sample.scan(), method, segments, self.archive.inks, model=model, top=TOP)
        except ImageRefused as refusal:
            return Outcome(*asked, "rejected", detail=str(refusal)), None
        seconds, listed = time.thread_time() - start, tuple(candidate.piece_id for candidate in answer.candidates)
        confidence = answer.candidates[0].probability if answer.candidates else None
        detail = _why_not(answer) if isinstance(answer, Decision) else None
        fitting = tuple(candidate.piece_id for candidate in answer.candidates if candidate.fits)
        return Outcome(*asked, answer.status, listed, confidence, detail, seconds, fitting), face


def _why_not(decision: Decision) -> str | None:
    return decision.reason if decision.reason == "too_little_ink" else decision.why
