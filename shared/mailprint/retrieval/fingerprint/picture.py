"""Draws the account of a comparison for a person."""

import cv2
import numpy as np

from mailprint.record.arrays import COARSE, Box, Pixels
from mailprint.record.ink import Ink, Sort
from mailprint.retrieval.fingerprint.account import Account
from mailprint.vision.face import Face
from mailprint.vision.segment import painted

_COLOURS = {"fits": (90, 160, 30), "changed": (20, 140, 240), "unseen": (170, 160, 150)}  # blue, green, red
_SPOT = (50, 40, 225)
_BACKGROUND = (235, 230, 226)
_GAP = 24
_WORTH_SHOWING = 0.05  # weight


def query_picture(face: Face) -> Pixels:
    """The query's ink, black on white and coarse. Few tones and no grain, so that it compresses well."""
    darkness = np.arange(256)
    tones = np.where(darkness < 24, 255, 255 - np.minimum(np.round(darkness / 24) * 36, 255))
    return cv2.LUT(_ink_of_both_sorts(face), tones.astype(np.uint8))


def _ink_of_both_sorts(face: Face) -> Pixels:
    if Sort.LIGHT not in face.cells:
        return face.dark.coarse
    light = painted([block for block in face.blocks if block.sort is Sort.LIGHT], face.cells[Sort.LIGHT].inked.shape)
    where = cv2.resize(light, face.dark.coarse.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return np.where(where, face.layer(Sort.LIGHT).coarse, face.dark.coarse)


def draw_account(stored: Ink, query: Pixels, account: Account | None) -> Pixels:
    """The stored ink on the left and `query_picture` on the right, the same way up, in BGR."""
    left = cv2.cvtColor(stored.picture(), cv2.COLOR_GRAY2BGR)
    right = cv2.cvtColor(
        cv2.resize(query, None, fx=COARSE, fy=COARSE, interpolation=cv2.INTER_CUBIC), cv2.COLOR_GRAY2BGR
    )
    if account:
        for region in account.regions:
            _frame(left, region.stored, _COLOURS[region.state])
            _frame(right, region.query, _COLOURS[region.state])
            if region.weight is not None and abs(region.weight) >= _WORTH_SHOWING:
                _caption(left, region.stored, f"{region.weight:+.1f}", _COLOURS[region.state])
        for spot in account.spots:
            _ring(left, spot.stored)
            _ring(right, spot.query)
        if account.flipped:
            right = cv2.flip(right, -1)
    height = max(len(left), len(right))
    return cv2.hconcat(
        [
            cv2.copyMakeBorder(side, 0, height - len(side), 0, gap, cv2.BORDER_CONSTANT, value=_BACKGROUND)
            for side, gap in ((left, _GAP), (right, 0))
        ]
    )


def _frame(picture: Pixels, box: Box, colour: tuple[int, int, int]) -> None:
    x, y, width, height = box
    cv2.rectangle(picture, (x - 6, y - 6), (x + width + 6, y + height + 6), colour, 4, cv2.LINE_AA)


def _caption(picture: Pixels, box: Box, text: str, colour: tuple[int, int, int]) -> None:
    x, y, _, height = box
    corner = x, y - 14 if y > 50 else y + height + 44
    for shade, thickness in (((255, 255, 255), 9), (colour, 3)):
        cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 1.3, shade, thickness, cv2.LINE_AA)


def _ring(picture: Pixels, box: Box) -> None:
    x, y, width, height = box
    cv2.circle(picture, (x + width // 2, y + height // 2), round(0.7 * width), _SPOT, 3, cv2.LINE_AA)
