from math import exp, log, sqrt

import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops

from mailprint.record.arrays import MM
from mailprint.record.features import FOREGROUND, Features, X, Y
from mailprint.vision.attributes import MAX_NODES, Region, measure_regions, moment_and_texture
from mailprint.vision.glcm import FEATURES, cooccurrences, texture_features

IN_SCIKIT_IMAGE = {
    "energy": "ASM",
    "contrast": "contrast",
    "correlation": "correlation",
    "variance": "variance",
    "homogeneity": "homogeneity",
    "entropy": "entropy",
    "dissimilarity": "dissimilarity",
}

# The matrix is [[1/2, 1/8], [1/8, 1/4]]: its margins are 5/8 and 3/8, its sums 1/2, 1/4, 1/4, its differences 3/4, 1/4.
MARGIN_ENTROPY = -(5 / 8 * log(5 / 8) + 3 / 8 * log(3 / 8))
ENTROPY = 1.75 * log(2)
BY_HAND = {
    "energy": 11 / 32,
    "contrast": 1 / 4,
    "correlation": 7 / 15,
    "variance": 15 / 64,
    "homogeneity": 7 / 8,
    "sum average": 3 / 4,
    "sum variance": 11 / 16,
    "sum entropy": 1.5 * log(2),
    "entropy": ENTROPY,
    "difference variance": 3 / 16,
    "difference entropy": -(3 / 4 * log(3 / 4) + 1 / 4 * log(1 / 4)),
    "information measure 1": (ENTROPY - 2 * MARGIN_ENTROPY) / MARGIN_ENTROPY,
    "information measure 2": sqrt(1 - exp(-2 * (2 * MARGIN_ENTROPY - ENTROPY))),
    "autocorrelation": 1 / 4,
    "dissimilarity": 1 / 4,
    "cluster shade": 9 / 32,
    "cluster prominence": 197 / 256,
    "maximum probability": 1 / 2,
}


@pytest.mark.parametrize("name", FEATURES)
def test_each_feature_of_a_small_matrix(name):
    features = texture_features(np.array([[[4.0, 1.0], [1.0, 2.0]]]))
    assert features[0, FEATURES.index(name)] == pytest.approx(BY_HAND[name])


@pytest.mark.parametrize("levels", [np.random.default_rng(0).integers(0, 16, (23, 31)), np.full((5, 5), 3)])
def test_matrices_and_features_agree_with_scikit_image(levels):
    levels = levels.astype(np.uint8)
    theirs = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 16, symmetric=True)
    ours = cooccurrences(levels, 16)
    assert np.array_equal(ours, theirs[:, :, 0].transpose(2, 0, 1))
    for name, their_name in IN_SCIKIT_IMAGE.items():
        assert texture_features(ours)[:, FEATURES.index(name)] == pytest.approx(graycoprops(theirs, their_name)[0])


def test_a_region_one_pixel_high_has_only_its_level_direction():
    features = texture_features(cooccurrences(np.array([[0, 1, 0]], np.uint8), 2))
    assert features[0].any()
    assert not features[1:].any()


def test_moment_and_texture_of_stripes():
    stripes = np.tile(
        np.array([0, 32], np.uint8), (4, 2)
    )  # levels 0 and 2, which alternate in three directions of four
    expected = [256, log(2), 0, 3, sqrt(3), 0.4, sqrt(0.12)]
    assert moment_and_texture(stripes) == pytest.approx(expected, abs=1e-6)


def test_nodes_have_their_share_of_the_foreground_and_their_centres():
    small, large = Region(10, 20, np.full((5, 5), 255, np.uint8)), Region(50, 0, np.full((5, 15), 255, np.uint8))
    nodes = measure_regions([small, large]).nodes
    assert nodes[:, FOREGROUND] == pytest.approx([0.75, 0.25])
    assert nodes[:, [X, Y]] * MM / 4 == pytest.approx(np.array([[57, 2], [12, 22]]))


def test_specks_and_surplus_regions_are_no_nodes():
    block, speck = Region(0, 0, np.full((9, 9), 200, np.uint8)), Region(0, 0, np.full((2, 2), 200, np.uint8))
    assert len(measure_regions([block, speck]).nodes) == 1
    assert len(measure_regions([block] * 24).nodes) == MAX_NODES
    assert len(measure_regions([Region(0, 0, np.zeros((9, 9), np.uint8))]).nodes) == 0


def test_features_survive_the_record_and_stay_finite():
    features = measure_regions([Region(0, 0, np.random.default_rng(1).integers(0, 256, (9, 9), np.uint8))] * MAX_NODES)
    features.texture[16] = 1e6
    data = features.to_bytes()
    stored = Features.from_bytes(data)
    assert len(data) == 484
    assert stored.nodes == pytest.approx(features.nodes, rel=1e-3)
    assert stored.region_textures == pytest.approx(features.region_textures, rel=1e-3)
    assert np.isfinite(stored.texture).all()
