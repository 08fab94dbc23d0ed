"""The fingerprint of one page from end to end: views of it, a search of each, and the decision."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from mailprint.retrieval.fingerprint import budget as costs
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.decide import Decision, decide
from mailprint.retrieval.fingerprint.index.holders import CLOSED, OPEN, Indexed
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.search import Findings, search
from mailprint.retrieval.fingerprint.suspects import Fetch, Suspects
from mailprint.retrieval.fingerprint.weigh import shipped_scales
from mailprint.vision.decode import Scan
from mailprint.vision.face import Face
from mailprint.vision.ink import has_enough_ink
from mailprint.vision.scale import Size
from mailprint.vision.views import views

_MOST_VIEWS = 8
_SAME_SCALE, _AN_ADDRESS = 2, 50  # percent; square millimetres of ink


def identify(scan: Scan, segments: Sequence[Indexed], fetch: Fetch, top: int = 5) -> tuple[Decision, Face]:
    """The decision, and the view of the letter that it was made on."""
    budget, tried = Budget(), []
    for face in islice(views(scan, _common_sizes(segments)), _MOST_VIEWS):
        budget.spend(costs.VIEW_PIXEL * face.size[0] * face.size[1])
        tried.append((_decide_on(face, segments, fetch, top, budget), face))
        if _is_right_view(*tried[-1][0]) or budget.is_spent:
            break
    (decision, _), face = max(tried, key=lambda each: _merit_of_view(*each[0]))
    return decision, face


def identify_among(face: Face, segments: Sequence[Indexed], fetch: Fetch) -> Decision:
    """Among the open letters alone, in a view that is known to be right, of a letter that has twins elsewhere."""
    findings = search(Suspects(Query(face), segments, fetch, OPEN, shipped_scales(), Budget()), 1)
    weighed = [replace(each, weighing=replace(each.weighing, sibling=0)) for each in findings.weighed]
    return decide(replace(findings, weighed=weighed), 1)


def _decide_on(
    face: Face, segments: Sequence[Indexed], fetch: Fetch, top: int, budget: Budget
) -> tuple[Decision, Findings | None]:
    if not has_enough_ink(face):
        return Decision("no_match", (), reason="too_little_ink", why="not_enough"), None
    query = Query(face)
    findings = search(Suspects(query, segments, fetch, OPEN, shipped_scales(), budget), top)
    decision = decide(findings, top)
    if decision.status == "no_match" and not budget.is_spent and any(CLOSED in segment.states for segment in segments):
        among_closed = search(Suspects(query, segments, fetch, CLOSED, shipped_scales(), budget), 1)
        if (returned := decide(among_closed, 1)).status != "no_match":
            letter = returned.candidates[0]
            return replace(decision, why="closed", closest=letter.piece_id, returned=letter), among_closed
        if decision.why == "never_seen":
            return replace(decision, why=returned.why, closest=returned.closest), among_closed
    return decision, findings


def _is_right_view(decision: Decision, findings: Findings | None) -> bool:
    """Codes agree at a scale that is a few percent off, but there a changed glyph could pass for a flaw."""
    if not (findings and findings.resembling):
        return False
    face, regions = findings.resembling.evidence.face, findings.resembling.evidence.regions
    clearest = max((region.facts for region in regions), key=lambda facts: facts.sure_ink)
    has_its_size = max(min(face.longer, face.taller), min(face.shorter, face.lower)) < _SAME_SCALE
    has_its_print = clearest.sure_ink > _AN_ADDRESS and clearest.stretch < _SAME_SCALE
    return findings.resembling.could_be or has_its_size or has_its_print


def _merit_of_view(decision: Decision, findings: Findings | None) -> tuple[bool, bool, float]:
    resembling = findings.resembling if findings else None
    return bool(findings), bool(resembling), resembling.weighing.log_odds if resembling else 0


def _common_sizes(segments: Sequence[Indexed]) -> Iterator[Size]:
    """Counted only if a view has to be sought."""
    counts: Counter[Size] = Counter()
    for segment in segments:
        counts.update(dict(segment.common_sizes))
    yield from (size for size, _ in counts.most_common())
