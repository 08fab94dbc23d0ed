"""A whole evaluation: store the letters, make the lookups, score them and picture the misses."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from mailprint.evaluate.archive import Archive, Refusal, describe_letter
from mailprint.evaluate.corpus import Corpus
from mailprint.evaluate.experiments import ShortlistResult, TextureResult, shortlist_results, texture_results
from mailprint.evaluate.gallery import Exhibit, exhibit
from mailprint.evaluate.parallel import in_parallel
from mailprint.evaluate.scores import MethodResult, method_result
from mailprint.evaluate.trial import Findings, Trial
from mailprint.retrieval.lookup import Method
from mailprint.vision.glcm import FEATURES


class Progress(Protocol):
    def __call__[T](self, items: Iterable[T], total: int, description: str) -> Iterable[T]: ...


@dataclass(frozen=True)
class Evaluation:
    source: str
    letters: int
    lookups: int
    refused: list[Refusal]
    """First passes that could not be stored. Their lookups count as misses."""
    methods: dict[Method, MethodResult]
    shortlists: list[ShortlistResult]
    textures: list[TextureResult]
    texture_features: list[str]


def evaluate(
    corpus: Corpus, source: str, methods: Sequence[Method], progress: Progress, workers: int | None, exhibits: int
) -> tuple[Evaluation, list[Exhibit]]:
    """The figures, and up to `exhibits` misses of the first method. Only the index and the outcomes stay in memory."""
    with tempfile.TemporaryDirectory(prefix="mailprint-") as folder, closing(Archive(Path(folder))) as archive:
        described = in_parallel(partial(describe_letter, corpus), corpus.letters, workers)
        refused = archive.fill(progress(described, corpus.letters, "Storing letters"))
        findings, trials = Findings(), in_parallel(Trial(corpus, archive, tuple(methods)), corpus.lookups, workers)
        for found in progress(trials, corpus.lookups, "Looking up"):
            findings.add(found)
        results = {
            method: method_result([outcome for outcome in findings.outcomes if outcome.method == method])
            for method in methods
        }
        evaluation = Evaluation(
            source,
            corpus.letters,
            corpus.lookups,
            refused,
            results,
            shortlist_results(findings.shortlists),
            texture_results(findings.textures),
            [FEATURES[feature] for feature in archive.model.texture.features],
        )
        return evaluation, [exhibit(miss, corpus, archive) for miss in results[methods[0]].misses[:exhibits]]
