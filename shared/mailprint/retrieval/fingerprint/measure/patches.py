"""The pictures that the spot network is shown."""

import numpy as np

from mailprint.record.arrays import COARSE, Floats, Pixels
from mailprint.record.ink import Sort
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.measure.align import Alignment, moved
from mailprint.retrieval.fingerprint.measure.growth import TILE_HEIGHT, TILE_WIDTH
from mailprint.retrieval.fingerprint.measure.overlay import Overlay, pixel, sample

SIDE = 24
"""3 mm of ink, or 6 mm of coarse surroundings."""
_STORED, _SHOWN, _STORED_AROUND, _SHOWN_AROUND, _GROUND = range(CHANNELS := 5)
_EDGE = 4  # the query's ink is sampled this much wider, so that it can be moved
_WIDER = SIDE + 2 * _EDGE


def patches(overlay: Overlay, spots: Pixels) -> Floats:
    """Shape (n, SIDE, SIDE, CHANNELS), with the print level.

    The stored ink and the query's around each spot; their coarse surroundings; and the query's ground there.
    """
    layer, sign = overlay.layer, -1 if overlay.layer.sort is Sort.LIGHT else 1
    region = overlay.fine, overlay.stored, overlay.seen, overlay.alignment
    pictures = _patches(spots, *region, layer.source, layer.to_source, layer.ground, layer.white, sign)
    return np.rot90(pictures, axes=(1, 2)).copy() if overlay.is_sideways else pictures


@kernel
def _patches(
    spots: Pixels,
    fine: Pixels,
    stored: Pixels,
    seen: Pixels,
    alignment: Alignment,
    source: Pixels,
    to_source: Pixels,
    ground: Pixels,
    white: Pixels,
    sign: int,
) -> Floats:
    pictures = np.zeros((len(spots), SIDE, SIDE, CHANNELS), np.float32)
    shown = np.empty(_WIDER * _WIDER, np.float32)
    for picture, (x, y) in zip(pictures, spots):  # noqa: B905
        _cut(fine, COARSE * x, COARSE * y, picture, _STORED)
        _cut(stored, x, y, picture, _STORED_AROUND)
        _cut(seen, x, y, picture, _SHOWN_AROUND)
        across, down, _ = moved(alignment, y // TILE_HEIGHT, x // TILE_WIDTH, x, y)
        here = pixel(ground, across, down)
        per_tone = np.float32(2) / max(here, pixel(white, across, down), np.float32(30))
        for row, column in np.ndindex(SIDE, SIDE):
            tone = pixel(ground, across + np.float32(column - SIDE // 2), down + np.float32(row - SIDE // 2))
            picture[row, column, _GROUND] = min(abs(tone - here) * per_tone, np.float32(2))
        _sample_ink(alignment, x, y, source, to_source, ground, white, sign, shown)
        _register(shown, picture)
    return pictures


@kernel
def _cut(ink: Pixels, x: int, y: int, picture: Floats, channel: int) -> None:
    left, top = x - SIDE // 2, y - SIDE // 2
    for row in range(max(0, -top), min(SIDE, len(ink) - top)):
        for column in range(max(0, -left), min(SIDE, ink.shape[1] - left)):
            value = ink[np.uint32(top + row), np.uint32(left + column)] * np.float32(1 / 255)
            picture[np.uint32(row), np.uint32(column), np.uint32(channel)] = value


@kernel
def _sample_ink(
    alignment: Alignment,
    spot_x: int,
    spot_y: int,
    source: Pixels,
    to_source: Pixels,
    ground: Pixels,
    white: Pixels,
    sign: int,
    shown: Floats,
) -> None:
    """The query's ink at full resolution, straight from the scan."""
    xx, xy, x0, yx, yy, y0 = to_source.ravel().astype(np.float32)
    tile_row, tile_column, half = spot_y // TILE_HEIGHT, spot_x // TILE_WIDTH, _WIDER // (2 * COARSE)
    for row, column in np.ndindex(2 * half, 2 * half):
        across, down, gain = moved(alignment, tile_row, tile_column, spot_x + column - half, spot_y + row - half)
        tone, full = pixel(ground, across, down), pixel(white, across, down)
        scale = np.float32(sign) * np.float32(full > 0) / (max(full, np.float32(1)) * gain)
        x = np.float32(COARSE) * (xx * across + xy * down) + x0
        y = np.float32(COARSE) * (yx * across + yy * down) + y0
        for j in range(COARSE):
            for i in range(COARSE):
                right, low = np.float32(i), np.float32(j)
                grey = sample(source, x + xx * right + xy * low, y + yx * right + yy * low, tone)
                at = np.uint32((COARSE * row + j) * _WIDER + COARSE * column + i)
                shown[at] = min(max((tone - grey) * scale, np.float32(0)), np.float32(2))


@kernel
def _register(shown: Floats, picture: Floats) -> None:
    """Puts the query's ink in the picture, moved by up to 0.4 mm to where it best covers the stored ink."""
    reach, length = _EDGE - 1, (SIDE - 1) * _WIDER + SIDE
    stored, mask = np.zeros((2, _WIDER * _WIDER), np.float32)
    for y, x in np.ndindex(SIDE, SIDE):
        stored[y * _WIDER + x], mask[y * _WIDER + x] = picture[y, x, _STORED], 1
    errors = np.empty((2 * reach + 1, 2 * reach + 1), np.float32)
    for row, column in np.ndindex(errors.shape):
        error, offset = np.float32(0), (row + 1) * _WIDER + column + 1
        for at in range(length):
            difference = shown[np.uint64(offset + at)] - stored[at]
            error += mask[at] * difference * difference
        errors[row, column] = error + 0.1 * ((row - reach) ** 2 + (column - reach) ** 2)  # in doubt, stay put
    row, column = divmod(errors.argmin(), errors.shape[1])
    down, across = 1 + _vertex(errors[:, column], row), 1 + _vertex(errors[row, :], column)
    top, left = int(down), int(across)
    low, right = np.float32(down - top), np.float32(across - left)
    for y in range(SIDE):
        upper, lower = shown[(y + top) * _WIDER + left :], shown[(y + top + 1) * _WIDER + left :]
        for x in range(SIDE):
            above, below = upper[x] + (upper[x + 1] - upper[x]) * right, lower[x] + (lower[x + 1] - lower[x]) * right
            picture[y, x, _SHOWN] = above + (below - above) * low


@kernel
def _vertex(errors: Floats, least: int | np.intp) -> float:
    """The position of a minimum to a fraction, by a parabola."""
    if least in (0, len(errors) - 1):
        return float(least)
    before, after = errors[least - 1] - errors[least], errors[least + 1] - errors[least]
    return float(least + 0.5 * (before - after) / (before + after + 1e-6))
