"""What the regions of a letter show together: how they moved, what a tear explains, and what the query has besides."""

from collections.abc import Sequence
from itertools import chain, compress

import cv2
import numpy as np

from mailprint.record.arrays import CELL, COARSE, Floats, Pixels
from mailprint.record.ink import Sort
from mailprint.record.jit import inlined, kernel
from mailprint.retrieval.fingerprint.evidence import FaceFacts, PlaceFacts
from mailprint.retrieval.fingerprint.index.votes import Rarity
from mailprint.retrieval.fingerprint.measure.grounds import Grounds
from mailprint.retrieval.fingerprint.measure.growth import SURE, TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.lines import changes_of_length
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.measure.region import MeasuredRegion
from mailprint.retrieval.fingerprint.measure.tiles import COARSE_MM, paint_found

_A_SPECK, _SURELY_FOUND = 1, 3  # square millimetres of ink
_UNDER_PRINT = 0.1  # the share of the found ink
_SLIPPING = 0.3  # how far a slip moves print from its place, as a share of the change in the letter's length
_MANY = 12  # letters
_RAGGED = 5 * COARSE_MM  # the edge of a tear
_A_BLOCK = 150  # cells
_NO_NEW_PRINT = 0, 0, 0, 0.5, 0.5
_GAP = np.ones((5, 7), np.uint8)  # in cells: lines and words this close are one block


def place_facts(regions: Sequence[MeasuredRegion], placement: Placement, is_complete: bool) -> tuple[PlaceFacts, ...]:
    size = np.array(placement.ink.size, np.float32) / COARSE
    middles, shifts = np.array([each.on_face for each in regions]).transpose(1, 0, 2)
    drifts = (shifts - placement.is_whole * middles * np.array(placement.growth, np.float32)) / np.float32(COARSE_MM)
    sure = np.array([each.sums.sure_ink * (each.region.sort is not Sort.BROAD) for each in regions])
    found = np.array([each.sums.found_share for each in regions])
    slip = _SLIPPING * abs(placement.growth[0]) * float(size[0]) / COARSE_MM
    moves = _moves(drifts, np.where(sure >= _SURELY_FOUND, sure, 0), found, placement.is_whole, slip)
    extent = np.array([*size, 0, 0], np.float32)
    for each in compress(regions, sure >= _SURELY_FOUND):
        _extend(extent, each.overlay.alignment.similarity, each.origin)
    shown = _shown_instead(regions, placement.query)
    losses = [_losses(each.lost, each.origin, each.region.sort.step, extent, size) for each in regions]
    lengths = changes_of_length(regions, placement.query) if is_complete else [(0, 0)] * len(regions)
    return tuple(PlaceFacts._make(chain(*parts)) for parts in zip(moves.tolist(), shown, losses, lengths, strict=True))


def _shown_instead(regions: Sequence[MeasuredRegion], query: Query) -> list[list[float]]:
    """For each region, the fourth to eighth of `PlaceFacts`: what the query shows where its ink is lost."""
    if sum(each.sums.lost_from_paper + each.sums.lost_under_ink for each in regions) < _A_SPECK:
        return [[0.0] * 5] * len(regions)
    return [
        [*by_ground, *_ink_beyond(each.lost, each.to_lost, CELL / COARSE / each.region.sort.step, *query.ink_up_to)]
        for each, by_ground in zip(regions, _losses_by_ground(regions, query.grounds), strict=True)
    ]


@inlined
def _cell_of(row: int, column: int, shifts: Floats, cell: float) -> tuple[float, float]:
    """Where the query shows the middle of a tile, in cells of this size."""
    x, y = (column + 0.5) * TILE_WIDTH + shifts[row, column, 0], (row + 0.5) * TILE_HEIGHT + shifts[row, column, 1]
    return x / cell, y / cell


@kernel
def _ink_beyond(lost: Floats, shifts: Floats, cell: float, across: Pixels, down: Pixels) -> tuple[float, float]:
    """`across` and `down` are from `Query.ink_up_to`."""
    total = not_bare = logarithms = 0.0
    for row, column in np.argwhere(lost):
        least, (x, y) = across[-1], _cell_of(row, column, shifts, cell)
        for sums, at in ((across, x), (down, y)):
            before = min(max(int(at - _RAGGED / COARSE_MM), 0), len(sums) - 1)
            after = min(max(int(at + _RAGGED / COARSE_MM), 0), len(sums) - 1)
            least = min(least, sums[before], sums[-1] - sums[after])
        amount = lost[row, column]
        total, logarithms = total + amount, logarithms + amount * np.log1p(least)
        not_bare += amount * min(least / _A_BLOCK, 1)
    return not_bare, logarithms / (total + 0.5)


def _losses_by_ground(regions: Sequence[MeasuredRegion], grounds: Grounds) -> list[list[float]]:
    found, lost = np.zeros(len(grounds.areas)), np.zeros((len(regions), len(grounds.areas)))
    for each, own in zip(regions, lost, strict=True):
        alignment, cell = each.overlay.alignment, CELL / COARSE / each.region.sort.step
        _share_out(each.lost, each.to_lost, cell, grounds.numbers, own)
        if each.region.sort is not Sort.BROAD:
            _share_out(alignment.ink * (alignment.similarity >= SURE), alignment.shifts, cell, grounds.numbers, found)
    is_own = found > _UNDER_PRINT * found.sum()
    is_own[grounds.areas.argmax()], is_own[0] = True, False
    is_other = ~is_own & (grounds.areas > 0)
    return list((lost @ np.stack([is_own, is_other & grounds.is_wide, is_other > grounds.is_wide], axis=1)).tolist())


@kernel
def _share_out(amounts: Floats, shifts: Floats, cell: float, numbers: Pixels, totals: Floats) -> None:
    """Adds each tile's amount to the total of the ground that it lies on."""
    for row, column in np.argwhere(amounts):
        x, y = _cell_of(row, column, shifts, cell)
        if 0 <= x < numbers.shape[1] and 0 <= y < len(numbers):
            totals[numbers[int(y), int(x)]] += amounts[row, column]


@kernel
def _moves(drifts: Floats, sure: Floats, found: Floats, is_whole: bool, slip: float) -> Floats:
    """The first three of `PlaceFacts`. `drifts` says how far each region is from where the outlines put it."""
    guides, usual, least = np.flatnonzero(sure), np.zeros(2, np.float32), 0.0
    for one in guides[: 0 if is_whole else len(guides)]:
        apart = 0.0
        for other in guides:  # the root keeps one large region from outvoting the rest
            apart += np.sqrt(sure[other]) * (
                abs(drifts[one, 0] - drifts[other, 0]) + abs(drifts[one, 1] - drifts[other, 1])
            )
        if one == guides[0] or apart < least:
            least, usual[:] = apart, drifts[one]
    moves = np.zeros((len(drifts), 3), np.float32)
    for one in np.flatnonzero(found):
        moves[one, 0] = np.abs(drifts[one] - usual).max()
        moves[one, 1] = is_whole * max(abs(drifts[one, 0]) - slip, abs(drifts[one, 1]))
        others = guides[guides != one]
        if len(others):
            moves[one, 2] = np.maximum(
                np.abs(drifts[others, 0] - drifts[one, 0]), np.abs(drifts[others, 1] - drifts[one, 1])
            ).min()
    return moves


@kernel
def _extend(extent: Floats, similarity: Floats, origin: Floats) -> None:
    """Grows the left, top, right and bottom of the found ink by these tiles."""
    for row, column in np.argwhere(similarity >= SURE):
        x, y = (column + 0.5) * TILE_WIDTH + origin[0], (row + 0.5) * TILE_HEIGHT + origin[1]
        extent[0], extent[1], extent[2], extent[3] = (
            min(extent[0], x),
            min(extent[1], y),
            max(extent[2], x),
            max(extent[3], y),
        )


@kernel
def _losses(
    lost: Floats, origin: Floats, step: int, extent: Floats, size: Floats
) -> tuple[float, float, float, float, float]:
    """The ninth to thirteenth of `PlaceFacts`."""
    total = amid = cut = depths = mean_x = mean_y = square_y = 0.0
    for row, column in np.argwhere(lost):
        amount = lost[row, column]
        x, y = ((column + 0.5) * TILE_WIDTH + origin[0]) * step, ((row + 0.5) * TILE_HEIGHT + origin[1]) * step
        total, mean_x, mean_y = total + amount, mean_x + amount * x, mean_y + amount * y
        square_y += amount * y * y
        depth = min(
            x / size[0] if x < extent[0] + _RAGGED else 2.0,
            y / size[1] if y < extent[1] + _RAGGED else 2.0,
            1 - x / size[0] if x > extent[2] - _RAGGED else 2.0,
            1 - y / size[1] if y > extent[3] - _RAGGED else 2.0,
        )
        if depth > 1:
            amid += amount
        else:
            cut, depths = cut + amount, depths + amount * max(depth, 0)
    if total < 0.5:
        return amid, 0.0, 0.0, 0.5, 0.5
    mean_x, mean_y = mean_x / total, mean_y / total
    height = np.sqrt(12 * max(square_y / total - mean_y**2, 0)) / COARSE_MM  # of an even spread with this variance
    return amid, depths / (cut + 0.5), height, abs(mean_x / size[0] - 0.5), abs(mean_y / size[1] - 0.5)


def face_facts(regions: Sequence[MeasuredRegion], placement: Placement, rarity: Rarity, is_complete: bool) -> FaceFacts:
    facts = [each.evidence.facts for each in regions]
    longer, taller = (100 * share for share in placement.growth)
    common, rare = sum(each.common_codes for each in facts), sum(each.rare_codes for each in facts)
    return FaceFacts(
        *(max(longer, 0), max(-longer, 0), max(taller, 0), max(-taller, 0)),
        sum(each.ink * each.found_share for each in facts) / (sum(each.ink for each in facts) + 1e-6),
        sum(each.sure_ink for each in facts),
        common / (common + rare + 1),
        min(rarity.crowd, _MANY),
        min(rarity.rivals, _MANY),
        rarity.lead,
        *(_new_print(regions, placement) if is_complete else _NO_NEW_PRINT),
    )


def _new_print(regions: Sequence[MeasuredRegion], placement: Placement) -> tuple[float, float, float, float, float]:
    printed = placement.query.print_cells
    explained = np.zeros_like(printed)
    for each in regions:
        if each.region.sort is not Sort.BROAD:
            paint_found(each.overlay.alignment.similarity, each.overlay.alignment.shifts, explained, CELL / COARSE)
    new = cv2.subtract(printed, explained)
    if not (area := cv2.countNonZero(new)):
        return _NO_NEW_PRINT
    _, _, boxes, middles = cv2.connectedComponentsWithStats(cv2.morphologyEx(new, cv2.MORPH_CLOSE, _GAP))
    off_centre = np.abs(middles[1:] / new.shape[::-1] - 0.5)
    # A postmark is large too, but lies at an edge.
    block = int((boxes[1:, cv2.CC_STAT_AREA] * (0.5 - off_centre).prod(axis=1)).argmax())
    size, height = boxes[1 + block, [cv2.CC_STAT_AREA, cv2.CC_STAT_HEIGHT]].tolist()
    return area, size, height, off_centre[block, 0], off_centre[block, 1]
