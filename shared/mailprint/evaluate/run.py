"""A whole evaluation: store the letters, make the lookups, work out the figures and picture what is behind them."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from mailprint.evaluate.archive import Archive, Refusal, describe_letter
from mailprint.evaluate.camera.faults import Fault
from mailprint.evaluate.camera.inspection import inspect_cameras, inspect_images
from mailprint.evaluate.cases import Cases, pilot_cases
from mailprint.evaluate.corpus import Corpus, Files, paired_by_name, sampled
from mailprint.evaluate.experiments import ShortlistResult, TextureResult, shortlist_results, texture_results
from mailprint.evaluate.gallery import Exhibit, exhibit
from mailprint.evaluate.needs import measure_needs
from mailprint.evaluate.own_image import OwnImageTrial
from mailprint.evaluate.pilot import Pilot, pilot_figures
from mailprint.evaluate.progress import Progress
from mailprint.evaluate.review import Question, questions
from mailprint.evaluate.scores import MethodResult, method_result
from mailprint.evaluate.trial import Findings, Trial
from mailprint.retrieval.lookup import Method
from mailprint.runtime.errors import UserError
from mailprint.runtime.parallel import in_parallel
from mailprint.vision.glcm import FEATURES


@dataclass(frozen=True)
class Evaluation:
    source: str
    letters: int
    lookups: int
    refused: list[Refusal]
    """First passes that could not be stored. Their lookups count as misses."""
    methods: dict[Method, MethodResult]
    """Empty if the right answers are not known."""
    shortlists: list[ShortlistResult]
    textures: list[TextureResult]
    texture_features: list[str]
    camera_faults: list[Fault]
    pilot: Pilot | None = None


@dataclass(frozen=True)
class Pictures:
    """All of a report that shows addresses."""

    misses: list[Exhibit]
    cases: Cases | None = None
    questions: list[Question] = field(default_factory=list)


@dataclass(frozen=True)
class PilotSizes:
    left_out: int
    """The most stored letters that are looked up by their own image."""
    reviewed: int
    exhibits: int


@dataclass
class _Run:
    """Only the index and the outcomes stay in memory."""

    source: str
    archive: Archive
    progress: Progress
    workers: int | None
    refused: list[Refusal] = field(default_factory=list)

    def each[T](self, job: Callable[[int], T], count: int, description: str) -> Iterable[T]:
        return self.progress(in_parallel(job, count, self.workers), count, description)

    def store(self, corpus: Corpus) -> None:
        try:
            self.refused = self.archive.fill(
                self.each(partial(describe_letter, corpus), corpus.letters, "Storing letters")
            )
        except UserError as error:
            faults = inspect_images(corpus) if isinstance(corpus, Files) else []
            raise UserError("\n".join([str(error), *(fault.sentence for fault in faults)])) from None

    def look_up(self, corpus: Corpus, methods: Sequence[Method]) -> Findings:
        findings = Findings()
        if methods:
            for found in self.each(Trial(corpus, self.archive, tuple(methods)), corpus.lookups, "Looking up"):
                findings.add(found)
        return findings

    def scored(
        self, corpus: Corpus, findings: Findings, methods: Sequence[Method], exhibits: int
    ) -> tuple[Evaluation, Pictures]:
        results = {
            method: method_result([outcome for outcome in findings.outcomes if outcome.method == method])
            for method in methods
        }
        evaluation = Evaluation(
            self.source,
            corpus.letters,
            corpus.lookups,
            self.refused,
            results,
            shortlist_results(findings.shortlists),
            texture_results(findings.textures),
            [FEATURES[feature] for feature in self.archive.model.texture.features],
            inspect_cameras(corpus, self.archive, self.progress) if isinstance(corpus, Files) else [],
        )
        misses = results[methods[0]].misses[:exhibits] if methods else []
        return evaluation, Pictures([exhibit(miss, corpus, self.archive) for miss in misses])


@contextmanager
def _stored(corpus: Corpus, source: str, progress: Progress, workers: int | None) -> Iterator[_Run]:
    with tempfile.TemporaryDirectory(prefix="mailprint-") as folder, closing(Archive(Path(folder))) as archive:
        run = _Run(source, archive, progress, workers)
        run.store(corpus)
        yield run


def evaluate(
    corpus: Corpus, source: str, methods: Sequence[Method], progress: Progress, workers: int | None, exhibits: int
) -> tuple[Evaluation, Pictures]:
    """Scores lookups whose right answers are known, and pictures up to `exhibits` misses of the first method."""
    with _stored(corpus, source, progress, workers) as run:
        return run.scored(corpus, run.look_up(corpus, methods), methods, exhibits)


def evaluate_unpaired(
    files: Files, source: str, methods: Sequence[Method], progress: Progress, workers: int | None, sizes: PilotSizes
) -> tuple[Evaluation, Pictures]:
    """A pilot. The `methods` are scored as well only if the matches show that the files' names pair them."""
    with _stored(files, source, progress, workers) as run:
        outcomes = run.look_up(files, ["fingerprint"]).outcomes
        stored = run.archive.numbers()
        chosen = sorted(stored[index] for index in sampled(len(stored), sizes.left_out))
        standings = list(run.each(OwnImageTrial(files, run.archive, chosen), len(chosen), "Leaving each letter out"))
        pilot = pilot_figures(files, outcomes, standings, measure_needs(files, run.archive, outcomes))
        if pilot.names.are_a_pairing:
            paired = paired_by_name(files)
            findings = run.look_up(paired, [method for method in methods if method != "fingerprint"])
            findings.outcomes.extend(replace(each, truth=paired.lookup(each.number).truth) for each in outcomes)
            evaluation, pictures = run.scored(paired, findings, methods, sizes.exhibits)
        else:
            evaluation, pictures = run.scored(files, Findings(), [], 0)
        return replace(evaluation, pilot=pilot), replace(
            pictures,
            cases=pilot_cases(pilot, outcomes, files, run.archive, sizes.exhibits),
            questions=questions(outcomes, files, run.archive, sizes.reviewed),
        )
