from math import pi, radians

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import directed_hausdorff

from mailprint.retrieval.graph.distance import (
    angle_distance,
    cheapest_assignment,
    edges_of,
    node_distance,
    penalty,
    relative_difference,
)
from mailprint.retrieval.graph.graphs import Graphs, choose_anchors, set_median
from mailprint.retrieval.graph.search import Shortlist


def floats(values):
    return np.array(values, np.float32)


def node(x=0, y=0, foreground=1, moment=1, texture=(1,) * 6):
    return floats([x, y, foreground, moment, *texture])


def graph(*centres):
    """Each node has its own moment, so that the assignment is plain."""
    return np.array([node(x, y, moment=10**place) for place, (x, y) in enumerate(centres)])


def distance(a, b):
    return Graphs.of([a]).distances(Graphs.of([b])).item()


def test_relative_difference():
    assert relative_difference(1.0, 3.0) == 0.5
    assert relative_difference(0.0, 0.0) == 0


def test_node_distance_adds_foreground_moment_and_texture():
    a, b = node(9, 9, 1, 2, (1, 4, 0, 1, 1, 1)), node(0, 0, 3, 8, (2, 1, 0, 1, 1, 1))
    assert node_distance(a, b) == pytest.approx(2 / 4 + 6 / 10 + (1 - 1 / 2 * 1 / 4))


def test_an_edge_has_its_length_and_its_angles_at_both_ends():
    lengths, angles = edges_of(graph((0, 0), (4, 0), (0, 3)))
    assert [lengths[0, 1], lengths[0, 2], lengths[1, 2]] == [4, 3, 5]
    assert angles[0, 1] == pytest.approx([radians(36.8699), pi / 2])
    assert angles[1, 2] == pytest.approx([radians(36.8699), radians(53.1301)])


def test_angles_are_those_of_the_papers_arccosine():
    centres = np.random.default_rng(0).uniform(0, 200, (5, 2))
    unit = centres[None] - centres[:, None] + 1e-12
    unit /= np.linalg.norm(unit, axis=2, keepdims=True)
    expected = [np.arccos(unit[a, b] @ unit[a, other]) for a, b in ((1, 3), (3, 1)) for other in (0, 2, 4)]
    assert edges_of(graph(*centres))[1][1, 3] == pytest.approx(sorted(expected), abs=1e-5)


def test_angle_distance_is_hausdorffs_over_pi():
    assert angle_distance(floats([0, 1]), floats([0.25, 1, 3])) == pytest.approx(2 / pi)
    assert angle_distance(floats([]), floats([1])) == 0
    rng = np.random.default_rng(0)
    for _ in range(50):
        a, b = (np.sort(floats(rng.integers(0, 9, rng.integers(1, 12)) / 3)) for _ in range(2))
        expected = max(directed_hausdorff(x[:, None], y[:, None])[0] for x, y in ((a, b), (b, a)))
        assert angle_distance(a, b) == pytest.approx(expected / pi)


def test_the_assignment_is_as_cheap_as_scipys():
    rng = np.random.default_rng(0)
    for _ in range(300):
        rows = rng.integers(1, 9)
        cost = floats(rng.integers(0, 12, (rows, rng.integers(rows, 9))))
        columns = cheapest_assignment(cost)
        assert len(set(columns)) == rows
        assert cost[np.arange(rows), columns].sum() == cost[linear_sum_assignment(cost)].sum()


def test_the_penalty_counts_nodes_and_edges_either_way():
    assert penalty(3, 5) == penalty(5, 3) == 2 + (10 - 3)


def test_graph_distance_adds_nodes_edges_and_penalty():
    pair, triple = graph((0, 0), (2, 0)), graph((0, 0), (6, 0), (0, 5))
    pair[0] = node(foreground=1.5)
    assert distance(pair, triple) == distance(triple, pair) == pytest.approx(0.5 / 2.5 + 4 / 8 + (1 + 2))


def test_edges_count_whatever_the_order_of_the_nodes():
    square, stretched = graph((0, 0), (4, 0), (0, 4)), graph((0, 0), (4, 0), (0, 12))
    lengths = 8 / 16 + (160**0.5 - 32**0.5) / (160**0.5 + 32**0.5)
    angles = 3 * (np.arctan(3) - pi / 4) / pi
    # Each edge has an angle of 45 degrees that became 71.6 or 18.4.
    assert distance(square, stretched[::-1]) == pytest.approx(lengths + angles, rel=1e-5)


def test_a_half_turn_changes_nothing():
    centres = np.array([(10, 20), (150, 30), (90, 80), (20, 95)])
    assert distance(graph(*centres), graph(*(200 - centres))) == pytest.approx(0, abs=1e-5)


def test_the_set_median_is_the_graph_in_the_middle():
    assert set_median(Graphs.of([graph((0, 0), (length, 0)) for length in (1, 90, 5, 4, 30)])) == 2


def test_anchors_are_the_medians_of_the_most_populous_node_counts():
    pairs = [graph((0, 0), (length, 0)) for length in (1, 5, 30)]
    graphs = Graphs.of([graph((0, 0), (1, 0), (0, 1)), *pairs, graph((3, 3)), graph((3, 3))])
    assert choose_anchors(graphs, 2).same_as(Graphs.of([pairs[1], graph((3, 3))]))
    assert sorted(choose_anchors(graphs, 4).sizes()) == [1, 2, 2, 3]
    assert len(choose_anchors(graphs, 9)) == len(graphs)


def test_the_shortlist_is_a_ratio_between_a_floor_and_a_cap():
    assert [Shortlist().size(letters) for letters in (10, 300, 17_156, 10**6)] == [10, 200, 5147, 6000]
