"""Chooses the mixtures of cosine terms whose signs make a code, by discriminant analysis on photographed cards."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import scipy.linalg
from cards import draw_card
from examples import photograph

from mailprint.record.arrays import COARSE, Floats
from mailprint.retrieval.fingerprint.codes import BITS, INVERTED, cosine_terms, keypoints
from mailprint.retrieval.fingerprint.overlay import MARGIN, Overlay
from mailprint.retrieval.fingerprint.query import Query
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.ink import extract_ink

_SAME_POINT = 2.5  # coarse pixels


def paired_terms(seed: int) -> tuple[Floats, Floats] | None:
    """The unit-length terms at the keypoints that two photographs of one card share."""
    random = np.random.default_rng([seed, 1])
    card = draw_card(random)
    try:
        region = extract_ink(photograph(card.first, random, distorted=False)).by_address_likeness()[0]
    except TooLittleInk:
        return None
    face = photograph(card.first, random, distorted=True)
    corner = np.array(region.box[:2], np.float32) / COARSE - MARGIN
    overlay = Overlay.of(region.darkness, Query(face), np.empty((0, 4), np.float32), corner)
    stored = cv2.resize(overlay.fine, None, fx=1 / COARSE, fy=1 / COARSE, interpolation=cv2.INTER_AREA)
    ours, theirs = keypoints(stored)[0], keypoints(face.coarse, face.inked)[0]
    if overlay.alignment.found_share < 0.8 or region.print_share < 80 or not len(theirs):
        return None
    apart = np.linalg.norm(overlay.to_query(np.int64(ours.round()))[:, None] - theirs, axis=2)
    shared = apart.min(axis=1) < _SAME_POINT
    if shared.sum() < 10:
        return None
    first, second = cosine_terms(stored, ours[shared]), cosine_terms(face.coarse, theirs[apart.argmin(axis=1)[shared]])
    return first / np.linalg.norm(first, axis=1, keepdims=True), second / np.linalg.norm(second, axis=1, keepdims=True)


def fit(cards: list[tuple[Floats, Floats]]) -> Floats:
    """What a whole card shares (its font, its line spacing) counts as noise: a mailing shares it too."""
    within = np.concatenate([first - first.mean(axis=0) for first, _ in cards])
    between = np.concatenate([first - second for first, second in cards])
    signal, noise = within.T @ within / len(within), between.T @ between / len(between)
    means = np.array([first.mean(axis=0) for first, _ in cards])
    noise += 2 * means.T @ means / len(means)
    projection = np.zeros((len(INVERTED), 2 * BITS), np.float32)
    for word, terms in enumerate((~INVERTED, INVERTED)):
        part = np.ix_(terms, terms)
        ratios, mixtures = scipy.linalg.eigh(signal[part], noise[part])
        print("signal to noise", ratios[::-1][:BITS:4].round(1))
        projection[terms, word * BITS : (word + 1) * BITS] = mixtures[:, ::-1][:, :BITS]
    return projection


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projection", type=Path)
    parser.add_argument("--cards", type=int, default=1500)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    np.save(arguments.projection, fit([card for seed in range(arguments.cards) if (card := paired_terms(seed))]))


if __name__ == "__main__":
    main()
