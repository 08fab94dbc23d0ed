"""The columns that the `graph` and `texture` methods search: one row for each letter of a segment."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mailprint.record.features import STORED, TEXTURE_WIDTH, Features
from mailprint.retrieval.graph.distance import Rows
from mailprint.retrieval.graph.graphs import Graphs

UNLABELLED = 0
"""The code of letters with no category."""
EXAMPLES_OF_A_CATEGORY = 32
_UNLABELLED_EXAMPLES = 256  # they have nothing in common, so it takes more of them to stand for the rest
_BATCH = 50_000

Halves = NDArray[Any]


@dataclass(frozen=True, eq=False)
class FeatureTable:
    graphs: Graphs
    textures: Halves
    categories: tuple[str | None, ...]
    labels: NDArray[np.uint32]
    """Each letter's place in `categories`."""
    examples: Halves
    """The textures of single regions, for the classifier: those of the newest letters of each category."""
    example_rows: NDArray[np.uint32]
    anchors: Graphs
    embedding: Halves
    """Each letter's distance to each anchor; NaN until it has been worked out."""

    @classmethod
    def build(cls, features: Sequence[bytes], categories: Sequence[str | None]) -> FeatureTable:
        letters = [Features.from_bytes(data) for data in features]
        codes: dict[str | None, int] = {None: UNLABELLED}
        labels = np.array([codes.setdefault(category, len(codes)) for category in categories], np.uint32)
        graphs = Graphs.of([letter.nodes for letter in letters])
        return cls(
            graphs,
            _stacked([letter.texture[None] for letter in letters], TEXTURE_WIDTH),
            tuple(codes),
            labels,
            _stacked([letter.region_textures for letter in letters], TEXTURE_WIDTH),
            np.arange(len(letters), dtype=np.uint32).repeat(graphs.sizes()),
            Graphs.of([]),
            np.empty((len(letters), 0), STORED),
        )._with_fewer_examples()

    @classmethod
    def merge(cls, tables: Sequence[FeatureTable], keep: Sequence[NDArray[np.bool_]]) -> FeatureTable:
        """The kept rows, in order. Rows keep their embedding if it is by the anchors of the largest table."""
        parts = [table._take(kept) for table, kept in zip(tables, keep, strict=True)] or [cls.build([], [])]
        anchors = max(parts, key=lambda part: (len(part.anchors) > 0, len(part))).anchors
        categories, labels = shared_labels(parts, [part.labels for part in parts])
        firsts = np.cumsum([0, *map(len, parts)], dtype=np.uint32)
        return cls(
            Graphs.joined([part.graphs for part in parts]),
            np.concatenate([part.textures for part in parts]),
            categories,
            labels,
            np.concatenate([part.examples for part in parts]),
            np.concatenate([part.example_rows + first for part, first in zip(parts, firsts, strict=False)]),
            anchors,
            np.concatenate([part._embedding_by(anchors) for part in parts]),
        )._with_fewer_examples()

    def __len__(self) -> int:
        return len(self.labels)

    def is_embedded(self, anchors: Graphs) -> bool:
        return self.anchors.same_as(anchors) and not np.isnan(self.embedding[:, :1]).any()

    def embedded(self, anchors: Graphs) -> FeatureTable:
        embedding = self._embedding_by(anchors).copy()
        missing = np.flatnonzero(np.isnan(embedding[:, :1]))
        for start in range(0, len(missing), _BATCH):
            rows = missing[start : start + _BATCH]
            embedding[rows] = self.graphs.take(rows).distances(anchors)
        return replace(self, anchors=anchors, embedding=embedding)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {
            "nodes": self.graphs.nodes,
            "node_starts": self.graphs.starts,
            "textures": self.textures,
            "categories": np.frombuffer(json.dumps(self.categories).encode(), np.uint8),
            "labels": self.labels,
            "examples": self.examples,
            "example_rows": self.example_rows,
            "anchor_nodes": self.anchors.nodes,
            "anchor_starts": self.anchors.starts,
            "embedding": self.embedding,
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> FeatureTable:
        """Read-only mapped arrays are used as they are."""
        return cls(
            Graphs(arrays["nodes"], arrays["node_starts"]),
            arrays["textures"],
            tuple(json.loads(arrays["categories"].tobytes())),
            arrays["labels"],
            arrays["examples"],
            arrays["example_rows"],
            Graphs(arrays["anchor_nodes"], arrays["anchor_starts"]),
            arrays["embedding"],
        )

    def _embedding_by(self, anchors: Graphs) -> Halves:
        return self.embedding if self.anchors.same_as(anchors) else np.full((len(self), len(anchors)), np.nan, STORED)

    def _take(self, keep: NDArray[np.bool_]) -> FeatureTable:
        if keep.all():
            return self
        rows, kept_examples = np.flatnonzero(keep), keep[self.example_rows]
        return replace(
            self,
            graphs=self.graphs.take(rows),
            textures=self.textures[rows],
            labels=self.labels[rows],
            examples=self.examples[kept_examples],
            example_rows=rows.searchsorted(self.example_rows[kept_examples]).astype(np.uint32),
            embedding=self.embedding[rows],
        )

    def _with_fewer_examples(self) -> FeatureTable:
        letters = np.unique(self.example_rows)[::-1]
        labels = self.labels[letters]
        allowed = np.where(labels == UNLABELLED, _UNLABELLED_EXAMPLES, EXAMPLES_OF_A_CATEGORY)
        kept = np.isin(self.example_rows, letters[places_in_groups(labels) < allowed])
        return replace(self, examples=self.examples[kept], example_rows=self.example_rows[kept])


def shared_labels(
    tables: Sequence[FeatureTable], labels: Sequence[NDArray[np.uint32]]
) -> tuple[tuple[str | None, ...], NDArray[np.uint32]]:
    """Joins labels from several tables under one list of the categories that they use."""
    codes: dict[str | None, int] = {None: UNLABELLED}
    joined = [np.empty(0, np.uint32)]
    for table, own in zip(tables, labels, strict=True):
        recoded = np.zeros(len(table.categories), np.uint32)
        for label in np.flatnonzero(np.bincount(own)):
            recoded[label] = codes.setdefault(table.categories[label], len(codes))
        joined.append(recoded[own])
    return tuple(codes), np.concatenate(joined)


def places_in_groups(groups: NDArray[Any]) -> Rows:
    """For each item, how many of its group come before it."""
    order = groups.argsort(kind="stable")
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return places


def by_table(tables: Sequence[FeatureTable], rows: Rows) -> list[Rows]:
    """Splits rising row numbers that run on through all the tables into each table's own."""
    firsts = np.cumsum([0, *map(len, tables)])
    return [part - first for part, first in zip(np.split(rows, rows.searchsorted(firsts[1:-1])), firsts, strict=False)]


def sample_rows(tables: Sequence[FeatureTable], most: int) -> list[Rows]:
    """Each table's share of an even sample."""
    total = sum(map(len, tables))
    return by_table(tables, np.sort(np.random.default_rng(0).choice(total, min(total, most), replace=False)))


def _stacked(rows: Sequence[NDArray[Any]], width: int) -> Halves:
    return np.concatenate([np.empty((0, width)), *rows], dtype=STORED)
