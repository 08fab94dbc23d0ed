"""Whether a letter that fits is thereby identified.

A letter that was stored with its address hidden fits every envelope of its mailing. So where the fit may rest on an
envelope alone, the letter must show something that the envelope's other letters contradict.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import cv2

from mailprint.record.arrays import COARSE, Pixels
from mailprint.retrieval.fingerprint.comparison import Comparison
from mailprint.retrieval.fingerprint.query import CLEAR_ADDRESS, UNEXPLAINED, Query, share_within
from mailprint.retrieval.fingerprint.region_check import RegionCheck
from mailprint.vision.segment import CELL

_OUTSHINING = 1.6  # a block this much likelier than any that was found is the address, and the stored letter lacks it
_EXPLAINED, _NEARLY_ALL = 0.4, 0.75  # of a block's ink; a note may have joined it
_COULD_BE_THE_ADDRESS = 0.45  # of the likeness of what was found
_RIVALS = 4
_MOSTLY = 0.5  # share of a region found


@dataclass(frozen=True)
class _Account:
    """How much of the query a fitting letter accounts for."""

    comparison: Comparison
    found: Pixels
    familiar: float
    strange: float
    """The likeness of the likeliest address that it accounts for, and of the likeliest that it does not."""
    is_slogan: bool
    """What it has is a line or two, and the query has more that is as much like an address, perhaps joined to them."""

    @classmethod
    def of(cls, comparison: Comparison, query: Query) -> "_Account":
        found = comparison.found_cells()
        familiar, strange = comparison.address_likeness * comparison.checks[0].found ** 2, 0
        is_slogan = False
        for appraisal, share in query.shares_in(found):
            is_slogan |= share < _NEARLY_ALL and appraisal.address_likeness >= comparison.address_likeness
            if share >= _EXPLAINED:
                familiar = max(familiar, appraisal.address_likeness)
            elif share < UNEXPLAINED or comparison.partly_covered:
                strange = max(strange, appraisal.address_likeness)
        return cls(comparison, found, familiar, strange, is_slogan and not comparison.has_three_lines)

    @property
    def leaves_an_address(self) -> bool:
        return self.strange >= _COULD_BE_THE_ADDRESS * self.familiar


def proven(compared: list[Comparison], query: Query, rivals: Iterator[Comparison]) -> list[Comparison]:
    """The fitting letters that the query may show; one alone is left only if it is identified. `rivals` do not fit."""
    accounts = [_Account.of(comparison, query) for comparison in compared if comparison.fits]
    least_strange = min((account.strange for account in accounts), default=0)
    accounts = [
        account
        for account in accounts
        if account.strange < max(_OUTSHINING * account.familiar, CLEAR_ADDRESS)
        and not account.is_slogan
        and not (account.leaves_an_address and account.comparison.lost_a_likely_address)
        and not (account.leaves_an_address and account.strange > least_strange)
    ]
    if len(accounts) == 1:
        account, comparison = accounts[0], accounts[0].comparison
        weak = account.familiar < CLEAR_ADDRESS or account.leaves_an_address
        hidden = comparison.partly_covered or any(
            other.checks[0].state == "unseen" for other in compared if other.checks
        )
        doubtful = weak or hidden or query.is_common(comparison.checks[0].place)
        if doubtful and _is_only_an_envelope(account, rivals):
            return []
    return [account.comparison for account in accounts]


def _is_only_an_envelope(account: _Account, rivals: Iterator[Comparison]) -> bool:
    for rival in islice(rivals, _RIVALS):
        if any(check.found >= _MOSTLY and _contradicts(check, account.found) for check in rival.checks):
            return False  # a look-alike differs in print that this letter has
        if _shares_all(rival, account.comparison, account.found):
            return True
    return False


def _shares_all(rival: Comparison, comparison: Comparison, found: Pixels) -> bool:
    """Whether the rival has most of the print that was `found`, and differs in none of it."""
    if any(_contradicts(check, found) for check in rival.every_check()):
        return False
    telling = comparison.found_cells(addresses_only=True)
    return cv2.countNonZero(cv2.bitwise_and(telling, rival.found_cells())) >= 0.8 * cv2.countNonZero(telling)


def _contradicts(check: RegionCheck, found: Pixels) -> bool:
    if check.replaced:
        return share_within(check.place, found) > 0.5
    return any(share_within((int(x), int(y), CELL, CELL), found) for x, y in check.changes * COARSE)
