"""Normalised correlation of one tile with the query at many shifts.

The template and the query's window are laid out with the same row length, so each shift is one flat dot product, which
the compiler vectorises. `_WIDTH` x `_HEIGHT` is a tile with some of its surroundings.
"""

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import inlined, kernel

_WIDTH, _HEIGHT = 32, 24
_STEPS = 3  # how far a tile may climb from where its neighbours put it
SLIDE = 36
"""9 mm: an insert that slid one way on the first pass and the other way on the second."""
_TEMPLATE, _MASK, _WINDOW = range(3)


@kernel
def workspace() -> Floats:
    return np.zeros((3, 4096), np.float32)


@inlined
def _copy(image: Pixels, left: int, top: int, width: int, height: int, step: int, out: Floats, stride: int) -> None:
    """Every `step`-th pixel of a box; what lies outside the image stays 0."""
    out[: stride * height] = 0
    first, last = max(0, (step - 1 - left) // step), min(width, (image.shape[1] - left + step - 1) // step)
    for y in range(max(0, (step - 1 - top) // step), min(height, (image.shape[0] - top + step - 1) // step)):
        line, row = image[top + y * step, left + first * step :], out[y * stride + first :]
        for x in range(last - first):
            row[np.uint64(x)] = line[np.uint64(x * step)]


@inlined
def _copy_stretched(image: Pixels, x: int, top: int, stretch: float, out: Floats, stride: int) -> None:
    """The tile around `x`, as it would be if it were `stretch` times as wide."""
    out[: stride * _HEIGHT] = 0
    for column in range(_WIDTH):
        exact = x - 0.5 + (column - _WIDTH / 2 + 0.5) / stretch
        left = int(exact)
        if 0 <= exact < image.shape[1] - 1:
            for row in range(max(0, -top), min(_HEIGHT, image.shape[0] - top)):
                near = np.float32(image[top + row, left])
                out[row * stride + column] = near + (image[top + row, left + 1] - near) * (exact - left)


@inlined
def _prepare(
    stored: Pixels,
    query: Pixels,
    x: int,
    y: int,
    shift_x: int,
    shift_y: int,
    reach: int,
    step: int,
    stretch: float,
    space: Floats,
) -> tuple[int, int, float]:
    """Loads the tile around x, y and the query within `reach` steps. Returns row length, template length and norm."""
    width, height, left, top = _WIDTH // step, _HEIGHT // step, x - _WIDTH // 2, y - _HEIGHT // 2
    stride = width + 2 * reach
    template, mask, length = space[_TEMPLATE], space[_MASK], stride * height
    if abs(stretch - 1) < 0.01:
        _copy(stored, left, top, width, height, step, template, stride)
    else:
        _copy_stretched(stored, x, top, stretch, template, stride)
    left, top = left + shift_x - reach * step, top + shift_y - reach * step
    _copy(query, left, top, stride, height + 2 * reach, step, space[_WINDOW], stride)
    if mask[-1] != stride:
        mask[:] = 0
        for row in range(height):
            mask[row * stride : row * stride + width] = 1
        mask[-1] = stride
    mean = energy = np.float32(0)
    for index in range(length):
        mean += template[index]
    mean /= np.float32(width * height)
    for index in range(length):
        template[index] = (template[index] - mean) * mask[index]
        energy += template[index] * template[index]
    return stride, length, np.sqrt(energy) + 1


@inlined
def _correlate(space: Floats, offset: int, length: int, pixels: int, norm: float) -> tuple[float, float]:
    """The correlation, and the query's ink relative to the template's."""
    product = total = squares = np.float32(0)
    for index in range(length):
        value = space[_WINDOW, np.uint64(offset + index)] * space[_MASK, index]
        product += value * space[_TEMPLATE, index]
        total += value
        squares += value * value
    spread = np.sqrt(
        np.maximum(squares - total * total / pixels, 0) + 4 * pixels
    )  # blank paper correlates with nothing
    return product / (norm * spread), float(product / (norm * norm))


@kernel
def seek(
    stored: Pixels, query: Pixels, x: int, y: int, shift_x: float, shift_y: float, slide: int, space: Floats
) -> tuple[float, float]:
    """Roughly the best shift of the tile around x, y, within `slide` of the given one, by every other pixel."""
    reach, across, down, width, height = slide // 2, round(shift_x), round(shift_y), _WIDTH // 2, _HEIGHT // 2
    stride, _, _ = _prepare(stored, query, x, y, across, down, reach, 2, 1.0, space)
    template, window, shifts = space[_TEMPLATE], space[_WINDOW], 2 * reach * (stride + 1) + 1
    products = np.zeros(shifts, np.float32)
    for row in range(height):
        for at in range(row * stride, row * stride + width, 4):  # four at a time, to save on stores
            a, b, c, d = template[at], template[at + 1], template[at + 2], template[at + 3]
            first, second, third, fourth = window[at:], window[at + 1 :], window[at + 2 :], window[at + 3 :]
            for shift in range(shifts):
                products[shift] += a * first[shift] + b * second[shift] + c * third[shift] + d * fourth[shift]
    sums, squares = _box_sums(window, stride, shifts), _box_sums(window * window, stride, shifts)
    spreads = np.maximum(squares - sums * sums / np.float32(width * height), np.float32(0))
    similarities = products / np.sqrt(spreads + np.float32(4 * width * height))
    best, best_x, best_y = np.float32(0), shift_x, shift_y
    for row, column in np.ndindex(2 * reach + 1, 2 * reach + 1):
        if similarities[row * stride + column] > best:
            best = similarities[row * stride + column]
            best_x, best_y = across + 2.0 * (column - reach), down + 2.0 * (row - reach)
    return best_x, best_y


@kernel
def _box_sums(values: Floats, stride: int, shifts: int) -> Floats:
    """Over half a tile's width and height, from each of the first `shifts` values."""
    columns, boxes = np.zeros(shifts + _WIDTH // 2, np.float32), np.zeros(shifts, np.float32)
    for row in range(_HEIGHT // 2):
        line = values[row * stride :]
        for at in range(len(columns)):
            columns[at] += line[at]
    for column in range(_WIDTH // 2):
        line = columns[column:]
        for at in range(shifts):
            boxes[at] += line[at]
    return boxes


@kernel
def climb(
    stored: Pixels, query: Pixels, x: int, y: int, shift_x: float, shift_y: float, stretch: float, space: Floats
) -> tuple[float, float, float, float]:
    """Moves the tile around x, y uphill from a shift. Returns the peak's shift, gain and correlation, or zeros."""
    reach, pixels, across, down = _STEPS + 1, _WIDTH * _HEIGHT, round(shift_x), round(shift_y)
    stride, length, norm = _prepare(stored, query, x, y, across, down, reach, 1, stretch, space)
    offset = reach * stride + reach
    for _ in range(_STEPS + 1):
        here, gain = _correlate(space, offset, length, pixels, norm)
        west = _correlate(space, offset - 1, length, pixels, norm)[0]
        east = _correlate(space, offset + 1, length, pixels, norm)[0]
        north = _correlate(space, offset - stride, length, pixels, norm)[0]
        south = _correlate(space, offset + stride, length, pixels, norm)[0]
        best = max(west, east, north, south)
        if best <= here:
            peak_x = across + offset % stride - reach + 0.5 * (east - west) / (2 * here - west - east + 1e-3)
            peak_y = down + offset // stride - reach + 0.5 * (south - north) / (2 * here - north - south + 1e-3)
            return peak_x, peak_y, gain, here
        offset += 1 if best == east else -1 if best == west else stride if best == south else -stride
    return 0.0, 0.0, 0.0, 0.0
