"""A small convolutional network that says what a difference between two inks is.

Blur, thresholds, notes and cancellations make larger differences than a 3 that became an 8, so size alone cannot
decide. `training/` makes the weights from simulated print.
"""

from functools import cache
from importlib.resources import files

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.jit import kernel

SAME, CHANGED, COVERED = range(3)
"""The same print, perhaps with marks on it; other print in its place; print that is gone or lies under something."""
CONVOLUTIONS = ((4, 2, 24), (3, 2, 48), (3, 1, 48))
"""Kernel side, stride and channels of each layer. Two dense layers follow."""
HIDDEN = 64


@cache
def _layers() -> list[tuple[Floats, Floats]]:
    with files(__package__).joinpath("judge.npz").open("rb") as file, np.load(file) as saved:
        return [
            (saved[f"weight{layer}"].astype(np.float32), saved[f"bias{layer}"].astype(np.float32))
            for layer in range(len(CONVOLUTIONS) + 2)
        ]


def judge(patches: Floats) -> Floats:
    """For each of `Overlay.patches`, the log-odds of `SAME`, `CHANGED` and `COVERED`, each against the other two."""
    *convolutions, hidden, last = _layers()
    values = patches
    for (side, stride, _), (weight, bias) in zip(CONVOLUTIONS, convolutions, strict=True):
        windows = _windows(values, side, stride)
        values = _rectified(windows.reshape(-1, len(weight)) @ weight, bias).reshape(*windows.shape[:3], len(bias))
    logits = _rectified(values.reshape(len(values), len(hidden[0])) @ hidden[0], hidden[1]) @ last[0] + last[1]
    odds: Floats = logits - np.logaddexp(logits[:, [1, 2, 0]], logits[:, [2, 0, 1]])
    return odds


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
