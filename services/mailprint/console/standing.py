"""Judges whether a machine does as well as it should.

A machine is expected to reach a certain share. Each message that it falls short of that adds to its shortfall, and each
one that it does better takes from it. A warning begins when the shortfall is large, and ends when it is back at zero.
Time plays no part: a warning outlasts an idle night, and only good results end it.
"""

import math
from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field

Trouble = Literal["unidentified", "refused"]
DECISIONS = ("lookup.match", "lookup.ambiguous", "lookup.no_match")
REFUSALS = ("piece.rejected", "lookup.rejected")

LEAST_IDENTIFIED = 0.5
ALLOWED_DROP = 0.1
"""Below the usual share."""
LEAST_ACCEPTED = 0.9
SHORTFALL_LIMITS: dict[Trouble, int] = {"unidentified": 20, "refused": 10}
_LOOKUPS_TO_TELL = 50
_LOOKUPS_REMEMBERED = 1_000_000


class Share(BaseModel):
    good: int = 0
    total: int = 0

    def __add__(self, other: Share) -> Share:
        return Share(good=self.good + other.good, total=self.total + other.total)

    @property
    def ratio(self) -> float | None:
        return self.good / self.total if self.total else None

    @property
    def at_least(self) -> float:
        """The lower end of its 95% confidence interval, so that a lucky start sets no standard."""
        total = self.total + 4
        middle = (self.good + 2) / total
        return middle - 2 * math.sqrt(middle * (1 - middle) / total)


class Shortfall(BaseModel):
    messages: float = 0
    is_warning: bool = False
    since: int | None = None
    """When it was last zero."""
    results: Share = Field(default_factory=Share)
    """Since then."""

    def after(self, at: int, results: Share, expected: float, limit: int) -> Shortfall:
        messages = min(self.messages + expected * results.total - results.good, limit)
        if messages <= 0:
            return Shortfall()
        is_warning = self.is_warning or messages == limit
        since = at if self.since is None else self.since
        return Shortfall(messages=messages, is_warning=is_warning, since=since, results=self.results + results)


class Standing(BaseModel):
    last_heard_at: int = 0
    accepted_until: int = 0
    """Its results before then are in it already, though those of other machines may not be counted yet."""
    usual: Share = Field(default_factory=Share)
    """Of its lookups that were identified, leaving out those that led to a warning or were made under one."""
    least_identified: float = LEAST_IDENTIFIED
    unidentified: Shortfall = Field(default_factory=Shortfall)
    refused: Shortfall = Field(default_factory=Shortfall)

    @property
    def usually_identified(self) -> float | None:
        return self.usual.ratio if self.usual.total >= _LOOKUPS_TO_TELL else None

    @property
    def warnings(self) -> dict[Trouble, Shortfall]:
        both: dict[Trouble, Shortfall] = {"refused": self.refused, "unidentified": self.unidentified}
        return {trouble: shortfall for trouble, shortfall in both.items() if shortfall.is_warning}

    def add(self, at: int, counts: Counter[str]) -> None:
        """`counts` are of the answers that it got, by routing key."""
        self.last_heard_at = at
        accepted = Share(good=counts.total() - sum(counts[kind] for kind in REFUSALS), total=counts.total())
        self.refused = self.refused.after(at, accepted, LEAST_ACCEPTED, SHORTFALL_LIMITS["refused"])

        identified = Share(good=counts["lookup.match"], total=sum(counts[kind] for kind in DECISIONS))
        before, expected = self.unidentified, max(self.usual.at_least - ALLOWED_DROP, self.least_identified)
        self.unidentified = before.after(at, identified, expected, SHORTFALL_LIMITS["unidentified"])
        if not self.unidentified.messages and not before.is_warning:
            self._learn(before.results + identified)

    def accept(self) -> None:
        """A person says that its present results are right for its mail."""
        if self.unidentified.is_warning:
            self.usual, self.least_identified = self.unidentified.results, 0
        self.unidentified, self.refused = Shortfall(), Shortfall()

    def _learn(self, identified: Share) -> None:
        self.usual += identified
        if self.usual.total > _LOOKUPS_REMEMBERED:
            self.usual = Share(good=self.usual.good // 2, total=self.usual.total // 2)
