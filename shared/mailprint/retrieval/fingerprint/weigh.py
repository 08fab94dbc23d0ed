"""Turns evidence into the log-odds that a stored letter is the query's, by the fitted model.

Each spot, each region and the face may show that this is another letter, and any one of them is enough. So each gets a
weight, the logarithm of the chance that nothing is amiss there, and the weights add up to the logarithm of the chance
that it is the same letter. Print that is the letter's own excuses what the query lacks or has besides. It never
excuses a spot: no amount of print that fits makes up for one glyph that differs.

A letter may fit and yet have nothing of its own, like a bare reply envelope. One more weight stands for that.

`training/scales.py` fits the small networks that give these, and holds them to the directions of `inputs.py`. There are
several sets of them, the members, and each weight is their mean.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import IO

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.evidence import Evidence, RegionEvidence
from mailprint.retrieval.fingerprint.floors import least_region_weights, least_spot_weights
from mailprint.retrieval.fingerprint.inputs import DIRECTIONS, Head, Inputs, has_weight, inputs_of, spot_inputs

DIFFERS = -0.7
"""The weight from which a spot or a region counts as a difference: even odds."""


@dataclass(frozen=True)
class Weighing:
    """All weights are 0 or less."""

    face: float
    sibling: float
    """For the chance that the query is another letter of its mailing, which looks the same."""
    regions: Floats
    """The weight of each, without its spots'."""
    spots: tuple[Floats, ...]
    """For each region, the weight of each spot."""

    @cached_property
    def _weight_of_fit(self) -> float:
        return self.face + float(self.regions.sum() + sum(weights.sum() for weights in self.spots))

    @property
    def fit(self) -> float:
        """The log-odds that the query shows this letter or its twin."""
        return log_odds_of(self._weight_of_fit)

    @property
    def fit_but_for_spots(self) -> float:
        return log_odds_of(self.face + float(self.regions.sum()))

    @property
    def log_odds(self) -> float:
        """That it shows this very letter, if no other that is stored fits."""
        return log_odds_of(self._weight_of_fit + self.sibling)

    def differing(self, evidence: Evidence) -> list[Pixels]:
        """For each region, which spots show other print."""
        decisive = max(DIFFERS, self._weight_of_fit / 2) if self._weight_of_fit < DIFFERS / 3 else DIFFERS
        return [
            (spots < decisive) | (region.looks_changed & (weight + spots.sum() < decisive))
            for region, weight, spots in zip(evidence.regions, self.regions, self.spots, strict=True)
        ]


def log_odds_of(weight: float) -> float:
    return weight - math.log(1e-9 - math.expm1(weight))


@dataclass(frozen=True)
class Scales:
    """The fitted model."""

    heads: Mapping[Head, tuple[Floats, ...]]
    """The weights and biases of each network's three layers, and the weights that pass them by; for each member."""

    @classmethod
    def read(cls, file: IO[bytes]) -> Scales:
        with np.load(file) as saved:
            return cls({head: tuple(saved[f"{head}{number}"] for number in range(7)) for head in DIRECTIONS})

    def spot_weights(self, region: RegionEvidence) -> Floats:
        weights = np.zeros(len(region.spots), np.float32)
        if not has_weight(region).any():
            return weights
        weights[has_weight(region)] = self.weights("spot", spot_inputs(region))
        return np.minimum(weights, least_spot_weights(region))

    def weigh(self, evidence: Evidence) -> Weighing:
        fitted = self.add_up(inputs_of(evidence), tuple(map(self.spot_weights, evidence.regions)))
        return replace(fitted, regions=np.minimum(fitted.regions, least_region_weights(evidence)))

    def add_up(self, inputs: Inputs, spots: tuple[Floats, ...]) -> Weighing:
        """`spots` holds the weights of each region's spots."""
        face, sibling = self.weights("face", inputs.face), self.weights("sibling", inputs.sibling)
        return Weighing(face.item(), sibling.item(), self.weights("region", inputs.regions), spots)

    def weights(self, head: Head, inputs: Floats) -> Floats:
        return _head(inputs, *self.heads[head])


@cache
def shipped_scales() -> Scales:
    with files(__package__).joinpath("scales.npz").open("rb") as file:
        return Scales.read(file)


@kernel
def _layer(values: Floats, weights: Floats, biases: Floats, out: Floats) -> None:
    """Half of the units bend up and half down, so that a network of rising weights can have any rising shape."""
    for unit in range(len(out)):
        out[unit] = biases[unit]
    for index in range(len(values)):
        value = values[index]
        for unit in range(len(out)):
            out[unit] += value * weights[index, unit]
    for unit in range(len(out)):
        out[unit] = max(out[unit], 0) if unit < len(out) // 2 else min(out[unit], 0)


@kernel
def _head(
    inputs: Floats, w0: Floats, b0: Floats, w1: Floats, b1: Floats, w2: Floats, b2: Floats, direct: Floats
) -> Floats:
    """The weight of each row, as the mean of the members'."""
    weights = np.zeros(len(inputs), np.float32)
    first, second = np.empty(b0.shape[1], np.float32), np.empty(b1.shape[1], np.float32)
    for member, row in np.ndindex(len(w0), len(inputs)):
        values = inputs[row]
        _layer(values, w0[member], b0[member], first)
        _layer(first, w1[member], b1[member], second)
        total = np.float64(b2[member, 0])
        for unit in range(len(second)):
            total += second[unit] * w2[member, unit, 0]
        for index in range(len(values)):
            total += values[index] * direct[member, index]
        weights[row] -= (max(total, 0) + np.log1p(np.exp(-abs(total)))) / len(w0)
    return weights
