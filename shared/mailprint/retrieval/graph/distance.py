"""The distance between two region graphs. Numbers in brackets are the graph paper's equations.

A graph is given by its nodes, one row each (see `mailprint.record.features`); its edges follow from their centres.
"""

import math

import numpy as np
from numpy.typing import NDArray

from mailprint.record.arrays import Floats
from mailprint.record.features import FOREGROUND, MOMENT, TEXTURE, X, Y
from mailprint.record.jit import kernel

Rows = NDArray[np.int64]
Edges = tuple[Floats, Floats]
"""For nodes i < j: the length of their edge at [i, j], and its angles in rising order at [i, j, :]."""

_FAR = 1e30  # the kernels are compiled on the promise that no value is infinite


@kernel
def relative_difference(a: float, b: float) -> float:
    """(11), with 0/0 as 0."""
    return abs(a - b) / (a + b) if a + b > 0 else 0.0


@kernel
def node_distance(a: Floats, b: Floats) -> float:
    """(11) to (13), with 0/0 as 1 in (12)."""
    likeness = 1.0
    for column in range(TEXTURE, len(a)):
        if max(a[column], b[column]) > 0:
            likeness *= min(a[column], b[column]) / max(a[column], b[column])
    return relative_difference(a[FOREGROUND], b[FOREGROUND]) + relative_difference(a[MOMENT], b[MOMENT]) + 1 - likeness


@kernel
def edges_of(nodes: Floats) -> Edges:
    """(6) to (10). The angle between two edges is the difference of their bearings, which equals (9)."""
    count = len(nodes)
    lengths, bearings = np.zeros((count, count), np.float32), np.zeros((count, count), np.float32)
    for i in range(count):
        for j in range(i + 1, count):
            across, down = nodes[j, X] - nodes[i, X], nodes[j, Y] - nodes[i, Y]
            lengths[i, j] = math.sqrt(across**2 + down**2)
            bearings[i, j] = math.atan2(down, across)
            bearings[j, i] = bearings[i, j] - math.copysign(math.pi, bearings[i, j])
    angles = np.empty((count, count, max(2 * (count - 2), 0)), np.float32)
    for i in range(count):
        for j in range(i + 1, count):
            filled = 0
            for other in range(count):
                if other != i and other != j:
                    for end, far_end in ((i, j), (j, i)):
                        turn = abs(bearings[end, far_end] - bearings[end, other])
                        angle, place = min(turn, 2 * math.pi - turn), filled
                        while place > 0 and angles[i, j, place - 1] > angle:  # far quicker than sort() for a handful
                            angles[i, j, place] = angles[i, j, place - 1]
                            place -= 1
                        angles[i, j, place] = angle
                        filled += 1
    return lengths, angles


@kernel
def _directed_hausdorff(a: Floats, b: Floats) -> float:
    worst, nearest = 0.0, 0
    for angle in a:
        while nearest + 1 < len(b) and abs(b[nearest + 1] - angle) <= abs(b[nearest] - angle):
            nearest += 1
        worst = max(worst, abs(b[nearest] - angle))
    return worst


@kernel
def angle_distance(a: Floats, b: Floats) -> float:
    """(14) to (16) on sorted angles, divided by pi. It is left out where a graph is too small to have angles."""
    if len(a) == 0 or len(b) == 0:
        return 0.0
    return max(_directed_hausdorff(a, b), _directed_hausdorff(b, a)) / math.pi


@kernel
def penalty(nodes: int, other_nodes: int) -> int:
    """(19) for complete graphs."""
    return abs(nodes - other_nodes) + abs(nodes * (nodes - 1) - other_nodes * (other_nodes - 1)) // 2


@kernel
def cheapest_assignment(cost: Floats) -> Rows:
    """The column of each row, by the Hungarian method. There are at least as many columns as rows.

    SciPy's solver cannot be called from a compiled loop, and a call to it costs more than a whole graph distance.
    """
    rows, columns = cost.shape
    row_price, column_price, slack = np.zeros(rows), np.zeros(columns + 1), np.empty(columns + 1)
    holder, came_from = np.full(columns + 1, -1), np.zeros(columns + 1, np.int64)
    reached = np.empty(columns + 1, np.bool_)
    for row in range(rows):
        column, holder[columns] = columns, row  # a spare column roots the search for a free one
        slack[:], reached[:] = _FAR, False
        while holder[column] >= 0:
            reached[column] = True
            step, cheapest = _FAR, 0
            for other in range(columns):
                if not reached[other]:
                    reduced = cost[holder[column], other] - row_price[holder[column]] - column_price[other]
                    if reduced < slack[other]:
                        slack[other], came_from[other] = reduced, column
                    if slack[other] < step:
                        step, cheapest = slack[other], other
            for other in range(columns + 1):
                if reached[other]:
                    row_price[holder[other]] += step
                    column_price[other] -= step
                else:
                    slack[other] -= step
            column = cheapest
        while column != columns:
            holder[column] = holder[came_from[column]]
            column = came_from[column]
    assigned = np.empty(rows, np.int64)
    for column in range(columns):
        if holder[column] >= 0:
            assigned[holder[column]] = column
    return assigned


@kernel
def graph_distance(a: Floats, a_edges: Edges, b: Floats, b_edges: Edges) -> float:
    """(20): the assigned nodes' distances, the distances (17) of the edges between them (18), and the penalty."""
    if len(a) > len(b):
        a, a_edges, b, b_edges = b, b_edges, a, a_edges
    cost = np.empty((len(a), len(b)), np.float32)
    for i in range(len(a)):
        for j in range(len(b)):
            cost[i, j] = node_distance(a[i], b[j])
    partner = cheapest_assignment(cost)
    total = float(penalty(len(a), len(b)))
    for i in range(len(a)):
        total += cost[i, partner[i]]
        for j in range(i + 1, len(a)):
            first, second = min(partner[i], partner[j]), max(partner[i], partner[j])
            total += relative_difference(a_edges[0][i, j], b_edges[0][first, second])
            total += angle_distance(a_edges[1][i, j], b_edges[1][first, second])
    return total


@kernel
def distance_matrix(nodes: Floats, starts: Rows, other_nodes: Floats, other_starts: Rows) -> Floats:
    """Every graph of one run against every graph of another, which should be the shorter.

    Graph `i` of a run is `nodes[starts[i] : starts[i + 1]]`.
    """
    others = [other_nodes[other_starts[j] : other_starts[j + 1]] for j in range(len(other_starts) - 1)]
    other_edges = [edges_of(other) for other in others]
    distances = np.empty((len(starts) - 1, len(others)), np.float32)
    for i in range(len(distances)):
        graph = nodes[starts[i] : starts[i + 1]]
        edges = edges_of(graph)
        for j in range(len(others)):
            distances[i, j] = graph_distance(graph, edges, others[j], other_edges[j])
    return distances
