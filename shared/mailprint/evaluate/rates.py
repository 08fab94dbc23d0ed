"""Shares with exact (Clopper-Pearson) confidence intervals."""

from collections.abc import Iterable
from dataclasses import dataclass

from scipy.special import betaincinv


@dataclass(frozen=True)
class Rate:
    count: int
    total: int
    share: float
    low: float
    high: float
    """`low` and `high` are the two-sided 95% interval."""
    upper_bound: float
    """One-sided 95%: what can be claimed of an error that was seldom or never seen."""


def rate(marks: Iterable[bool]) -> Rate | None:
    """The share of the marks that are true, or None if there are no marks."""
    listed = list(marks)
    count, total = sum(listed), len(listed)
    if not total:
        return None
    low = float(betaincinv(count, total - count + 1, 0.025)) if count else 0.0
    high, bound = (
        float(betaincinv(count + 1, total - count, level)) if count < total else 1.0 for level in (0.975, 0.95)
    )
    return Rate(count, total, count / total, low, high, bound)
