"""A small convolutional network that says what a difference between two inks is.

Blur, thresholds, notes and cancellations make larger differences than a 3 that became an 8, so size alone cannot
decide. `training/` makes the weights from simulated letters.
"""

from functools import cache
from importlib.resources import files

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.jit import kernel

SAME, CHANGED, COVERED = range(3)
"""The same print, perhaps with marks on it; other print in its place; print that is gone or lies under something."""
PRINT, HANDWRITING, PICTURE = range(3)
"""What the stored ink is."""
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


def judge(patches: Floats) -> Floats:
    """For each patch: the log-odds of `CHANGED` and `COVERED`, and the chances of `HANDWRITING` and `PICTURE`."""
    return _verdicts(network(patches))


def network(values: Floats) -> Floats:
    *convolutions, hidden, last = _layers()
    for (side, stride, _), (weight, bias) in zip(CONVOLUTIONS, convolutions, strict=True):
        windows = _windows(values, side, stride)
        values = _rectified(windows.reshape(-1, len(weight)) @ weight, bias).reshape(*windows.shape[:3], len(bias))
    return _rectified(values.reshape(len(values), len(hidden[0])) @ hidden[0], hidden[1]) @ last[0] + last[1]


@kernel
def _verdicts(logits: Floats) -> Floats:
    verdicts = np.empty((len(logits), 4), np.float32)
    for index in range(len(logits)):
        change, kinds = logits[index, :3], np.exp(logits[index, 3:] - logits[index, 3:].max())
        verdicts[index, 0] = change[CHANGED] - np.logaddexp(change[SAME], change[COVERED])
        verdicts[index, 1] = change[COVERED] - np.logaddexp(change[SAME], change[CHANGED])
        verdicts[index, 2], verdicts[index, 3] = kinds[HANDWRITING] / kinds.sum(), kinds[PICTURE] / kinds.sum()
    return verdicts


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
