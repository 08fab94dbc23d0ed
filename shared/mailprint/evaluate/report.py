"""An evaluation as one HTML page that needs nothing else: its charts are inline SVG and its pictures are embedded."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2

from mailprint.evaluate.experiments import RETRIEVED, TOP
from mailprint.evaluate.rates import Rate
from mailprint.evaluate.run import Evaluation, Pictures
from mailprint.evaluate.wording import WHY_NOT, bound, cautions, needs_in_words, percent

REVIEWED_PAIRS = "pairs.jsonl"

Point = tuple[float, float]
_SHARES = {share: f"{share:.0%}" for share in (0, 0.2, 0.4, 0.6, 0.8, 1)}


@dataclass(frozen=True)
class Chart:
    """Every chart's vertical axis runs from 0 to 100%."""

    title: str
    x_label: str
    x_ticks: Mapping[float, str]
    lines: Mapping[str, Sequence[Point]]


def _by_depth(rates: Sequence[Rate | None]) -> list[Point]:
    return [(depth, rate.share) for depth, rate in enumerate(rates, 1) if rate]


def _charts(evaluation: Evaluation) -> dict[str, list[Chart]]:
    tops: dict[str, list[Point]] = {name: _by_depth(result.overall.top) for name, result in evaluation.methods.items()}
    depths: dict[float, str] = {depth: f"Top-{depth}" for depth in range(1, TOP + 1)}
    trials, ratio = evaluation.shortlists, "Shortlist ratio"
    accuracy = {
        f"Top-{depth}": [(trial.ratio, rate.share) for trial in trials if (rate := trial.top[depth - 1])]
        for depth in (1, 3, TOP)
    }
    saved = {"Time saved": [(trial.ratio, max(trial.time_saved, 0)) for trial in trials]}
    curves: dict[str, dict[str, list[Point]]] = {}
    for result in evaluation.textures:
        lines = curves.setdefault(f"Precision on {'incomplete' if result.incomplete else 'whole'} queries", {})
        lines[result.features + (", k-NN" if result.knn else "")] = [(r, p) for p, r in result.curve]
    bands = [band for result in evaluation.methods.values() for band in result.calibration]
    calibration = {
        "Observed": [(band.mean_confidence, band.right.share) for band in bands if band.right],
        "Promised": [(0.0, 0.0), (1.0, 1.0)],
    }
    return {
        "calibration": [Chart("How often the first candidate is right", "Its probability", _SHARES, calibration)],
        "top": [Chart("The true letter among the first candidates", "", depths, tops)],
        "graph": [Chart("Accuracy", ratio, _SHARES, accuracy), Chart("Matching time saved", ratio, _SHARES, saved)],
        "texture": [Chart(title, "Recall", _SHARES, lines) for title, lines in curves.items()],
    }


def html_report(evaluation: Evaluation, pictures: Pictures, labelled_run: str = "") -> str:
    """`labelled_run` is the command that scores the pairs which the page's review saves as `REVIEWED_PAIRS`."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mailprint.evaluate"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"percent": percent, "bound": bound, "thousands": "{:,}".format}
    templates.filters |= {"cautions": cautions, "needs_in_words": needs_in_words}
    script = templates.get_template("review.js").render()
    return templates.get_template("report.html").render(
        evaluation=evaluation,
        pictures=pictures,
        charts=_charts(evaluation),
        shares=_SHARES,
        retrieved=RETRIEVED,
        why_not=WHY_NOT,
        labelled_run=labelled_run,
        reviewed_pairs=REVIEWED_PAIRS,
        script=script,
        script_digest=_digest(script),
        review_digest=_digest(repr(pictures.questions)),
    )


def _digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
