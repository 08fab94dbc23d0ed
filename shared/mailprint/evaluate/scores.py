"""From the outcomes of one method's lookups to the figures of the report."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mailprint.evaluate.experiments import top_rates
from mailprint.evaluate.rates import Rate, rate
from mailprint.evaluate.trial import Outcome

_CONFIDENCE_EDGES = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99, 0.999, 1)
_THRESHOLDS = (0, 0.99, 0.997, 0.999, 0.9999)


@dataclass(frozen=True)
class Scores:
    """A rate is None where no lookup bears on it, or the method makes no decisions."""

    lookups: int
    top: list[Rate | None]
    """Of lookups with one true letter, those with it among the first one to five candidates."""
    identified: Rate | None
    """Of the same, those answered `match` with it."""
    wrong: Rate | None
    """Of all lookups, those answered `match` with another letter."""
    strangers_matched: Rate | None
    """Of lookups that no stored letter is the right answer to, those answered `match`."""
    twins_flagged: Rate | None
    """Of lookups for identical letters, those answered `ambiguous` with all of them listed."""


@dataclass(frozen=True)
class ConfidenceBand:
    low: float
    high: float
    mean_confidence: float
    right: Rate | None


@dataclass(frozen=True)
class Threshold:
    """What a sorter would get if it trusted only matches of at least this confidence."""

    confidence: float
    identified: Rate | None
    wrong: Rate | None


@dataclass(frozen=True)
class MethodResult:
    overall: Scores
    by_kind: dict[str, Scores]
    by_condition: dict[str, Scores]
    calibration: list[ConfidenceBand]
    thresholds: list[Threshold]
    median_ms: float
    p99_ms: float
    misses: list[Outcome]
    """Wrong matches first."""


def scores(outcomes: Sequence[Outcome]) -> Scores:
    decided = [outcome for outcome in outcomes if outcome.method == "fingerprint"]
    return Scores(
        len(outcomes),
        top_rates([outcome.place for outcome in outcomes if len(outcome.truth) == 1]),
        rate(outcome.identified for outcome in decided if len(outcome.truth) == 1),
        rate(outcome.wrong for outcome in decided),
        rate(outcome.wrong for outcome in decided if not outcome.truth),
        rate(outcome.twins_flagged for outcome in decided if len(outcome.truth) > 1),
    )


def _grouped(outcomes: Sequence[Outcome], groups_of: Callable[[Outcome], Iterable[str]]) -> dict[str, Scores]:
    groups = defaultdict(list)
    for outcome in outcomes:
        for name in groups_of(outcome):
            groups[name].append(outcome)
    return {name: scores(groups[name]) for name in sorted(groups)}


def _calibration(outcomes: Sequence[Outcome]) -> list[ConfidenceBand]:
    """How often the first candidate is the true letter, by its probability. Of identical letters, none is."""
    weighed = [outcome for outcome in outcomes if outcome.confidence is not None and len(outcome.truth) < 2]
    confidences = np.array([outcome.confidence for outcome in weighed], float)
    places, bands = np.digitize(confidences, _CONFIDENCE_EDGES[1:-1]), []
    for band, (low, high) in enumerate(pairwise(_CONFIDENCE_EDGES)):
        if len(inside := np.flatnonzero(places == band)):
            right = rate(weighed[index].place == 1 for index in inside.tolist())
            bands.append(ConfidenceBand(low, high, float(confidences[inside].mean()), right))
    return bands


def _threshold(outcomes: Sequence[Outcome], least: float) -> Threshold:
    trusted = [(outcome, (outcome.confidence or 0) >= least) for outcome in outcomes]
    return Threshold(
        least,
        rate(sure and outcome.identified for outcome, sure in trusted if len(outcome.truth) == 1),
        rate(sure and outcome.wrong for outcome, sure in trusted),
    )


def method_result(outcomes: Sequence[Outcome]) -> MethodResult:
    matches = [outcome for outcome in outcomes if outcome.status == "match"]
    times = [1000 * outcome.seconds for outcome in outcomes if outcome.status != "rejected"] or [0]
    return MethodResult(
        scores(outcomes),
        _grouped(outcomes, lambda outcome: [outcome.kind] if outcome.kind else []),
        _grouped(outcomes, lambda outcome: outcome.conditions),
        _calibration(outcomes),
        [_threshold(outcomes, least) for least in _THRESHOLDS if matches],
        float(np.median(times)),
        float(np.percentile(times, 99)),
        sorted((outcome for outcome in outcomes if outcome.missed), key=lambda outcome: not outcome.wrong),
    )
