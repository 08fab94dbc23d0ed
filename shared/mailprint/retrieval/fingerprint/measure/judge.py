"""A small convolutional network that says what a difference between two inks is.

Blur, thresholds, notes and cancellations make larger differences than a 3 that became an 8, so size alone cannot
decide. `training/` makes the weights from simulated letters.
"""

from functools import cache
from importlib.resources import files

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.measure.overlay import CHANNELS, PATCH

SAME, CHANGED, COVERED = range(3)
"""The same print, perhaps with marks on it; other print in its place; print that is gone or lies under something."""
PRINT, HANDWRITING, PICTURE = range(3)
"""What the stored ink is."""
SIDE = 24
"""The network sees the middle of each patch: 3 mm of ink and 6 mm of surroundings."""
CONVOLUTIONS = ((4, 2, 32), (3, 1, 32), (3, 2, 64))
"""Kernel side, stride and channels of each layer. Two dense layers follow."""
HIDDEN = 96


@cache
def _layers() -> list[tuple[Floats, Floats]]:
    with files(__package__).joinpath("judge.npz").open("rb") as file, np.load(file) as saved:
        return [
            (saved[f"weight{layer}"].astype(np.float32), saved[f"bias{layer}"].astype(np.float32))
            for layer in range(len(CONVOLUTIONS) + 2)
        ]


def judge(patches: Floats) -> tuple[Floats, Floats]:
    """For each of `Overlay.patches`: the log-odds of `SAME`, `CHANGED` and `COVERED`, each against the other two; and
    the probabilities of `PRINT`, `HANDWRITING` and `PICTURE`."""
    logits = network(registered(patches))
    odds = logits - np.logaddexp(logits[:, [1, 2, 0, 4, 5, 3]], logits[:, [2, 0, 1, 5, 3, 4]])
    return odds[:, :3], 0.5 + 0.5 * np.tanh(odds[:, 3:] / 2)


def network(values: Floats) -> Floats:
    *convolutions, hidden, last = _layers()
    for (side, stride, _), (weight, bias) in zip(CONVOLUTIONS, convolutions, strict=True):
        windows = _windows(values, side, stride)
        values = _rectified(windows.reshape(-1, len(weight)) @ weight, bias).reshape(*windows.shape[:3], len(bias))
    return _rectified(values.reshape(len(values), len(hidden[0])) @ hidden[0], hidden[1]) @ last[0] + last[1]


@kernel
def registered(patches: Floats) -> Floats:
    """The middle of each patch, with the query's ink moved by up to 0.4 mm to where it best covers the stored ink."""
    edge, reach, length = (PATCH - SIDE) // 2, (PATCH - SIDE) // 2 - 1, (SIDE - 1) * PATCH + SIDE
    middles = np.empty((len(patches), SIDE, SIDE, CHANNELS), np.float32)
    stored, mask, query = np.zeros((3, PATCH * PATCH), np.float32)
    errors = np.empty((2 * reach + 1, 2 * reach + 1), np.float32)
    for index, patch in enumerate(patches):
        for y in range(PATCH):
            for x in range(PATCH):
                query[y * PATCH + x] = patch[y, x, 1]
        for y in range(SIDE):
            for x in range(SIDE):
                stored[y * PATCH + x], mask[y * PATCH + x] = patch[y + edge, x + edge, 0], 1
        for row, column in np.ndindex(errors.shape):
            error, offset = np.float32(0), (row + 1) * PATCH + column + 1
            for at in range(length):
                error += mask[at] * (query[np.uint64(offset + at)] - stored[at]) ** 2
            errors[row, column] = error + 0.1 * ((row - reach) ** 2 + (column - reach) ** 2)  # in doubt, stay put
        row, column = divmod(errors.argmin(), errors.shape[1])
        down, across = 1 + _vertex(errors[:, column], row), 1 + _vertex(errors[row, :], column)
        top, left = int(down), int(across)
        low, right = np.float32(down - top), np.float32(across - left)
        for y in range(SIDE):
            for x in range(SIDE):
                at = (y + top) * PATCH + x + left
                above = query[at] + (query[at + 1] - query[at]) * right
                below = query[at + PATCH] + (query[at + PATCH + 1] - query[at + PATCH]) * right
                for channel in range(CHANNELS):
                    middles[index, y, x, channel] = patch[y + edge, x + edge, channel]
                middles[index, y, x, 1] = above + (below - above) * low
    return middles


@kernel
def _vertex(errors: Floats, least: int | np.intp) -> float:
    """The position of a minimum to a fraction, by a parabola."""
    if least in (0, len(errors) - 1):
        return float(least)
    before, after = errors[least - 1] - errors[least], errors[least + 1] - errors[least]
    return float(least + 0.5 * (before - after) / (before + after + 1e-6))


@kernel
def _windows(values: Floats, side: int, stride: int) -> Floats:
    """Each window as a row, so that a convolution is one matrix product."""
    count, size, _, channels = values.shape
    steps, run = (size - side) // stride + 1, side * channels
    rows = values.reshape(count, size, size * channels)
    windows = np.empty((count, steps, steps, side, run), np.float32)
    for index in range(count):
        for y in range(steps):
            for x in range(steps):
                for row in range(side):
                    line, out = rows[index, y * stride + row, x * stride * channels :], windows[index, y, x, row]
                    for column in range(run):
                        out[column] = line[column]
    return windows


@kernel
def _rectified(values: Floats, bias: Floats) -> Floats:
    for row in values:
        for column in range(len(bias)):
            row[column] = max(row[column] + bias[column], np.float32(0))
    return values
