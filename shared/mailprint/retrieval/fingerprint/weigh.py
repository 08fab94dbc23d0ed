"""Turns evidence into the log-odds that a stored letter is the query's, by the fitted model.

The log-odds are a sum of weights. Each region gives support for the ink that it shows, up to a limit for the whole
letter. Each spot, each region and the face give a doubt: the logarithm of the chance that nothing is amiss there. So no
amount of print that fits makes up for one glyph that plainly differs. `training/scales.py` fits the four small networks
that give these, and holds them to `training/directions.py`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import IO, Literal

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.jit import kernel
from mailprint.retrieval.fingerprint.evidence import (
    Evidence,
    FaceFacts,
    PlaceFacts,
    RegionEvidence,
    RegionFacts,
    SpotFact,
)

Head = Literal["spot", "region", "face", "support"]

_FACE = tuple(f"face.{name}" for name in FaceFacts._fields)
_REGION = (*RegionFacts._fields, *PlaceFacts._fields, *_FACE)
INPUTS: Mapping[Head, tuple[str, ...]] = {
    "spot": (*(fact.name for fact in SpotFact), *RegionFacts._fields),
    "region": _REGION,
    "face": _FACE,
    "support": _REGION,
}
LOG_ODDS_UNIT = 4
_IS_LOG_ODDS = {"CHANGED", "COVERED", "COVERED_NEARBY", "typical_change"}
_LINEAR = {head: np.array([name in _IS_LOG_ODDS for name in names]) for head, names in INPUTS.items()}
_HOPELESS, _PLAINLY_CHANGED, _A_COVER = -2.0, 5.0, 1.0  # log-odds
_A_PICTURE = 0.35  # probability


@dataclass(frozen=True)
class Weighing:
    """The prior and all weights add up to `log_odds`."""

    log_odds: float
    prior: float
    face: float
    supports: Floats
    doubts: Floats
    """For each region, without its spots'."""
    spots: tuple[Floats, ...]
    """For each region, the weight of each spot."""


def spot_inputs(region: RegionEvidence) -> Floats:
    return _compressed(region.spots, np.array(region.facts, np.float32), _LINEAR["spot"])


def region_inputs(evidence: Evidence) -> Floats:
    own = [region.facts + place for region, place in zip(evidence.regions, evidence.places, strict=True)]
    return _compressed(np.array(own, np.float32), np.array(evidence.face, np.float32), _LINEAR["region"])


@dataclass(frozen=True)
class Scales:
    """The fitted model."""

    heads: Mapping[Head, tuple[Floats, ...]]
    """The weights and biases of each network's three layers, and the weights that pass them by."""
    prior: float
    most_support: float

    @classmethod
    def read(cls, file: IO[bytes]) -> "Scales":
        with np.load(file) as saved:
            heads = {head: tuple(saved[f"{head}{number}"] for number in range(7)) for head in INPUTS}
            return cls(heads, float(saved["prior"]), float(saved["most_support"]))

    def spot_weights(self, region: RegionEvidence) -> Floats:
        """A plainly changed glyph of print, with no label near it, rules the letter out whatever was fitted."""
        weights, spots = self.fitted_spot_weights(spot_inputs(region)), region.spots
        if not region.facts.is_two_toned:
            is_print = (spots[:, SpotFact.PICTURE] < _A_PICTURE) & (spots[:, SpotFact.COVERED_NEARBY] < _A_COVER)
            weights[is_print & (spots[:, SpotFact.CHANGED] > _PLAINLY_CHANGED)] += (
                _HOPELESS - self.prior - self.most_support
            )
        return weights

    def fitted_spot_weights(self, inputs: Floats) -> Floats:
        return -_head(inputs, *self.heads["spot"])

    def rules_out(self, spot_weights: float) -> bool:
        """Whether a letter whose spots weigh this much so far is hopeless, whatever else it shows."""
        return self.prior + self.most_support + spot_weights < _HOPELESS

    def weigh(self, evidence: Evidence) -> Weighing:
        return self.add_up(region_inputs(evidence), tuple(map(self.spot_weights, evidence.regions)))

    def add_up(self, inputs: Floats, spots: tuple[Floats, ...]) -> Weighing:
        """From the inputs of the regions, and the weights of each one's spots."""
        supports, doubts = _head(inputs, *self.heads["support"]), -_head(inputs, *self.heads["region"])
        supports *= self.most_support * -np.expm1(-supports.sum()) / (supports.sum() + 1e-9)
        face = -float(_head(inputs[:1, -len(_FACE) :].copy(), *self.heads["face"])[0])
        log_odds = self.prior + face + float(supports.sum() + doubts.sum() + sum(weights.sum() for weights in spots))
        return Weighing(log_odds, self.prior, face, supports, doubts, spots)


@cache
def shipped_scales() -> Scales:
    with files(__package__).joinpath("scales.npz").open("rb") as file:
        return Scales.read(file)


@kernel
def _compressed(own: Floats, shared: Floats, is_linear: Floats) -> Floats:
    """Each row of `own` followed by `shared`. Amounts span orders of magnitude, so they count by their logarithm."""
    inputs = np.empty((len(own), len(is_linear)), np.float32)
    for row in range(len(own)):
        for column in range(len(is_linear)):
            fact = own[row, column] if column < own.shape[1] else shared[column - own.shape[1]]
            inputs[row, column] = fact / LOG_ODDS_UNIT if is_linear[column] else np.log1p(max(fact, 0))
    return inputs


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
        outputs[row] = max(value, 0) + np.log1p(np.exp(-abs(value)))
    return outputs
