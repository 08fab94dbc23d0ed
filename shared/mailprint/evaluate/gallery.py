"""The pictures of a report: lookups, the letters that they concern, and what the comparison made of them."""

import base64
from dataclasses import dataclass

import cv2

from mailprint.evaluate.archive import Archive
from mailprint.evaluate.corpus import Corpus, Sample
from mailprint.evaluate.trial import Outcome
from mailprint.record.arrays import Pixels
from mailprint.record.ink import Ink
from mailprint.retrieval.fingerprint.explain import account_of
from mailprint.retrieval.fingerprint.picture import draw_account, query_picture
from mailprint.retrieval.lookup import retrieve

_WIDTH = 900  # an address stays legible


@dataclass(frozen=True)
class Picture:
    caption: str
    source: str
    """A `data:` address."""
    wide: bool = False


@dataclass(frozen=True)
class Exhibit:
    outcome: Outcome
    pictures: list[Picture]


def embedded(image: Pixels, longest_side: int) -> str:
    """As a `data:` address."""
    scale = min(1, longest_side / max(image.shape[:2]))
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    return "data:image/jpeg;base64," + base64.b64encode(jpeg.tobytes()).decode()


def _picture(caption: str, image: Pixels, wide: bool = False) -> Picture:
    return Picture(caption, embedded(image, _WIDTH * (1 + wide)), wide)


def pictured(role: str, sample: Sample) -> Picture:
    return _picture(f"{role}: {sample.name}", sample.scan().grey)


def _evidence(sample: Sample, archive: Archive) -> list[Picture]:
    answer, face = retrieve(sample.scan(), "fingerprint", archive.segments, archive.inks)
    compared = {each.piece_id: each.weighed for each in answer.candidates if each.weighed}
    shown = [piece_id for piece_id in compared if piece_id in sample.truth] or list(compared)
    pictures = []
    for piece_id, ink in archive.inks(shown[:1]).items():
        account = account_of(compared[piece_id])
        caption = (
            f"The stored ink of {piece_id} beside the lookup's, with the weight of each region. With that of the "
            f"faces ({account.face_weight:+}) they make log-odds of {account.log_odds:+}."
        )
        pictures.append(_picture(caption, draw_account(Ink.from_bytes(ink), query_picture(face), account), wide=True))
    return pictures


def exhibit(outcome: Outcome, corpus: Corpus, archive: Archive) -> Exhibit:
    if outcome.status == "rejected":
        return Exhibit(outcome, [])
    sample = corpus.lookup(outcome.number)
    pictures = [_picture("The lookup", sample.scan().grey)]
    letters = dict.fromkeys(outcome.truth[:2], "True letter")
    for name in outcome.candidates[:1]:
        letters.setdefault(name, "Wrongly matched" if outcome.wrong else "Ranked first")
    for name, role in letters.items():
        if (number := archive.place(name)[0]) is not None:
            pictures.append(pictured(role, corpus.letter(number)))
    return Exhibit(outcome, pictures + (_evidence(sample, archive) if outcome.method == "fingerprint" else []))
