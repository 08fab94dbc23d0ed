import numpy as np
import pytest

from mailprint.record.features import Features
from mailprint.retrieval.feature_table import FeatureTable
from mailprint.retrieval.texture.classify import Scale, floating_forward_selection, select_features, votes
from mailprint.retrieval.texture.search import PAPER_FEATURES, TextureModel, nearest_textures


def test_z_scores():
    scale = Scale.of(np.array([[1, 7, 10], [3, 7, 30]], np.float16))
    assert scale.z_scores(np.array([5, 7, 10], np.float32), (0, 1, 2)) == pytest.approx([3, 0, -1])


def test_distance_is_euclidean_on_the_chosen_features():
    def letter(*texture):
        return Features(np.pad(np.float32(texture), (0, 15)), np.empty((0, 10)), np.empty((0, 18)))

    table = FeatureTable.build([letter(3, 4, 99).to_bytes(), letter(1, 0, 0).to_bytes()], [None, None])
    unit = Scale(np.zeros(18, np.float32), np.ones(18, np.float32))
    assert nearest_textures(letter(0, 0, 0), [table], TextureModel(unit, unit, (0, 1)))[1].tolist() == [5, 1]
    assert TextureModel.learn([table]).features == PAPER_FEATURES


def test_the_five_nearest_vote_by_their_nearness():
    distances = np.array([[0.48, 0.98, 0.98, 0.98, 1.98, 2.5]])
    assert votes(distances, np.array([0, 1, 1, 1, 0, 2], np.uint32))[0] == pytest.approx([2.5, 3, 0])


def test_floating_search_drops_the_feature_that_was_best_alone():
    merits = {(0,): 5, (0, 1): 6, (1, 2): 9, (0, 1, 2): 10}
    assert floating_forward_selection(lambda subset: merits.get(subset, 0), 5, 2) == (1, 2)


def test_selection_finds_the_features_that_carry_the_category():
    rng = np.random.default_rng(0)
    labels = np.arange(120, dtype=np.uint32) % 4
    samples = rng.standard_normal((120, 8), np.float32)
    samples[:, [2, 5]] = 0.2 * samples[:, [2, 5]] + 2 * np.stack([labels % 2, labels // 2], axis=1)
    assert select_features(samples, labels, np.arange(120), 2) == (2, 5)
