"""Finds the glyph-sized spots of an overlay where the two inks disagree most, and describes those that are judged."""

import cv2
import numpy as np

from mailprint.record.arrays import INKED, Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.evidence import SpotFact
from mailprint.retrieval.fingerprint.measure import judge
from mailprint.retrieval.fingerprint.measure.align import Alignment, moved
from mailprint.retrieval.fingerprint.measure.growth import SURE, TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.overlay import COARSE_CELL, Overlay, pixel
from mailprint.retrieval.fingerprint.measure.patches import patches

COLUMNS = len(SpotFact)
_FAINTEST = 9  # disagreement, out of 255
_A_GLYPH = 40  # the mean darkness around one
_MOST_ASTRAY = 5  # where nothing was found every glyph is a spot, and a few tell what happened there
_APART, _LABEL_REACH, _A_SLIDE = 5, 24, 4  # coarse pixels
_EDGE_REACH = 10  # cells
_SLIDE_REACH = 2  # tiles


def disagreement_of(overlay: Overlay) -> Pixels:
    """From 0 to 255 for each pixel, leaving out what focus and the weight of the strokes explain."""
    wider = cv2.GaussianBlur(overlay.stored, (5, 5), 0)
    difference = _unexplained(overlay.stored, wider, overlay.seen, overlay.alignment.similarity)
    return cv2.GaussianBlur(cv2.convertScaleAbs(cv2.GaussianBlur(difference, (3, 3), 0)), (3, 3), 0)


def find_spots(overlay: Overlay, disagreement: Pixels) -> Pixels:
    """The x and y of each peak of disagreement, worst first."""
    return _peaks(disagreement, overlay.near_ink, overlay.stored, overlay.alignment, overlay.inked)


def describe_spots(overlay: Overlay, disagreement: Pixels, points: Pixels, commonness: Floats) -> Floats:
    """A row of `SpotFact` for each point. The three `note_` functions complete them."""
    verdicts = judge.judge(patches(overlay, points))
    spots = _facts(points, verdicts, disagreement, overlay.alignment, overlay.is_sideways)
    spots[:, SpotFact.COMMONNESS], spots[:, SpotFact.INK] = commonness, ink_at(overlay.own, points)
    return spots


@kernel
def _unexplained(stored: Pixels, wider: Pixels, seen: Pixels, similarity: Floats) -> Pixels:
    """`seen` less the mix of `stored` and its blurred form `wider` that fits the found tiles best."""
    aa = ab = bb = a_rest = b_rest = np.float32(0)
    is_found = np.empty(stored.shape[1], np.float32)
    for row in range(1, len(similarity) - 1):
        for x in range(len(is_found)):
            is_found[x] = similarity[row, x // TILE_WIDTH] > 0
        for y in range(row * TILE_HEIGHT, (row + 1) * TILE_HEIGHT):
            sharp, soft, shown = stored[y], wider[y], seen[y]
            for x in range(len(is_found)):
                own, blurred = np.float32(sharp[x]) * is_found[x], np.float32(soft[x]) * is_found[x]
                edge, rest = blurred - own, np.float32(shown[x]) - own
                aa, ab, bb = aa + blurred * blurred, ab + blurred * edge, bb + edge * edge
                a_rest, b_rest = a_rest + blurred * rest, b_rest + edge * rest
    determinant = aa * bb - ab * ab + 1e6
    weight = np.float32(min(max(float((a_rest * bb - b_rest * ab) / determinant), -0.3), 0.5))
    blur = np.float32(min(max(float((b_rest * aa - a_rest * ab) / determinant), -1.0), 1.0))
    difference = np.empty(stored.shape, np.int16)
    for y in range(stored.shape[0]):
        for x in range(stored.shape[1]):
            own, blurred = np.float32(stored[y, x]), np.float32(wider[y, x])
            difference[y, x] = np.float32(seen[y, x]) - own - weight * blurred - blur * (blurred - own)
    return difference


@kernel
def _peaks(disagreement: Pixels, near_ink: Pixels, stored: Pixels, alignment: Alignment, inked: Pixels) -> Pixels:
    peaks, is_peak = [], np.zeros(disagreement.shape[1], np.bool_)
    for y in range(1, len(disagreement) - 1):
        row, above, below = disagreement[y], disagreement[y - 1, 1:], disagreement[y + 1, 1:]
        middle, right, near = row[1:], row[2:], near_ink[y // COARSE_CELL]
        for x in range(len(right)):  # no branch, so it is vectorised
            is_peak[x] = middle[x] >= max(row[x], right[x], above[x], below[x], np.uint8(_FAINTEST))
        for x in range(len(right)):
            if is_peak[x] and near[(x + 1) // COARSE_CELL]:
                peaks.append((255 - np.int64(middle[x])) << 32 | y << 16 | x + 1)
    spots, count, astray = np.empty((len(peaks), 2), np.int64), 0, 0
    taken = np.zeros(disagreement.shape, np.bool_)
    for peak in np.sort(np.array(peaks, np.int64)):
        x, y = peak & 0xFFFF, peak >> 16 & 0xFFFF
        if not taken[y, x]:
            taken[max(y - _APART, 0) : y + _APART + 1, max(x - _APART, 0) : x + _APART + 1] = True
            tile_row, column = y // TILE_HEIGHT, x // TILE_WIDTH
            across, down, _ = moved(alignment, tile_row, column, x, y)
            if stored[y, x] < INKED and not pixel(inked, across / COARSE_CELL, down / COARSE_CELL):
                continue  # a window's frame, a rule or a shadow
            around = alignment.similarity[max(tile_row - 1, 0) : tile_row + 2, max(column - 1, 0) : column + 2]
            is_astray = around.max() == 0
            astray += is_astray
            if not is_astray or astray <= _MOST_ASTRAY:
                spots[count, 0], spots[count, 1] = x, y
                count += 1
    return spots[:count].copy()


@kernel
def ink_at(ink: Pixels, points: Pixels) -> Floats:
    """As `SpotFact.INK`."""
    amounts = np.empty(len(points), np.float32)
    for index, (x, y) in enumerate(points):
        around = ink[max(y - _APART, 0) : y + _APART + 1, max(x - _APART, 0) : x + _APART + 1]
        amounts[index] = min((around.mean() + 1) / _A_GLYPH, 1)
    return amounts


@kernel
def _facts(points: Pixels, verdicts: Floats, disagreement: Pixels, alignment: Alignment, is_sideways: bool) -> Floats:
    spots = np.zeros((len(points), COLUMNS), np.float32)
    for index, (x, y) in enumerate(points):
        spot, row, column = spots[index], y // TILE_HEIGHT, x // TILE_WIDTH
        spot[: verdicts.shape[1]] = verdicts[index]
        spot[SpotFact.DISAGREEMENT.value] = disagreement[y, x] / 255
        spot[SpotFact.SIMILARITY.value] = alignment.similarity[row, column]
        off_the_line, any_way = _slides_nearby(alignment, row, column, is_sideways)
        spot[SpotFact.SLID_NEARBY.value], spot[SpotFact.MOVED_NEARBY.value] = off_the_line, any_way
    return spots


@kernel
def _slides_nearby(alignment: Alignment, row: int, column: int, is_sideways: bool) -> tuple[float, float]:
    """A move along the line says less, since the rest of a line makes one after a wider glyph."""
    motions, shifts, off_the_line, any_way = alignment.motions, alignment.shifts, 0.0, 0.0
    for near_row in range(max(row - _SLIDE_REACH, 0), min(row + _SLIDE_REACH + 1, len(motions))):
        for near_column in range(max(column - _SLIDE_REACH, 0), min(column + _SLIDE_REACH + 1, motions.shape[1])):
            near = near_row, near_column
            if motions[near] != motions[row, column] and alignment.similarity[near] >= SURE:
                across, down = shifts[near][0] - shifts[row, column, 0], shifts[near][1] - shifts[row, column, 1]
                off_the_line = max(off_the_line, abs(across if is_sideways else down) / _A_SLIDE)
                any_way = max(any_way, _as_a_move(across, down))
    return min(off_the_line, 1), any_way


@kernel
def _as_a_move(across: float, down: float) -> float:
    """From 0 for what a camera does by itself, up to 1."""
    return min(max(max(abs(across), abs(down)) - _A_SLIDE, 0) / (2 * _A_SLIDE), 1.0)


@kernel
def note_moves(places: Floats, shifts: Floats, spots: Floats, guides: Floats) -> None:
    """`guides` are the regions that surely fit, as in `Placement.guides`."""
    for index, (x, y) in enumerate(places):
        for stored_x, stored_y, query_x, query_y, width, height in guides:
            if max(abs(x - query_x) - width / 2, abs(y - query_y) - height / 2) < 2 * _LABEL_REACH:
                move = _as_a_move(query_x - stored_x - shifts[index, 0], query_y - stored_y - shifts[index, 1])
                spots[index, SpotFact.MOVED_NEARBY.value] = max(spots[index, SpotFact.MOVED_NEARBY.value], move)


@kernel
def note_edges(places: Floats, spots: Floats, edges: Pixels, inked: Pixels) -> None:
    """Walks from each place of the query to the first edge in each direction. A label's own print has a margin."""
    for index, spot in enumerate(spots):
        x, y = int(places[index, 0]) // COARSE_CELL, int(places[index, 1]) // COARSE_CELL
        for across, down in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            for steps in range(_EDGE_REACH):
                at_x, at_y, nearness = x + steps * across, y + steps * down, 1 - steps / _EDGE_REACH
                if pixel(edges, at_x, at_y):
                    spot[SpotFact.EDGE_NEARBY.value] = max(spot[SpotFact.EDGE_NEARBY.value], nearness)
                    for aside in range(-2, 3):  # the walk may end between two lines, or two words
                        there_x, there_y = at_x + aside * down, at_y + aside * across
                        if pixel(inked, there_x, there_y) and pixel(inked, there_x - across, there_y - down):
                            spot[SpotFact.CUT_NEARBY.value] = max(spot[SpotFact.CUT_NEARBY.value], nearness)
                    break


@kernel
def note_covers(points: Pixels, spots: Floats) -> None:
    for index, (x, y) in enumerate(points):
        covered = spots[index, SpotFact.COVERED.value]
        for other in range(len(points)):
            if max(abs(points[other, 0] - x), abs(points[other, 1] - y)) <= _LABEL_REACH:
                covered = max(covered, spots[other, SpotFact.COVERED.value])
        spots[index, SpotFact.COVERED_NEARBY.value] = covered
