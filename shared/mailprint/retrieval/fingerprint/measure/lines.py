"""Finds the words by which a block of print is longer or shorter on the query, as by a flat's number.

A glyph at a time, added print is just like a note. But marks fall anywhere, and only print keeps to a block's lines.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, Pixels
from mailprint.record.ink import Sort
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.measure.align import Alignment, moved
from mailprint.retrieval.fingerprint.measure.growth import TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.overlay import COARSE_CELL
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.retrieval.fingerprint.measure.region import MeasuredRegion
from mailprint.retrieval.fingerprint.measure.tiles import COARSE_MM

_A_GLYPH, _A_WORD = 2, 10  # square millimetres of ink
_FARTHEST = 8 * COARSE_MM  # the gap to a further word or line
_STROKE, _TRACE = 70, 30  # darkness, of 255
_ASTRAY = np.ones((5, 5), np.uint8)
_LOWEST_LINE = 6  # coarse pixels
# Of a word, at least: the share of its box with ink, of its ink with the shape of print, and of all changes nearby.
_DENSE, _SHAPED, _NEARLY_ALL = 0.3, 0.4, 0.8
# In heights of a word:
_AROUND, _CLEARING = 4, 3
_A_SPACE, _A_LEADING = 1.2, 1.4
_SAME_LINE, _SAME_MARGIN = 0.15, 0.35
_LOWEST, _HIGHEST, _NARROWEST = 0.6, 1.5, 0.2

Window = tuple[slice, slice]


def changes_of_length(regions: Sequence[MeasuredRegion], query: Query) -> list[tuple[float, float]]:
    """For each region, `added_in_line` and `taken_in_line` of `PlaceFacts`."""
    # Light print may have been stored as the dark gaps between its strokes, so both sorts count.
    fine = [each for each in regions if each.region.sort is not Sort.BROAD]
    new_cells = query.print_cells.copy()
    for each in fine:
        _clear_cells(each.overlay.own, each.overlay.alignment, new_cells)
    may_differ = [each for each in fine if _is_print(each) and _has_changes(each, new_cells)]
    if not may_differ:
        return [(0, 0)] * len(regions)
    stored = np.zeros_like(query.soft(Sort.DARK))
    for each in fine:
        _paint(each.overlay.own, each.overlay.alignment, stored)
    return [_changes(each, stored, query) if each in may_differ else (0, 0) for each in regions]


def _is_print(each: MeasuredRegion) -> bool:
    facts = each.evidence.facts
    is_mostly_print = max(facts.handwriting, facts.picture) < 0.5  # large type looks somewhat like either
    return not facts.is_two_toned and is_mostly_print and facts.sure_ink > _A_WORD


def _has_changes(each: MeasuredRegion, new_cells: Pixels) -> bool:
    """A quick look, since most regions have none."""
    nearby = new_cells[_in_cells(_around(each, _FARTHEST))]
    return each.evidence.facts.lost > _A_GLYPH or int(np.count_nonzero(nearby)) > _A_GLYPH


def _changes(each: MeasuredRegion, stored: Pixels, query: Query) -> tuple[float, float]:
    def level(image: Pixels) -> Pixels:
        return cv2.transpose(image) if each.overlay.is_sideways else image

    if not len(own_words := _words(level(each.overlay.own) > _STROKE)):
        return 0, 0
    height = float(np.median(own_words[:, 3] - own_words[:, 1]))
    window = _around(each, _AROUND * height)
    if not stored[window].size:
        return 0, 0
    before = level(stored[window])
    after = level(cv2.convertScaleAbs(query.soft(each.region.sort)[window], alpha=1 / max(each.motion.gain, 0.05)))
    near_before, near_after = (cv2.dilate(image, _ASTRAY) > _TRACE for image in (before, after))
    added, taken = (after > _STROKE) & ~near_before, (before > _STROKE) & ~near_after
    all_changes = added | taken
    new_words, lost_words = (_lone_words(ink, all_changes, height) for ink in (added, taken))
    if not (new_words or lost_words):
        return 0, 0
    cells = _in_cells(window)
    uneven = level(each.overlay.layer.edges[cells] | (1 - query.cells(each.region.sort).paper[cells]))
    kept = _words((before > _STROKE) & near_after)
    # Rules and frames are never stored, so the query always has them besides.
    printed = level(query.print_cells[cells])
    new_words = [box for box in new_words if _share_on(printed, added, box) > _SHAPED]
    more, less = (sum(_area_in_line(box, kept, height, uneven) for box in boxes) for boxes in (new_words, lost_words))
    return more, less


def _around(each: MeasuredRegion, margin: float) -> Window:
    x, y, width, height = (side / COARSE for side in each.evidence.query)
    left, top = (max(int(at - margin) // COARSE_CELL * COARSE_CELL, 0) for at in (x, y))
    return slice(top, max(int(y + height + margin), 0)), slice(left, max(int(x + width + margin), 0))


def _in_cells(window: Window) -> Window:
    rows, columns = (slice(side.start // COARSE_CELL, side.stop // COARSE_CELL + 1) for side in window)
    return rows, columns


def _boxes(ink: Pixels) -> Pixels:
    """The left, top, right and bottom of each connected part."""
    boxes: Pixels = cv2.connectedComponentsWithStats(ink)[2][1:, :4]
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def _words(ink: Pixels) -> Pixels:
    boxes = _boxes(ink.view(np.uint8))
    return np.asarray(boxes[boxes[:, 3] - boxes[:, 1] >= _LOWEST_LINE])


def _lone_words(ink: Pixels, all_changes: Pixels, height: float) -> list[Pixels]:
    """The boxes of ink that is a line high, and all that changed nearby. A note or a postmark changes much more."""
    if np.count_nonzero(ink) < height:
        return []
    across, down, clearing = round(_A_SPACE * height / 2), round(_A_LEADING * height / 4), round(_CLEARING * height)
    boxes = _boxes(cv2.dilate(ink.view(np.uint8), np.ones((2 * down + 1, 2 * across + 1), np.uint8)))
    boxes += (across, down, -across, -down)
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T / height
    words = []
    for box in boxes[(heights > _LOWEST) & (heights < _HIGHEST) & (widths > _NARROWEST)]:
        left, top, right, bottom = box.tolist()
        own = ink[top:bottom, left:right]
        nearby = all_changes[max(top - clearing, 0) : bottom + clearing, max(left - clearing, 0) : right + clearing]
        if np.count_nonzero(own) > max(_DENSE * own.size, _NEARLY_ALL * np.count_nonzero(nearby)):
            words.append(box)
    return words


def _share_on(cells: Pixels, ink: Pixels, box: Pixels) -> float:
    rows, columns = np.nonzero(ink[box[1] : box[3], box[0] : box[2]])
    return float(cells[(rows + box[1]) // COARSE_CELL, (columns + box[0]) // COARSE_CELL].mean())


@kernel
def _area_in_line(box: Pixels, words: Pixels, height: float, uneven: Pixels) -> float:
    """Of a box that goes on with a line of the words, or begins another at their margin; else 0."""
    left, top, right, bottom = box
    rows = slice(max(top // COARSE_CELL - 1, 0), bottom // COARSE_CELL + 2)
    if uneven[rows, max(left // COARSE_CELL - 2, 0) : right // COARSE_CELL + 3].any():
        return 0  # a label or a window may have slid over it
    for word in words:
        beside, below = max(left - word[2], word[0] - right), max(top - word[3], word[1] - bottom)
        on_its_line = min(abs(top - word[1]), abs(bottom - word[3])) <= _SAME_LINE * height
        # The face may be upside down, with its margin on the right.
        at_the_left = max(abs(left - word[0]), word[0] - words[:, 0].min()) <= _SAME_MARGIN * height
        at_the_right = max(abs(right - word[2]), words[:, 2].max() - word[2]) <= _SAME_MARGIN * height
        is_next_line = (at_the_left or at_the_right) and 0 <= below < _A_LEADING * height
        if is_next_line or (on_its_line and beside < _A_SPACE * height):
            return float((right - left) * (bottom - top) / COARSE_MM**2)
    return 0


@kernel
def _paint(ink: Pixels, alignment: Alignment, face: Pixels) -> None:
    """Puts a region's ink where the query shows it."""
    for y in range(len(ink)):
        for x in range(ink.shape[1]):
            if ink[y, x] > _TRACE:
                across, down, _ = moved(alignment, y // TILE_HEIGHT, x // TILE_WIDTH, x, y)
                column, row = round(across), round(down)
                if 0 <= column < face.shape[1] and 0 <= row < len(face):
                    face[row, column] = max(face[row, column], ink[y, x])


@kernel
def _clear_cells(ink: Pixels, alignment: Alignment, cells: Pixels) -> None:
    """Those where the query shows a region's ink."""
    for top in range(0, len(ink), COARSE_CELL):
        for left in range(0, ink.shape[1], COARSE_CELL):
            x, y = left + COARSE_CELL // 2, top + COARSE_CELL // 2
            if max(ink[y - 1, x - 1], ink[y - 1, x + 1], ink[y + 1, x - 1], ink[y + 1, x + 1]) > _TRACE:
                across, down, _ = moved(alignment, y // TILE_HEIGHT, x // TILE_WIDTH, x, y)
                column, row = round(across / COARSE_CELL), round(down / COARSE_CELL)
                cells[max(row - 1, 0) : max(row + 1, 0), max(column - 1, 0) : max(column + 1, 0)] = 0
