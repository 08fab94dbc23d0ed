"""Chooses the mixtures of cosine terms whose signs make a code, by discriminant analysis on two passes of a letter."""

from functools import partial

import numpy as np
import scipy.linalg

from mailprint.record.arrays import Floats
from mailprint.retrieval.fingerprint.index.codes import BITS, INVERTED, cosine_terms, keypoints
from mailprint.retrieval.fingerprint.measure.overlay import to_query
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.query import Query
from mailprint.runtime.parallel import in_parallel
from mailprint.simulate.canvas import pick, seeded
from mailprint.simulate.designs import envelope
from mailprint.simulate.profiles import Kind
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.ink import extract_ink
from mailprint.vision.layer import halved
from training.mail import random_profile
from training.spots import Pass

Terms = tuple[Floats, Floats]
"""The unit-length cosine terms at the keypoints that two passes of one region share."""

_KINDS: tuple[Kind, ...] = ("bulk", "window", "serial", "inbound", "reply", "handwritten")
_CONDITIONS = {"bilevel": 0.15, "other_dpi": 0.3, "creased": 0.2}
_SAME_POINT = 2.5  # coarse pixels
_FEWEST_POINTS = 10


def _paired_terms(seed: int, number: int) -> list[Terms]:
    rng, key = seeded("projection", seed, number), f"projection {seed} {number}"
    profile = random_profile(rng)
    letter = envelope(pick(rng, _KINDS), key, profile).letter(0)
    first, second = (Pass.of(letter, _CONDITIONS, f"{key} {turn}", profile).face for turn in range(2))
    try:
        ink = extract_ink(first)
    except TooLittleInk:
        return []
    placement, found = Placement(ink, Query(second), False, np.empty((0, 4), np.float32)), []
    for region in (region for region in ink.regions if not region.is_two_toned and region.sort in second.cells):
        overlay, shown = placement.overlay(region), second.layer(region.sort).coarse
        stored, theirs = halved(overlay.fine), keypoints(shown, second.cells[region.sort].inked)[0]
        ours = keypoints(stored)[0]
        apart = np.linalg.norm(to_query(ours.round().astype(np.int64), overlay.alignment)[:, None] - theirs, axis=2)
        shared = apart.min(axis=1, initial=np.inf) < _SAME_POINT
        if overlay.alignment.similarity.any() and shared.sum() >= _FEWEST_POINTS:
            terms = cosine_terms(stored, ours[shared]), cosine_terms(shown, theirs[apart.argmin(axis=1)[shared]])
            own, other = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in terms)
            found.append((own, other))
    return found


def collect(seed: int, letters: int) -> list[Terms]:
    return [terms for found in in_parallel(partial(_paired_terms, seed), letters) for terms in found]


def fit(regions: list[Terms]) -> tuple[Floats, str]:
    """What a whole region shares (its font, its line spacing) counts as noise: a mailing shares it too."""
    within = np.concatenate([first - first.mean(axis=0) for first, _ in regions])
    between = np.concatenate([first - second for first, second in regions])
    signal, noise = within.T @ within / len(within), between.T @ between / len(between)
    means = np.array([first.mean(axis=0) for first, _ in regions])
    noise += 2 * means.T @ means / len(means)
    projection = np.zeros((len(INVERTED), 2 * BITS), np.float32)
    reports = []
    for word, terms in enumerate((~INVERTED, INVERTED)):
        part = np.ix_(terms, terms)
        ratios, mixtures = scipy.linalg.eigh(signal[part], noise[part])
        reports.append(f"from {ratios[-1]:.1f} to {ratios[-BITS]:.1f}")
        projection[terms, word * BITS : (word + 1) * BITS] = mixtures[:, ::-1][:, :BITS]
    return projection, f"signal to noise {' and '.join(reports)}"
