"""The parts that filler is composed of: a mailing's envelope, and lines of addresses rendered in its type."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from mailprint.record.arrays import Pixels
from mailprint.record.ink import Ink, Region, Sort
from mailprint.record.tones import DARKEST
from mailprint.retrieval.fingerprint.index.codes import region_codes, unpack
from mailprint.retrieval.fingerprint.index.table import Words
from mailprint.retrieval.lookup import describe
from mailprint.simulate import words
from mailprint.simulate.camera import photograph
from mailprint.simulate.canvas import seeded
from mailprint.simulate.letters import Envelope
from mailprint.simulate.profiles import Profile
from mailprint.vision.decode import decode_image

LINES = 3
"""The name, the street and the town."""
_CODES_OF_A_LINE = 15  # a third of what the index keeps of a letter
_CONTRAST = 170


@dataclass(frozen=True)
class Bank:
    envelope: Ink
    envelope_codes: Words
    features: bytes
    lines: list[Region]
    """`LINES` of each address in turn, each in its place on the envelope."""
    line_codes: Words
    has_code: NDArray[np.bool_]
    """Shape (lines, `_CODES_OF_A_LINE`). A short line has fewer."""


def render_bank(cover: Envelope, addresses: int, profile: Profile) -> Bank:
    photo = photograph(cover.addressed([""]), profile=profile)
    blank, field = describe(decode_image(photo.image, photo.dpi)), cover.fields[0]
    envelope, rng = Ink.from_bytes(blank.ink), seeded("bank", cover.key)
    pitch = len(field.draw(rng, ("", ""))[0]) - len(field.draw(rng, ("",))[0])
    lines = [
        _region(rng, field.draw(rng, (text,))[0], field.slot.left, field.slot.top + row * pitch, envelope.size)
        for _ in range(addresses)
        for row, text in enumerate(words.address(rng, profile.script)[:LINES])
    ]
    line_codes = np.zeros((len(lines), _CODES_OF_A_LINE, 2), np.uint64)
    for line, own in zip(lines, line_codes, strict=True):
        codes = region_codes(line, envelope.size)[:_CODES_OF_A_LINE, :2]
        own[: len(codes)] = codes
        del vars(line)["darkness"]  # only the compressed ink is kept
    return Bank(envelope, unpack(blank.codes)[1][:, :2], blank.features, lines, line_codes, line_codes[:, :, 0] > 0)


def _region(rng: Generator, mask: Pixels, left: int, top: int, face: tuple[int, int]) -> Region:
    blurred = cv2.GaussianBlur(mask, (5, 5), rng.uniform(0.4, 1))
    padded = cv2.copyMakeBorder(blurred, 0, len(mask) % 2, 0, 8, cv2.BORDER_CONSTANT)
    width = min(padded.shape[1], face[0] - left) // 8 * 8
    tones = cv2.convertScaleAbs(padded[: face[1] - top, :width], alpha=DARKEST / max(int(blurred.max()), 1))
    return Region.of((left, top, width, len(tones)), Sort.DARK, _CONTRAST, tones)
