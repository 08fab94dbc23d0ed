"""Sums over the tiles of an overlay: what was found, what was lost, and how the region moved."""

from typing import NamedTuple

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.measure.growth import SURE, TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.overlay import Overlay

COARSE_MM = MM / COARSE
_FULL_MM2 = 255 * COARSE_MM**2
_BLANK = 0.35  # the query's ink in a tile, relative to the stored
_BLACK = 0.2  # of the usual ground: the belt, or what a bilevel camera makes of a dark picture
_NEIGHBOURS = np.ones((3, 3), np.uint8)


class Sums(NamedTuple):
    """As in `RegionFacts`."""

    ink: float
    sure_ink: float
    found_share: float
    lost_from_paper: float
    lost_under_ink: float
    lost_in_found_tiles: float
    out_of_view: float
    gained: float
    ground_step: float
    in_picture: float


class Motion(NamedTuple):
    """Of the tiles that were found. The point and its shift are their mean, in coarse pixels of the overlay."""

    x: float
    y: float
    shift_x: float
    shift_y: float
    similarity: float
    gain: float
    turn: float
    stretch: float


def sums(overlay: Overlay, pictures: Pixels, usual_ground: int) -> tuple[Sums, Floats, Floats]:
    """Also gives the ink that is lost of each tile that was not found, and the shift from the tile to its place.

    `pictures` marks the layer's cells.
    """
    seen, alignment, layer = overlay.seen, overlay.alignment, overlay.layer
    lost, gained = (
        cv2.subtract(one, cv2.dilate(other, _NEIGHBOURS))
        for one, other in ((overlay.own, seen), (seen, overlay.stored))
    )
    tiles = alignment.ink, alignment.similarity, alignment.shifts
    totals, lost_tiles, to_lost = _sums(lost, gained, seen, *tiles, layer.ground, layer.white, pictures, usual_ground)
    return Sums(*totals), lost_tiles, to_lost


@kernel
def _sums(
    lost: Pixels,
    gained: Pixels,
    seen: Pixels,
    ink: Floats,
    similarity: Floats,
    shifts: Floats,
    ground: Pixels,
    white: Pixels,
    pictures: Pixels,
    usual_ground: int,
) -> tuple[tuple[float, ...], Floats, Floats]:
    sure = found = from_paper = under_ink = in_found = out_of_view = all_gained = steps = in_picture = 0.0
    lost_tiles, to_lost = np.zeros_like(ink), shifts.copy()
    for row, column in np.argwhere(ink):
        own, tile_lost, tile_gained, tile_seen = ink[row, column] / _FULL_MM2, 0, 0, 0
        for y in range(row * TILE_HEIGHT, (row + 1) * TILE_HEIGHT):
            for x in range(column * TILE_WIDTH, (column + 1) * TILE_WIDTH):
                at = np.uint64(y), np.uint64(x)
                tile_lost, tile_gained, tile_seen = tile_lost + lost[at], tile_gained + gained[at], tile_seen + seen[at]
        if tile_lost and not similarity[row, column]:  # an edge may run through the tile
            for y, x in np.ndindex(TILE_HEIGHT, TILE_WIDTH):
                share = lost[row * TILE_HEIGHT + y, column * TILE_WIDTH + x] / tile_lost
                to_lost[row, column, 0] += share * (x - TILE_WIDTH / 2)
                to_lost[row, column, 1] += share * (y - TILE_HEIGHT / 2)
        x = int((column + 0.5) * TILE_WIDTH + to_lost[row, column, 0])
        y = int((row + 0.5) * TILE_HEIGHT + to_lost[row, column, 1])
        in_image = 0 <= x < white.shape[1] and 0 <= y < white.shape[0] and white[y, x] > 0
        all_gained += tile_gained / _FULL_MM2
        in_picture += own * (in_image and pictures[y // 4, x // 4] > 0)
        if similarity[row, column]:
            found, sure = found + own, sure + own * (similarity[row, column] >= SURE)
            in_found += tile_lost / _FULL_MM2
            continue
        lost_tiles[row, column] = amount = tile_lost / _FULL_MM2
        if not in_image or ground[y, x] < _BLACK * usual_ground:
            out_of_view += amount
            continue
        steps += amount * abs(np.log((ground[y, x] + 4) / (usual_ground + 4)))
        if tile_seen < _BLANK * ink[row, column]:
            from_paper += amount
        else:
            under_ink += amount
    total, ground_step = float(ink.sum()) / _FULL_MM2, steps / (from_paper + under_ink + 0.5)
    found_share, in_picture = found / (total + 1e-6), in_picture / (total + 1e-6)
    losses = from_paper, under_ink, in_found, out_of_view
    return (total, sure, found_share, *losses, all_gained, ground_step, in_picture), lost_tiles, to_lost


def motion(overlay: Overlay) -> Motion:
    alignment = overlay.alignment
    return Motion(*_motion(alignment.ink, alignment.similarity, alignment.shifts))


@kernel
def _motion(ink: Floats, similarity: Floats, shifts: Floats) -> tuple[float, ...]:
    tiles = np.argwhere(similarity)
    if not len(tiles):
        x, y = ink.shape[1] * TILE_WIDTH / 2, ink.shape[0] * TILE_HEIGHT / 2
        shift_x, shift_y, gain = shifts[0, 0].astype(np.float64)
        return x, y, shift_x, shift_y, 0.0, gain, 0.0, 0.0
    total = x = y = shift_x = shift_y = fit = gain = 0.0
    for row, column in tiles:
        own = ink[row, column]
        total, x, y = total + own, x + own * (column + 0.5) * TILE_WIDTH, y + own * (row + 0.5) * TILE_HEIGHT
        shift_x, shift_y = shift_x + own * shifts[row, column, 0], shift_y + own * shifts[row, column, 1]
        fit, gain = fit + own * similarity[row, column], gain + own * shifts[row, column, 2]
    x, y, shift_x, shift_y = x / total, y / total, shift_x / total, shift_y / total
    spread, turn, stretch = total * TILE_WIDTH**2, 0.0, 0.0  # so that a few tiles claim neither
    for row, column in tiles:
        across = ink[row, column] * ((column + 0.5) * TILE_WIDTH - x)
        spread += across * ((column + 0.5) * TILE_WIDTH - x)
        turn, stretch = turn + across * shifts[row, column, 1], stretch + across * shifts[row, column, 0]
    turn, stretch = np.degrees(abs(turn) / spread), 100 * abs(stretch) / spread
    return x, y, shift_x, shift_y, fit / total, gain / total, turn, stretch


@kernel
def on_found_tiles(places: Floats, similarity: Floats, shifts: Floats) -> Pixels:
    """Which of these places of the query lie under a tile that was found."""
    lies_there = np.zeros(len(places), np.bool_)
    for index, (x, y) in enumerate(places):
        row, column = similarity.shape[0] // 2, similarity.shape[1] // 2
        for _ in range(2):  # the outer tiles are blank, so whatever lies beyond them is not found
            across, down = (x - shifts[row, column, 0]) / TILE_WIDTH, (y - shifts[row, column, 1]) / TILE_HEIGHT
            row, column = (
                min(max(int(down), 0), similarity.shape[0] - 1),
                min(max(int(across), 0), similarity.shape[1] - 1),
            )
        lies_there[index] = similarity[row, column] > 0
    return lies_there


@kernel
def paint_found(similarity: Floats, shifts: Floats, cells: Pixels, side: float) -> None:
    """Sets the cells of the query, `side` pixels square, that lie under a tile that was found or just beside it."""
    for row, column in np.argwhere(similarity):
        x, y = (
            (column * TILE_WIDTH + shifts[row, column, 0]) / side,
            (row * TILE_HEIGHT + shifts[row, column, 1]) / side,
        )
        right, bottom = max(int(x + TILE_WIDTH / side) + 2, 0), max(int(y + TILE_HEIGHT / side) + 2, 0)
        cells[max(int(y) - 1, 0) : bottom, max(int(x) - 1, 0) : right] = 1
