"""Turns evidence into the log-odds that a stored letter is the query's, by the fitted model.

Each spot, each region and the face may show that this is another letter, and any one of them is enough. So each gets a
weight, the logarithm of the chance that nothing is amiss there, and the weights add up to the logarithm of the chance
that it is the same letter. Print that is the letter's own gives support, which excuses what the query lacks or has
besides. It never excuses a spot: no amount of print that fits makes up for one glyph that differs.

A letter may fit and yet have nothing of its own, like a bare reply envelope. One more weight stands for that.

`training/scales.py` fits the small networks that give these, and holds them to the directions of `inputs.py`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import IO

import numpy as np

from mailprint.record.arrays import Floats, Pixels
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.evidence import Evidence, RegionEvidence, SpotFact
from mailprint.retrieval.fingerprint.inputs import DIRECTIONS, Head, Inputs, has_weight, inputs_of, spot_inputs

DIFFERS = -0.7
"""The weight from which a spot or a region counts as a difference: even odds."""
LEAST_SUPPORT = 0.01
"""At 0 a root has no slope to fit by."""
_VETO, _AN_ADDRESS = -1.0, 150  # square millimetres of ink
_PLAIN_CHANGE, _PLAIN_DISAGREEMENT, _PRINT = 5, 0.35, 0.3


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
    supports: Floats
    """For each region, from 0 up: how much of the letter's own print it shows."""

    @cached_property
    def _weight_of_fit(self) -> float:
        return self.face + float(self.regions.sum() + sum(weights.sum() for weights in self.spots))

    @property
    def fit(self) -> float:
        """The log-odds that the query shows this letter or its twin."""
        return log_odds_of(self._weight_of_fit)

    @property
    def log_odds(self) -> float:
        """That it shows this very letter, if no other that is stored fits."""
        return log_odds_of(self._weight_of_fit + self.sibling)

    def differing(self, evidence: Evidence) -> list[Pixels]:
        """For each region, which spots show other print."""
        decisive = max(DIFFERS, self._weight_of_fit / 2) if self._weight_of_fit < DIFFERS / 3 else DIFFERS
        return [
            (spots < decisive) | (region.looks_changed & (weight + spots.sum() < DIFFERS))
            for region, weight, spots in zip(evidence.regions, self.regions, self.spots, strict=True)
        ]


def log_odds_of(weight: float) -> float:
    return weight - math.log(1e-9 - math.expm1(weight))


def _vetoes(region: RegionEvidence) -> Floats:
    """What a plainly changed glyph weighs at least, if nothing nearby could have hidden a part of it. That holds
    whatever the model has learned to excuse on simulated mail.

    In a large region it weighs less, since among thousands of glyphs one will look changed.
    """
    spots, facts = region.spots, region.facts
    if facts.is_two_toned or facts.picture > _PRINT:
        return np.zeros(len(spots), np.float32)
    is_plain = (spots[:, SpotFact.CHANGED] > _PLAIN_CHANGE) & (spots[:, SpotFact.DISAGREEMENT] > _PLAIN_DISAGREEMENT)
    is_in_the_clear = spots[:, [SpotFact.COVERED_NEARBY, SpotFact.SLID_NEARBY, SpotFact.CUT_NEARBY]].max(axis=1) <= 0
    weight = _VETO * min(_AN_ADDRESS / (facts.ink + 1), 1) ** 2
    return np.float32(weight) * (is_plain & is_in_the_clear & (spots[:, SpotFact.PICTURE] < _PRINT))


@dataclass(frozen=True)
class Scales:
    """The fitted model."""

    heads: Mapping[Head, tuple[Floats, ...]]
    """The weights and biases of each network's three layers, and the weights that pass them by."""

    @classmethod
    def read(cls, file: IO[bytes]) -> Scales:
        with np.load(file) as saved:
            return cls({head: tuple(saved[f"{head}{number}"] for number in range(7)) for head in DIRECTIONS})

    def spot_weights(self, region: RegionEvidence) -> Floats:
        weights = np.zeros(len(region.spots), np.float32)
        if not has_weight(region).any():
            return weights
        weights[has_weight(region)] = -self.output("spot", spot_inputs(region))
        return np.minimum(weights, _vetoes(region))

    def weigh(self, evidence: Evidence) -> Weighing:
        return self.add_up(inputs_of(evidence), tuple(map(self.spot_weights, evidence.regions)))

    def add_up(self, inputs: Inputs, spots: tuple[Floats, ...]) -> Weighing:
        """`spots` holds the weights of each region's spots."""
        supports = self.output("support", inputs.supports)
        # In a plain sum, the many blocks of a magazine would outweigh its one address.
        support = max(float(np.linalg.norm(supports)), LEAST_SUPPORT)
        inputs.regions[:, -1] = inputs.face[:, -1] = inputs.sibling[:, -1] = math.log1p(support)
        face, sibling = self.output("face", inputs.face).item(), self.output("sibling", inputs.sibling).item()
        return Weighing(-face, -sibling, -self.output("region", inputs.regions), spots, supports)

    def output(self, head: Head, inputs: Floats) -> Floats:
        return _head(inputs, *self.heads[head])


@cache
def shipped_scales() -> Scales:
    with files(__package__).joinpath("scales.npz").open("rb") as file:
        return Scales.read(file)


@kernel
def _layer(values: Floats, weights: Floats, biases: Floats) -> Floats:
    """Half of the units bend up and half down, so that a network of rising weights can have any rising shape."""
    out = biases.copy()
    for index in range(len(values)):
        for unit in range(len(out)):
            out[unit] += values[index] * weights[index, unit]
    for unit in range(len(out)):
        out[unit] = max(out[unit], 0) if unit < len(out) // 2 else min(out[unit], 0)
    return out


@kernel
def _head(
    inputs: Floats, w0: Floats, b0: Floats, w1: Floats, b1: Floats, w2: Floats, b2: Floats, direct: Floats
) -> Floats:
    outputs = np.empty(len(inputs), np.float32)
    for row in range(len(inputs)):
        value = (_layer(_layer(inputs[row], w0, b0), w1, b1) * w2[:, 0]).sum() + b2[0] + (inputs[row] * direct).sum()
        outputs[row] = max(value, 0) + np.log1p(np.exp(-abs(np.float64(value))))
    return outputs
