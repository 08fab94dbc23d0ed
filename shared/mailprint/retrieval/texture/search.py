"""The texture paper's retrieval: classify the query, then rank its category by Euclidean distance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.features import TEXTURE_WIDTH, Features
from mailprint.retrieval.feature_table import FeatureTable, Halves, places_in_groups, sample_rows, shared_labels
from mailprint.retrieval.graph.distance import Rows
from mailprint.retrieval.texture.classify import Labels, Scale, Subset, select_features, votes
from mailprint.vision.glcm import FEATURES

ALL_FEATURES: Subset = tuple(range(TEXTURE_WIDTH))
PAPER_FEATURES: Subset = tuple(
    map(
        FEATURES.index,
        ("contrast", "entropy", "cluster prominence", "variance", "difference variance", "information measure 2"),
    )
)
_SCALE_SAMPLE = 5000
_SELECTION_CATEGORIES = 16
_SELECTION_LETTERS = 128  # selection costs the square of their regions, some hundreds of times


@dataclass(frozen=True)
class _Examples:
    textures: Halves
    categories: tuple[str | None, ...]
    labels: Labels
    letters: Rows

    @classmethod
    def of(cls, tables: Sequence[FeatureTable]) -> _Examples:
        firsts = np.cumsum([0, *map(len, tables)])
        return cls(
            np.concatenate([table.examples for table in tables]),
            *shared_labels(tables, [table.labels[table.example_rows] for table in tables]),
            np.concatenate([table.example_rows + first for table, first in zip(tables, firsts, strict=False)]),
        )


@dataclass(frozen=True)
class TextureModel:
    letter_scale: Scale
    region_scale: Scale
    features: Subset = PAPER_FEATURES

    @classmethod
    def scaled_to(cls, tables: Sequence[FeatureTable]) -> TextureModel:
        """Z-scores from the stored letters, with the paper's six features."""
        sample = [table.textures[rows] for table, rows in zip(tables, sample_rows(tables, _SCALE_SAMPLE), strict=True)]
        letter_scale, regions = Scale.of(np.concatenate(sample)), np.concatenate([table.examples for table in tables])
        return cls(letter_scale, Scale.of(regions) if len(regions) else letter_scale)

    @classmethod
    def learn(cls, tables: Sequence[FeatureTable]) -> TextureModel:
        """Also selects the six features that best tell the categories apart, if there are any to tell apart."""
        model, examples = cls.scaled_to(tables), _Examples.of(tables)
        letters, firsts = np.unique(examples.letters, return_index=True)
        labels = examples.labels[firsts]
        counts = np.bincount(labels)
        commonest = [label for label in np.argsort(-counts)[:_SELECTION_CATEGORIES] if counts[label] > 1]
        if len(commonest) < 2:
            return model
        sample = np.isin(labels, commonest) & (places_in_groups(labels) < _SELECTION_LETTERS // len(commonest))
        used = np.isin(examples.letters, letters[sample])
        z_scores = model.region_scale.z_scores(examples.textures[used], ALL_FEATURES)
        dense_labels = np.unique(examples.labels[used], return_inverse=True)[1].astype(np.uint32)
        selected = select_features(z_scores, dense_labels, examples.letters[used], len(PAPER_FEATURES))
        return replace(model, features=selected)


def classify(query: Features, tables: Sequence[FeatureTable], model: TextureModel) -> str | None:
    """The category that the query's regions vote for. None if they most resemble letters that have no category."""
    examples = _Examples.of(tables)
    if len(examples.categories) == 1:
        return None
    asked, known = (
        model.region_scale.z_scores(textures, model.features) for textures in (query.region_textures, examples.textures)
    )
    distances = np.stack([np.linalg.norm(known - region, axis=1) for region in asked])
    return examples.categories[int(votes(distances, examples.labels).sum(axis=0).argmax())]


def nearest_textures(
    query: Features, tables: Sequence[FeatureTable], model: TextureModel, category: str | None = None
) -> tuple[Rows, Floats]:
    """The letters of a category, or all, and their distances (22). Row numbers run on through the tables."""
    asked = model.letter_scale.z_scores(query.texture, model.features)
    rows, distances, first = [np.empty(0, np.int64)], [np.empty(0, np.float32)], 0
    for table in tables:
        if category is None or category in table.categories:
            own = np.flatnonzero(table.labels == table.categories.index(category)) if category is not None else None
            textures = table.textures if own is None else table.textures[own]
            offsets = model.letter_scale.z_scores(textures, model.features) - asked
            rows.append(first + (np.arange(len(table)) if own is None else own))
            distances.append(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))
        first += len(table)
    return np.concatenate(rows), np.concatenate(distances)
