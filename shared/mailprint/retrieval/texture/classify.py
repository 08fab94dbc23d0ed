"""Z-scores, the k-nearest-neighbour classifier, and the selection of its features."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import Floats

NEIGHBOURS = 5
_SAME_PRINT = 0.02  # in deviations: nearer than this is no stronger evidence
_LOOK_AHEAD = 2  # floating search goes this far past the size wanted, to come back to it by a better way

Labels = NDArray[np.uint32]
Subset = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Scale:
    """The texture paper's (21)."""

    mean: Floats
    deviation: Floats

    @classmethod
    def of(cls, samples: NDArray[Any]) -> Scale:
        deviation = samples.std(axis=0, dtype=np.float64).astype(np.float32)
        return cls(samples.mean(axis=0, dtype=np.float32), np.where(deviation > 0, deviation, np.float32(1)))

    def z_scores(self, features: NDArray[Any], subset: Subset) -> Floats:
        columns = list(subset)
        scores: Floats = (features[..., columns] - self.mean[columns]) / self.deviation[columns]
        return scores


def votes(distances: NDArray[Any], labels: Labels) -> NDArray[np.float64]:
    """For each row of distances to the examples, the votes of its nearest ones for each label.

    A nearer example counts for more, so a region that resembles none, such as a note, hardly counts.
    """
    count = min(NEIGHBOURS, len(labels))
    nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
    weights = 1 / (np.take_along_axis(distances, nearest, axis=1) + _SAME_PRINT)
    tally = np.zeros((len(distances), int(labels.max()) + 1))
    np.add.at(tally, (np.arange(len(distances))[:, None], labels[nearest]), weights)
    return tally


def floating_forward_selection(merit: Callable[[Subset], float], features: int, wanted: int) -> Subset:
    """Pudil's SFFS: add the best feature, then drop features for as long as that beats the best set of that size."""
    merit = cache(merit)
    best: dict[int, Subset] = {}
    chosen: Subset = ()
    while len(chosen) < min(wanted + _LOOK_AHEAD, features):
        chosen = max((tuple(sorted((*chosen, new))) for new in range(features) if new not in chosen), key=merit)
        chosen = best[len(chosen)] = max(best.get(len(chosen), chosen), chosen, key=merit)
        while len(chosen) > 2:
            fewer = max((tuple(kept for kept in chosen if kept != dropped) for dropped in chosen), key=merit)
            if merit(fewer) <= merit(best[len(fewer)]):
                break
            chosen = best[len(fewer)] = fewer
    return best[wanted]


def select_features(z_scores: Floats, labels: Labels, letters: NDArray[Any], wanted: int) -> Subset:
    """The features with which the most regions are classified rightly by the regions of other letters."""
    squares = (z_scores.T[:, :, None] - z_scores.T[:, None, :]) ** 2
    own_letter = np.where(letters[:, None] == letters, np.float32(1e12), np.float32(0))

    def merit(subset: Subset) -> float:
        tally = votes(np.sqrt(sum((squares[feature] for feature in subset), own_letter)), labels)
        right_share = tally[np.arange(len(labels)), labels] / tally.sum(axis=1)
        return float((tally.argmax(axis=1) == labels).sum() + right_share.mean())  # the share only breaks ties

    return floating_forward_selection(merit, z_scores.shape[1], wanted)
