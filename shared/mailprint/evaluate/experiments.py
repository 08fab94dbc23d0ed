"""The experiments of the two papers: what is measured on one query, and the averages over all of them."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.rates import Rate, rate
from mailprint.record.features import Features
from mailprint.retrieval.graph.search import Shortlist
from mailprint.retrieval.lookup import rank
from mailprint.retrieval.texture.search import ALL_FEATURES, classify, nearest_textures

RATIOS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0)
TOP = 5
RETRIEVED = 20
"""The texture paper gives its precision for this many images."""
DEPTHS = tuple(tenths / 10 for tenths in range(1, 11))
"""For the curves: how many are retrieved, as a share of the size of the query's category."""


@dataclass(frozen=True)
class ShortlistTrial:
    ratio: float
    place: int | None
    """Of the true letter, from 1, if it is among the first `TOP`."""
    seconds: float


@dataclass(frozen=True)
class ShortlistResult:
    ratio: float
    top: list[Rate | None]
    time_saved: float


@dataclass(frozen=True)
class TextureTrial:
    features: str
    knn: bool
    incomplete: bool
    category: str
    curve: list[tuple[float, float]]
    """Precision and recall at `RETRIEVED`, then at each of `DEPTHS`."""


@dataclass(frozen=True)
class TextureResult:
    features: str
    knn: bool
    incomplete: bool
    queries: int
    precision: float
    recall: float
    curve: list[list[float]]
    by_category: dict[str, list[float]]
    """Precision and recall."""


def try_shortlists(query: Features, truth: str, archive: Archive) -> list[ShortlistTrial]:
    trials = []
    for ratio in RATIOS:
        shortlist, start = Shortlist(ratio, cap=2**62, least=1), time.thread_time()
        ranking = rank(query, "graph", archive.segments, archive.inks, model=None, top=TOP, shortlist=shortlist)
        seconds, listed = time.thread_time() - start, [candidate.piece_id for candidate in ranking.candidates]
        trials.append(ShortlistTrial(ratio, listed.index(truth) + 1 if truth in listed else None, seconds))
    return trials


def shortlist_results(trials: Sequence[ShortlistTrial]) -> list[ShortlistResult]:
    groups = [[trial for trial in trials if trial.ratio == ratio] for ratio in RATIOS if trials]
    seconds = [float(np.median([trial.seconds for trial in group])) for group in groups]
    return [
        ShortlistResult(group[0].ratio, top_rates([trial.place for trial in group]), 1 - spent / seconds[-1])
        for group, spent in zip(groups, seconds, strict=True)
    ]


def top_rates(places: Sequence[int | None]) -> list[Rate | None]:
    return [rate(place is not None and place <= depth for place in places) for depth in range(1, TOP + 1)]


def precision_and_recall(relevant: Sequence[bool], all_relevant: int) -> tuple[float, float]:
    """The texture paper's (23) and (24), given which of the retrieved letters are relevant."""
    found = int(np.count_nonzero(relevant))
    return found / max(len(relevant), 1), found / all_relevant


def try_textures(query: Features, category: str, incomplete: bool, archive: Archive) -> list[TextureTrial]:
    table, trials = archive.segments[0].features, []
    if category not in table.categories:
        return []
    members = table.labels == table.categories.index(category)
    size = int(members.sum())
    depths = [RETRIEVED, *(math.ceil(share * size) for share in DEPTHS)]
    selected = archive.model.texture
    for features, model in (("all 18", replace(selected, features=ALL_FEATURES)), ("selected", selected)):
        for knn in (False, True):
            rows, distances = nearest_textures(query, [table], model, classify(query, [table], model) if knn else None)
            relevant = members[rows[distances.argsort()]]
            curve = [precision_and_recall(relevant[:depth], size) for depth in depths]
            trials.append(TextureTrial(features, knn, incomplete, category, curve))
    return trials


def texture_results(trials: Sequence[TextureTrial]) -> list[TextureResult]:
    groups: dict[tuple[bool, bool, str], list[TextureTrial]] = defaultdict(list)
    for trial in trials:
        groups[trial.incomplete, trial.knn, trial.features].append(trial)
    results = []
    for (incomplete, knn, features), group in sorted(groups.items()):
        (precision, recall), *curve = np.mean([trial.curve for trial in group], axis=0).tolist()
        firsts = defaultdict(list)
        for trial in group:
            firsts[trial.category].append(trial.curve[0])
        by_category = {category: np.mean(firsts[category], axis=0).tolist() for category in sorted(firsts)}
        results.append(TextureResult(features, knn, incomplete, len(group), precision, recall, curve, by_category))
    return results
