"""Many region graphs in two arrays, and the anchors that embed them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import Floats
from mailprint.record.features import NODE_WIDTH, STORED
from mailprint.retrieval.graph.distance import Rows, distance_matrix

_MEDIAN_SAMPLE = 200  # a set median costs the square of its set


@dataclass(frozen=True, eq=False)
class Graphs:
    nodes: NDArray[Any]
    starts: NDArray[np.uint32]
    """Graph `i` is `nodes[starts[i] : starts[i + 1]]`."""

    @classmethod
    def of(cls, graphs: Sequence[Floats]) -> Graphs:
        return cls._from_sizes(graphs, np.array([len(graph) for graph in graphs], np.int64))

    @classmethod
    def joined(cls, runs: Sequence[Graphs]) -> Graphs:
        sizes = np.concatenate([np.empty(0, np.int64), *(run.sizes() for run in runs)])
        return cls._from_sizes([run.nodes for run in runs], sizes)

    @classmethod
    def _from_sizes(cls, nodes: Sequence[NDArray[Any]], sizes: Rows) -> Graphs:
        starts = np.concatenate([[0], sizes.cumsum()]).astype(np.uint32)
        return cls(np.concatenate([np.empty((0, NODE_WIDTH)), *nodes], dtype=STORED), starts)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def same_as(self, other: Graphs) -> bool:
        return np.array_equal(self.starts, other.starts) and np.array_equal(self.nodes, other.nodes)

    def sizes(self) -> Rows:
        return np.diff(self.starts).astype(np.int64)

    def take(self, rows: Rows) -> Graphs:
        firsts = self.starts[rows].astype(np.int64)
        sizes = self.starts[rows + 1] - firsts
        shifts = np.repeat(firsts - (sizes.cumsum() - sizes), sizes)
        return self._from_sizes([self.nodes[np.arange(len(shifts)) + shifts]], sizes)

    def distances(self, few: Graphs) -> Floats:
        """One row for each of these graphs, and one column for each of the few."""
        return distance_matrix(*self._for_kernels(), *few._for_kernels())

    def _for_kernels(self) -> tuple[Floats, Rows]:
        return self.nodes.astype(np.float32), self.starts.astype(np.int64)


def set_median(graphs: Graphs) -> int:
    """The graph whose distances to the others have the least sum."""
    return int(graphs.distances(graphs).sum(axis=1).argmin())


def choose_anchors(graphs: Graphs, count: int) -> Graphs:
    """The set medians of the graphs grouped by node count, the most populous groups first.

    While there are fewer groups than anchors, the largest is halved: the graphs near its median, and those far from it.
    """
    sizes = graphs.sizes()
    groups = sorted((np.flatnonzero(sizes == size) for size in np.unique(sizes)), key=len)[-count:]

    def median(group: Rows) -> Rows:
        sample = group[:: -(-len(group) // _MEDIAN_SAMPLE)]
        return sample[[set_median(graphs.take(sample))]]

    while len(groups) < count and len(groups[-1]) > 1:
        largest = groups.pop()
        nearest_first = graphs.take(largest).distances(graphs.take(median(largest)))[:, 0].argsort()
        groups = sorted([*groups, *np.array_split(largest[nearest_first], 2)], key=len)
    return graphs.take(np.concatenate([median(group) for group in reversed(groups)]))
