"""Finds the straight edges of labels, panels and windows: where the ground's tone steps, however slightly."""

import cv2
import numpy as np

from mailprint.record.arrays import Pixels

_LEAST_STEP = 0.02  # of the lighter of ground and ink: on a dark ground, the blur of light print makes steps too
_ALONG = np.full(5, 1 / 5, np.float32)
_STEP = np.array([-1, 0, 1], np.float32)
_STEP_LESS_SLOPE = np.array([0.5, 0, -1.5, 0, 1.5, 0, -0.5], np.float32)  # light changes too, but not at once
_SHORTEST = np.ones((9, 1), np.uint8)  # in cells


def straight_edges(tones: Pixels, white: Pixels, grain: int) -> Pixels:
    """1 for the cell on either side of each edge. `tones` and `white` are a layer's, for each cell."""
    least = cv2.convertScaleAbs(cv2.max(tones, white), alpha=_LEAST_STEP, beta=grain / 4)
    edges = np.zeros_like(tones)
    for line, filters in (
        (_SHORTEST, ((_STEP, _ALONG), (_STEP_LESS_SLOPE, _ALONG))),
        (_SHORTEST.T, ((_ALONG, _STEP), (_ALONG, _STEP_LESS_SLOPE))),
    ):
        step, abrupt = (cv2.convertScaleAbs(cv2.sepFilter2D(tones, cv2.CV_32F, x, y)) for x, y in filters)
        edges |= cv2.morphologyEx((cv2.min(step, abrupt) > least).view(np.uint8), cv2.MORPH_OPEN, line)
    return edges
