"""The one way into the three methods, for the services, the command line and the evaluation alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from mailprint.record.arrays import Floats
from mailprint.record.features import Features
from mailprint.retrieval.fingerprint.decide import Candidate, Decision
from mailprint.retrieval.fingerprint.identify import identify
from mailprint.retrieval.fingerprint.index.codes import letter_codes
from mailprint.retrieval.fingerprint.pages import identify_pages, likeness_to_a_front
from mailprint.retrieval.fingerprint.suspects import Fetch
from mailprint.retrieval.graph.distance import Rows
from mailprint.retrieval.graph.graphs import Graphs
from mailprint.retrieval.graph.search import Shortlist, nearest_graphs
from mailprint.retrieval.model import Model
from mailprint.retrieval.segment import Segment
from mailprint.retrieval.texture.search import TextureModel, classify, nearest_textures
from mailprint.vision.attributes import Region, measure, measure_regions
from mailprint.vision.decode import Scan
from mailprint.vision.face import Face
from mailprint.vision.ink import extract_ink, has_enough_ink
from mailprint.vision.views import read_face

Method = Literal["fingerprint", "graph", "texture"]

_DEFAULT_SHORTLIST = Shortlist()
_MOST_EXAMINED = 5000  # closed letters stay in the index until they expire, and these methods skip them one by one
_LARGEST_FETCH = 200


@dataclass(frozen=True)
class Description:
    """All that is kept of a first-pass image."""

    ink: bytes
    features: bytes
    codes: bytes
    regions: int


@dataclass(frozen=True)
class LooseLetter:
    """A described letter as a segment takes it, for an index outside any store."""

    piece_id: str
    category: str | None
    ink: bytes
    features: bytes
    codes: bytes
    expires_at: int = 1


@dataclass(frozen=True)
class Ranking:
    candidates: tuple[Candidate, ...]
    """Most similar first. A score is 1 / (1 + distance)."""
    category: str | None = None
    status: Literal["ranked"] = "ranked"


def describe(scan: Scan) -> Description:
    """Raises `TooLittleInk`."""
    faces = [read_face(page) for page in scan.pages]
    pages = [(face, extract_ink(face)) for face in [face for face in faces if has_enough_ink(face)] or faces[:1]]
    (face, front), *others = sorted(pages, key=lambda page: likeness_to_a_front(page[1]), reverse=True)
    ink = replace(front, other_pages=tuple(page for _, page in others))
    return Description(ink.to_bytes(), measure(face).to_bytes(), letter_codes(ink), len(ink.regions))


def retrieve(
    scan: Scan,
    method: Method,
    segments: Sequence[Segment],
    fetch: Fetch,
    *,
    model: Model | None = None,
    top: int = 5,
    shortlist: Shortlist = _DEFAULT_SHORTLIST,
) -> tuple[Decision | Ranking, Face]:
    """The answer, and the query as it was compared. Every method works before any model has been learned."""
    if method == "fingerprint":
        return identify_pages(scan, segments, fetch, top)
    face = read_face(scan)
    query = measure(face)
    if not len(query.nodes):
        return Decision("no_match", (), reason="too_little_ink", why="not_enough"), face
    return rank(query, method, segments, fetch, model=model, top=top, shortlist=shortlist), face


def rank(
    query: Features,
    method: Literal["graph", "texture"],
    segments: Sequence[Segment],
    fetch: Fetch,
    *,
    model: Model | None,
    top: int,
    shortlist: Shortlist = _DEFAULT_SHORTLIST,
) -> Ranking:
    """The papers' methods, on a query that has been measured."""
    tables = [segment.features for segment in segments]
    if not any(map(len, tables)):
        return Ranking(())
    if method == "graph":
        return Ranking(_nearest_open(*nearest_graphs(query.nodes, tables, shortlist), segments, fetch, top))
    texture = model.texture if model else TextureModel.scaled_to(tables)
    category = classify(query, tables, texture)
    return Ranking(_nearest_open(*nearest_textures(query, tables, texture, category), segments, fetch, top), category)


def _nearest_open(
    rows: Rows, distances: Floats, segments: Sequence[Segment], fetch: Fetch, top: int
) -> tuple[Candidate, ...]:
    examined = min(len(rows), _MOST_EXAMINED)
    order = np.argpartition(distances, examined - 1)[:examined]
    order = order[np.lexsort((rows[order], distances[order]))]
    firsts = np.cumsum([0, *(len(segment.features) for segment in segments)])
    found: dict[str, Candidate] = {}
    size = top
    while len(order) and len(found) < top:
        batch, order, size = order[:size], order[size:], min(2 * size, _LARGEST_FETCH)
        homes = firsts.searchsorted(rows[batch], "right") - 1
        ids = [segments[home].piece_id(int(row - firsts[home])) for home, row in zip(homes, rows[batch], strict=True)]
        still_open = fetch(ids, False)
        for piece_id, distance in zip(ids, distances[batch], strict=True):
            if piece_id in still_open:
                found.setdefault(piece_id, Candidate(piece_id, 1 / (1 + float(distance))))
    return tuple(found.values())[:top]


def warm_up() -> None:
    """Loads the compiled loops of every method, so that no message waits for them."""

    def card(street: str) -> Scan:
        grey = np.full((320, 640), 230, np.uint8)
        for line, text in enumerate(("Mailprint warms up", street, "Cache 10245")):
            cv2.putText(grey, text, (100, 110 + 40 * line), cv2.FONT_HERSHEY_SIMPLEX, 1, 30, 2)
        return Scan(grey, 200)

    found = describe(card("Kernel Lane 38"))
    street = [LooseLetter(str(copy), None, found.ink, found.features, found.codes) for copy in range(6)]
    segment = Segment.merge([Segment.build(street, [])], now=0)
    for house in ("17", "38", "38 A2"):
        identify(
            card(f"Kernel Lane {house}"), [segment] if segment else [], lambda ids, _: dict.fromkeys(ids, found.ink)
        )
    graphs = Graphs.of([measure_regions([Region(0, 0, np.eye(8, dtype=np.uint8) * 255)]).nodes])
    graphs.distances(graphs)
