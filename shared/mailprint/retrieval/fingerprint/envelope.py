"""Tells the same address on another envelope from an envelope that was marked or torn."""

from collections.abc import Callable

import numpy as np

from mailprint.record.arrays import COARSE, Pixels
from mailprint.retrieval.fingerprint.judge import CHANGED
from mailprint.retrieval.fingerprint.query import UNEXPLAINED, Query, share_within
from mailprint.retrieval.fingerprint.region_check import RegionCheck

_LEGIBLE_TILES = 8
_LEGIBLE_CELLS = 60
_IN_VIEW = 0.8  # share of a region's place
_MOSTLY = 0.5
_FOREIGN_INK = 0.25  # of the region's own


def is_another_envelope(checks: list[RegionCheck], query: Query, found: Callable[[], Pixels], whole: bool) -> bool:
    """`found` gives the query's cells that the letter accounts for; `whole` says that all of its address was found.

    It takes two lost regions and two signs of other print, since one label or one tear explains less. Beside the whole
    address, any one region clears the letter. Beside a part it does not, since a sender may write to a person twice.
    """
    legible = [check for check in checks if not check.is_address and check.overlay.alignment.tiles >= _LEGIBLE_TILES]
    missing = [check for check in legible if not _is_there(check)]
    if len(missing) < 2 or (whole and len(missing) < len(legible)):
        return False
    lost = [check for check in missing if _is_in_view(check, query)]
    new_blocks = sum(
        share < UNEXPLAINED and appraisal.cells >= _LEGIBLE_CELLS and appraisal.print_share >= 100 * _MOSTLY
        for appraisal, share in query.shares_in(found())
    )
    if len(lost) < 2 or new_blocks + sum(_has_other_print(check, query) for check in lost) < 2:
        return False
    overprinted = sum(check.overprinted for check in lost)
    return not overprinted if whole else len(lost) - overprinted >= 2


def _is_there(check: RegionCheck) -> bool:
    """Half of any small print aligns with any other, but then its spots look changed."""
    alignment = check.overlay.alignment
    partly = alignment.sure_share >= _MOSTLY and alignment.sure_tiles >= _LEGIBLE_TILES
    return check.vouches or (partly and int((check.odds[:, CHANGED] > 0).sum()) < 2)


def _is_in_view(check: RegionCheck, query: Query) -> bool:
    x, y, width, height = (side // COARSE for side in check.place)
    paper = query.face.paper[max(y, 0) : max(y + height, 0), max(x, 0) : max(x + width, 0)]
    return bool(np.count_nonzero(paper) > _IN_VIEW * width * height)


def _has_other_print(check: RegionCheck, query: Query) -> bool:
    alignment = check.overlay.alignment
    foreign = alignment.other_ink * (1 - alignment.found_share)
    return foreign > _FOREIGN_INK and share_within(check.place, query.face.pictures) < _MOSTLY
