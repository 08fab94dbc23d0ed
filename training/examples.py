"""Photographs cards, runs them through the matcher's own alignment, and labels the spots that it picks."""

import argparse
from contextlib import suppress
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from cards import DPI, HEIGHT, MM, WIDTH, Card, Random, draw_card, smooth_noise

from mailprint.record.arrays import COARSE, INK_DPI, Floats, Pixels
from mailprint.record.ink import Region
from mailprint.retrieval.fingerprint.judge import CHANGED, COVERED, SAME
from mailprint.retrieval.fingerprint.overlay import MARGIN, Overlay
from mailprint.retrieval.fingerprint.query import Query
from mailprint.vision.decode import Scan
from mailprint.vision.errors import TooLittleInk
from mailprint.vision.face import Face, face_within
from mailprint.vision.ink import extract_ink
from mailprint.vision.outline import Outline

SCALE = 127
"""Patches run from 0 to 2, and are saved as bytes."""
_MOST_SPOTS = 40
_KEPT = {SAME: 0.4, CHANGED: 1, COVERED: 0.5}  # the commonest and easiest spots are thinned
_LEAST_CHANGE = 0.1 * MM**2  # less than this is an I against an l, which no camera shows


def photograph(reflectance: Floats, random: Random, distorted: bool) -> Face:
    """Without `distorted` the face's positions are the card's."""
    dpi = float(random.choice([150, 180, 200, 240, 300], p=[0.2, 0.05, 0.55, 0.1, 0.1]))
    blur = random.uniform(0.05, 0.14) if random.random() < 0.8 else random.uniform(0.14, 0.2)
    size = round(WIDTH * dpi / DPI), round(HEIGHT * dpi / DPI)
    skew = random.uniform(-0.06, 0.06)
    angle = skew + distorted * random.normal(0, 0.012)
    rows, columns = np.indices(size[::-1], np.float32)
    across, down = (columns + 0.5 - size[0] / 2) * DPI / dpi, (rows + 0.5 - size[1] / 2) * DPI / dpi
    if distorted:
        bulge = random.choice([0.05, 0.3]) * MM
        across = across * random.uniform(0.98, 1.02) + bulge * smooth_noise(random, rows.shape, 1.1 * dpi)
        down = down + bulge * smooth_noise(random, rows.shape, 1.1 * dpi)
    cos, sin = np.cos(angle), np.sin(angle)
    xs, ys = cos * across + sin * down + WIDTH / 2 - 0.5, cos * down - sin * across + HEIGHT / 2 - 0.5
    optics = cv2.GaussianBlur(reflectance, (0, 0), blur * MM)
    image = cv2.remap(optics, np.float32(xs), np.float32(ys), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    if random.random() < 0.3:  # a window's film
        glare = (random.uniform(0.05, 0.2) + 0.1 * smooth_noise(random, image.shape, dpi)).clip(0, 0.5)
        image += (1 - image) * glare
    if random.random() < 0.2:
        turn = random.uniform(0, np.pi)
        offset = np.float32((across * np.cos(turn) + down * np.sin(turn)) / MM + random.uniform(-15, 15))
        image *= 1 - random.uniform(0.05, 0.35) * np.exp(-np.abs(offset) / np.where(offset > 0, 3, 0.4))
    image[random.integers(len(image))] *= random.uniform(0.8, 1)
    white = random.uniform(100, 245)
    image = white * image.clip(0) ** random.uniform(0.75, 1.3)
    image += random.uniform(1, 5 if random.random() < 0.8 else 9) * random.standard_normal(image.shape, np.float32)
    grey = image.clip(0, 255).astype(np.uint8)
    if random.random() < 0.22:
        grey = np.uint8(255) * (grey > white * random.uniform(0.6, 0.82))
    else:
        grey = cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(40, 95))])[1], 0)
    outline = Outline((size[0] / 2, size[1] / 2), (WIDTH * dpi / DPI, HEIGHT * dpi / DPI), skew, True)
    return face_within(Scan(grey, dpi), outline)


def label(card: Card, x: int, y: int) -> int | None:
    """None where the spot is too near a difference to call either way."""

    def area(mask: Floats, reach_mm: float) -> float:
        reach = round(reach_mm * MM)
        return float(mask[max(y - reach, 0) : max(y + reach, 0), max(x - reach, 0) : max(x + reach, 0)].sum())

    if area(card.covered, 0.5) > 0.5 * MM**2:
        return COVERED
    if area(card.covered, 1.2):
        return None
    if area(card.changed, 1.2) >= _LEAST_CHANGE:
        return CHANGED
    return None if area(card.changed, 2.2) else SAME


def examples(seed: int) -> tuple[list[Pixels], list[int]]:
    random = np.random.default_rng(seed)
    card = draw_card(random)
    patches, labels = [], []
    regions: list[Region] = []
    for _ in range(2):
        with suppress(TooLittleInk):
            regions += extract_ink(photograph(card.first, random, distorted=False)).regions
    queries = [Query(photograph(card.second, random, distorted=True)) for _ in range(2)]
    for region, query in product(regions, queries):
        corner = np.array(region.box[:2], np.float32) / COARSE - MARGIN
        overlay = Overlay.of(region.darkness, query, np.empty((0, 4), np.float32), corner)
        if overlay.alignment.found_share < 0.25:
            continue
        spots = overlay.spots()
        spots = spots[random.permutation(len(spots))[:_MOST_SPOTS]]
        kinds = [label(card, x, y) for x, y in np.int64((spots + corner + 0.5) * COARSE * DPI / INK_DPI)]
        kept = [index for index, kind in enumerate(kinds) if kind is not None and random.random() < _KEPT[kind]]
        patches += list((overlay.patches(spots[kept]) * SCALE).round().astype(np.uint8))
        labels += [kinds[index] for index in kept]
    return patches, labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0, help="number of the first file")
    parser.add_argument("--files", type=int, default=40, help="each holds the spots of 500 cards")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    for number in range(arguments.first, arguments.first + arguments.files):
        cards = [examples(seed) for seed in range(500 * number, 500 * number + 500)]
        patches, labels = (np.array([item for card in cards for item in card[part]], np.uint8) for part in (0, 1))
        np.savez(arguments.folder / f"{number:04}.npz", patches=patches, labels=labels)
        print(number, np.bincount(labels), flush=True)


if __name__ == "__main__":
    main()
