"""Grey-level co-occurrence matrices and their 18 features. Both papers use this one implementation.

Numbers in brackets are the equations of the texture paper (Emaduldeen and Hashim). Logarithms are natural.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import Pixels
from mailprint.record.jit import kernel

FEATURES = (
    "energy",
    "contrast",
    "correlation",
    "variance",
    "homogeneity",
    "sum average",
    "sum variance",
    "sum entropy",
    "entropy",
    "difference variance",
    "difference entropy",
    "information measure 1",
    "information measure 2",
    "autocorrelation",
    "dissimilarity",
    "cluster shade",
    "cluster prominence",
    "maximum probability",
)
_FEATURE_COUNT = len(FEATURES)
_STEPS = ((0, 1), (1, 1), (1, 0), (1, -1))  # down and across: 0, 45, 90 and 135 degrees, as scikit-image counts them

Doubles = NDArray[np.float64]


@kernel
def cooccurrences(levels: Pixels, count: int) -> Doubles:
    """How often each two of `count` grey levels are neighbours: four symmetric matrices, one for each direction."""
    pairs = np.zeros((len(_STEPS), count, count), np.int32)
    height, width = levels.shape
    for direction, (down, across) in enumerate(_STEPS):
        tally, first, last = pairs[direction], max(0, -across), width - max(0, across)
        for y in range(height - down):
            here, there = levels[y, first:last], levels[y + down, first + across : last + across]
            for x in range(len(here)):
                tally[here[x], there[x]] += 1
    return (pairs + pairs.transpose(0, 2, 1)).astype(np.float64)


@kernel
def texture_features(matrices: Doubles) -> Doubles:
    """The `FEATURES` of each symmetric matrix of counts, one row for each. An empty matrix gives zeros."""
    features = np.zeros((len(matrices), _FEATURE_COUNT))
    for direction, counts in enumerate(matrices):
        if counts.sum() > 0:
            _fill_features(counts / counts.sum(), features[direction])  # (2)
    return features


@kernel
def _entropy(chances: Doubles) -> float:
    total = 0.0
    for chance in chances.flat:
        if chance > 0:
            total -= chance * math.log(chance)
    return total


@kernel
def _moment(chances: Doubles, about: float, order: int) -> float:
    total = 0.0
    for value, chance in enumerate(chances):
        total += (value - about) ** order * chance
    return total


@kernel
def _fill_features(p: Doubles, out: Doubles) -> None:
    count = len(p)
    margin, sums, differences = np.zeros(count), np.zeros(2 * count - 1), np.zeros(count)
    energy = homogeneity = autocorrelation = 0.0
    for i in range(count):
        for j in range(count):
            margin[i] += p[i, j]
            sums[i + j] += p[i, j]
            differences[abs(i - j)] += p[i, j]
            energy += p[i, j] ** 2
            homogeneity += p[i, j] / (1 + (i - j) ** 2)
            autocorrelation += i * j * p[i, j]
    mean, dissimilarity = _moment(margin, 0.0, 1), _moment(differences, 0.0, 1)
    variance, entropy, margin_entropy = _moment(margin, mean, 2), _entropy(p), _entropy(margin)
    # The matrix is symmetric, so its two margins are one; and HXY1 = HXY2 = HX + HY for any matrix.
    information = max(2 * margin_entropy - entropy, 0.0)
    flat = variance < 1e-12
    out[0] = energy  # (3)
    out[1] = _moment(differences, 0.0, 2)  # (4)
    out[2] = 1.0 if flat else (autocorrelation - mean**2) / variance  # (5)
    out[3] = variance  # (6)
    out[4] = homogeneity  # (7)
    out[5] = 2 * mean  # (8)
    out[6] = _moment(sums, 2 * mean, 2)  # (9)
    out[7] = _entropy(sums)  # (10)
    out[8] = entropy  # (11)
    out[9] = _moment(differences, dissimilarity, 2)  # (12)
    out[10] = _entropy(differences)  # (13)
    out[11] = 0.0 if flat else -information / margin_entropy  # (14)
    out[12] = math.sqrt(1 - math.exp(-2 * information))  # (15)
    out[13] = autocorrelation  # (16)
    out[14] = dissimilarity  # (17)
    out[15] = _moment(sums, 2 * mean, 3)  # (18)
    out[16] = _moment(sums, 2 * mean, 4)  # (19)
    out[17] = p.max()  # (20)
