"""What the anchor service learns from the stored letters for the `graph` and `texture` methods."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgpack
import numpy as np

from mailprint.record.features import NODE_WIDTH, STORED
from mailprint.retrieval.feature_table import FeatureTable, sample_rows
from mailprint.retrieval.graph.graphs import Graphs, choose_anchors
from mailprint.retrieval.texture.classify import Scale
from mailprint.retrieval.texture.search import TextureModel

ANCHORS = 9
_ANCHOR_SAMPLE = 5000
_GROWTH = 2  # new anchors cost an embedding of every letter, so they wait until the store has changed this much


@dataclass(frozen=True)
class Model:
    anchors: Graphs
    texture: TextureModel
    letters: int
    """How many were stored when the anchors were chosen."""
    anchors_wanted: int
    categories: bytes
    """A digest of those that the features were selected for."""

    @classmethod
    def learn(cls, tables: Sequence[FeatureTable], anchors: int = ANCHORS) -> Model:
        """The tables must hold at least one letter. Large ones are sampled."""
        rows = sample_rows(tables, _ANCHOR_SAMPLE)
        sample = Graphs.joined([table.graphs.take(own) for table, own in zip(tables, rows, strict=True)])
        letters = sum(map(len, tables))
        return cls(choose_anchors(sample, anchors), TextureModel.learn(tables), letters, anchors, _digest(tables))

    def renewed(self, tables: Sequence[FeatureTable]) -> Model:
        """This model itself, unless the store has doubled or halved, or its categories have changed."""
        letters = sum(map(len, tables))
        if not letters:
            return self
        if not self.letters / _GROWTH < letters < self.letters * _GROWTH:
            return self.learn(tables, self.anchors_wanted)
        if _digest(tables) != self.categories:
            return replace(self, texture=TextureModel.learn(tables), categories=_digest(tables))
        return self

    def to_bytes(self) -> bytes:
        scales = (self.texture.letter_scale, self.texture.region_scale)
        fields = {
            "anchor_nodes": self.anchors.nodes.tobytes(),
            "anchor_starts": self.anchors.starts.tolist(),
            "scales": [[scale.mean.tolist(), scale.deviation.tolist()] for scale in scales],
            "features": self.texture.features,
            "letters": self.letters,
            "anchors_wanted": self.anchors_wanted,
            "categories": self.categories,
        }
        return bytes(msgpack.packb(fields, use_single_float=True))

    @classmethod
    def from_bytes(cls, data: bytes) -> Model:
        fields = msgpack.unpackb(data)
        nodes = np.frombuffer(fields["anchor_nodes"], STORED).reshape(-1, NODE_WIDTH)
        letter_scale, region_scale = (Scale(*np.array(scale, np.float32)) for scale in fields["scales"])
        return cls(
            Graphs(nodes, np.array(fields["anchor_starts"], np.uint32)),
            TextureModel(letter_scale, region_scale, tuple(fields["features"])),
            fields["letters"],
            fields["anchors_wanted"],
            fields["categories"],
        )


def _digest(tables: Sequence[FeatureTable]) -> bytes:
    names = {name for table in tables for name in table.categories if name is not None}
    return hashlib.blake2b(json.dumps(sorted(names)).encode(), digest_size=8).digest()
