"""A fair sample of a pilot's lookups, each beside the letters that it may show, for a person to judge."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.corpus import Files, Sample, sampled
from mailprint.evaluate.gallery import embedded
from mailprint.evaluate.trial import Outcome
from mailprint.record.arrays import Floats, Pixels

_LONGEST_SIDE = 1400  # pixels; one digit of a small address can be read
_MOST_LETTERS = 4  # for one lookup
_SKETCH = (64, 32)


@dataclass(frozen=True)
class Shown:
    name: str
    """As a manifest spells it."""
    source: str


@dataclass(frozen=True)
class Question:
    """Is the lookup the same letter as each of these?"""

    status: str
    lookup: Shown
    letters: list[Shown]


def questions(outcomes: Sequence[Outcome], files: Files, archive: Archive, count: int) -> list[Question]:
    """Lookups are drawn whatever their answer, since a sample of the matches alone would flatter a labelled run."""
    answerable = [outcome for outcome in outcomes if outcome.candidates]
    return [_question(answerable[index], files, archive) for index in sampled(len(answerable), count)]


def _question(outcome: Outcome, files: Files, archive: Archive) -> Question:
    letters = [archive.sample(name, files) for name in outcome.fitting[:_MOST_LETTERS] or outcome.candidates[:1]]
    upright = _lying(letters[0].scan().grey)  # letters are mostly faced before their first pass

    def shown(sample: Sample) -> Shown:
        return Shown(sample.file_name, embedded(_turned_like(sample.scan().grey, upright), _LONGEST_SIDE))

    return Question(outcome.status, shown(files.lookup(outcome.number)), list(map(shown, letters)))


def _lying(grey: Pixels) -> Pixels:
    return cv2.rotate(grey, cv2.ROTATE_90_CLOCKWISE) if len(grey) > grey.shape[1] else grey


def _turned_like(grey: Pixels, other: Pixels) -> Pixels:
    wanted = _sketch(other)
    ways = _lying(grey), cv2.rotate(_lying(grey), cv2.ROTATE_180)
    return max(ways, key=lambda way: float((_sketch(way) * wanted).sum()))


def _sketch(grey: Pixels) -> Floats:
    """Roughly where the print is, without the rim, where the letter's edge would outweigh it."""
    small = cv2.resize(grey, _SKETCH, interpolation=cv2.INTER_AREA)
    printed = cv2.morphologyEx(small, cv2.MORPH_BLACKHAT, np.ones((7, 7), np.uint8))[3:-3, 3:-3].astype(np.float32)
    return np.asarray(cv2.GaussianBlur(printed - printed.mean(), (0, 0), 1.5), np.float32)
