"""The graph paper's two stages: a shortlist by distances to the anchors, then the graph distance itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.retrieval.feature_table import FeatureTable, by_table
from mailprint.retrieval.graph.distance import Rows
from mailprint.retrieval.graph.graphs import Graphs


@dataclass(frozen=True)
class Shortlist:
    ratio: float = 0.3
    """The share of the stored letters that reach fine matching: the paper's (21)."""
    cap: int = 6000
    """The most that do, which bounds the time of a lookup in a large store."""
    least: int = 200
    """The fewest, since nothing is saved by skipping letters in a small store."""

    def size(self, letters: int) -> int:
        return min(max(math.ceil(self.ratio * letters), self.least), self.cap, letters)


def _rough_distances(query: Graphs, table: FeatureTable) -> Floats:
    if not len(table.anchors):
        return np.full(len(table), np.nan, np.float32)
    offsets = table.embedding - query.distances(table.anchors)
    squares: Floats = np.einsum("ij,ij->i", offsets, offsets)
    return squares


def rough_match(query: Graphs, tables: Sequence[FeatureTable], shortlist: Shortlist) -> Rows:
    """The rows nearest the query in the embedding, and all that are too new to have been embedded."""
    distances = np.concatenate([_rough_distances(query, table) for table in tables])
    fresh = np.isnan(distances)
    distances[fresh] = -1
    size = int(fresh.sum()) + shortlist.size(int((~fresh).sum()))
    return np.sort(np.argpartition(distances, size - 1)[:size])


def nearest_graphs(nodes: Floats, tables: Sequence[FeatureTable], shortlist: Shortlist) -> tuple[Rows, Floats]:
    """The shortlist and its graph distances. Row numbers run on through the tables."""
    query = Graphs.of([nodes])
    rows = rough_match(query, tables, shortlist)
    graphs = Graphs.joined([table.graphs.take(own) for table, own in zip(tables, by_table(tables, rows), strict=True)])
    return rows, graphs.distances(query)[:, 0]
