"""Measures one stored region against the query."""

from statistics import median

import numpy as np

from mailprint.record.arrays import COARSE, MM, Floats, Pixels
from mailprint.record.ink import Region, Sort
from mailprint.retrieval.fingerprint import budget as costs
from mailprint.retrieval.fingerprint.budget import Budget
from mailprint.retrieval.fingerprint.evidence import PLAINLY_THE_SAME, RegionEvidence, RegionFacts, SpotFact
from mailprint.retrieval.fingerprint.index.votes import Rarity
from mailprint.retrieval.fingerprint.measure import tiles
from mailprint.retrieval.fingerprint.measure.commonness import common_ink, commonness_at, count_codes
from mailprint.retrieval.fingerprint.measure.kinds import kinds_of_ink, samples_of_ink
from mailprint.retrieval.fingerprint.measure.overlay import to_query
from mailprint.retrieval.fingerprint.measure.placement import Placement
from mailprint.retrieval.fingerprint.measure.spots import (
    COLUMNS,
    describe_spots,
    disagreement_of,
    find_spots,
    ink_at,
    note_covers,
    note_edges,
    note_moves,
)
from mailprint.retrieval.fingerprint.measure.tiles import COARSE_MM

_NOTABLE = 26  # the disagreement, out of 255, from which a spot is judged: a crease makes more than a glyph
_FIRST_SPOTS, _SPOTS_AT_ONCE = 3, 24  # most wrong letters fail on the worst few
_PARTLY_A_PICTURE = 0.2
_DISPUTE_REACH = np.array([5, 2]) * COARSE_MM  # the other digits of the same number
_SAME_SPOT = 3


class MeasuredRegion:
    """Points are in coarse pixels of the overlay, and places in coarse pixels of the query's face."""

    evidence: RegionEvidence

    def __init__(self, region: Region, placement: Placement, rarity: Rarity, budget: Budget) -> None:
        self.region, self._placement, self._budget = region, placement, budget
        self.overlay = overlay = placement.overlay(region)
        self.origin, query, alignment = placement.origin(region), placement.query, overlay.alignment
        inked_tiles = int(np.count_nonzero(alignment.ink))
        budget.spend(costs.REGION + costs.REGION_PIXEL * overlay.fine.size + costs.TILE * inked_tiles)
        self.sums, self.lost, self.to_lost = tiles.sums(overlay, query.cells(region.sort).pictures, query.usual_ground)
        self._lost_common = common_ink(self.lost, region, placement, rarity)
        self.motion = tiles.motion(overlay)
        self.gain = self.motion.gain * 255 / max(region.contrast, 1)
        """The query's contrast over the stored."""
        middle, shift = np.array(self.motion[:4], np.float32).reshape(2, 2)
        self.on_face = (middle + self.origin) * region.sort.step, (shift - self.origin) * region.sort.step
        """The middle of the ink that was found and its shift, in coarse pixels of the face."""

        on_it = tiles.on_found_tiles(rarity.places / region.sort.step, alignment.similarity, alignment.shifts)
        on_it &= rarity.sorts == region.sort
        self._code_places, self._commonness = rarity.places[on_it], rarity.commonness[on_it]
        self._codes = count_codes(self._code_places, rarity.is_rare[on_it], rarity.is_own[on_it])
        self._votes = float(rarity.votes @ on_it)
        self._holders = median(self._commonness.tolist() or [0]) * (rarity.crowd + 1)

        self._disagreement = disagreement_of(overlay)
        spots = find_spots(overlay, self._disagreement)
        disagreement = self._disagreement[spots[:, 1], spots[:, 0]]
        fewest, most = (
            (2, 3 + inked_tiles // 40) if region.is_two_toned else (2 + inked_tiles // 40, 16 + inked_tiles // 2)
        )
        is_on_ink = ink_at(overlay.own, spots) >= 1
        is_planned = (disagreement >= _NOTABLE) & (np.arange(len(spots)) < most)
        is_planned[np.argsort(~is_on_ink, kind="stable")[:fewest]] = True
        self._waiting, self._unjudged = spots[is_planned], int(disagreement[~is_planned].max(initial=0))
        self._points: Pixels = spots[:0]
        self._spots: Floats = np.empty((0, COLUMNS), np.float32)

    @property
    def is_complete(self) -> bool:
        return not len(self._waiting)

    def judge_more(self) -> None:
        """Judges the worst spots that are left, and renews `evidence`."""
        count = min(max(len(self._spots), _FIRST_SPOTS), _SPOTS_AT_ONCE)
        self._judge(self._waiting[:count])
        self._waiting = self._waiting[count:]
        is_last_of_print = self.is_complete and not self.region.is_two_toned
        if is_last_of_print and self._kinds()[1] > _PARTLY_A_PICTURE:
            self._judge(samples_of_ink(self.overlay.alignment.ink, self.overlay.own))
        self._sum_up()

    def look_at(self, places: Floats) -> None:
        """Judges the places where look-alikes differ from the query, however well the inks agree there."""
        if (
            len(places)
            and self.sums.sure_ink
            and len(points := self.overlay.from_query(places / self.region.sort.step))
        ):
            unjudged = points[~_near(points, self._points, _SAME_SPOT)]
            self._judge(unjudged[np.unique(unjudged // (2 * _SAME_SPOT), return_index=True, axis=0)[1]])
            self._spots = self._spots.copy()
            reach = _DISPUTE_REACH[::-1] if self.overlay.is_sideways else _DISPUTE_REACH
            self._spots[_near(self._points, points, reach), SpotFact.DISPUTED] = 1
            self._sum_up()

    def _judge(self, points: Pixels) -> None:
        if len(points):
            self._budget.spend(costs.SPOT * len(points))
            overlay, step = self.overlay, self.region.sort.step
            places = to_query(points, overlay.alignment)
            commonness = commonness_at(places, self._code_places / step, self._commonness)
            spots = describe_spots(overlay, self._disagreement, points, commonness)
            if step == 1 and spots[:, SpotFact.CHANGED].max() > PLAINLY_THE_SAME:
                note_edges(places, spots, overlay.layer.edges, overlay.inked)
                guides = np.array(self._placement.guides).reshape(-1, 6)
                note_moves(places, places - points - self.origin, spots, guides)
            self._points, self._spots = np.concatenate([self._points, points]), np.concatenate([self._spots, spots])
            note_covers(self._points, self._spots)

    def _kinds(self) -> tuple[float, float]:
        """The shares of the ink that are handwriting and a picture."""
        return kinds_of_ink(self.overlay.alignment.ink, self._points, self._spots)

    def _sum_up(self) -> None:
        region, placement, spots, motion = self.region, self._placement, self._spots, self.motion
        (x, y, width, height), (face_width, face_height), step = region.box, placement.ink.size, region.sort.step
        handwriting, picture = self._kinds()
        disputed = spots[:, SpotFact.DISPUTED] * (spots[:, SpotFact.SIMILARITY] > 0)
        facts = RegionFacts(
            is_light=region.sort is Sort.LIGHT,
            is_broad=region.sort is Sort.BROAD,
            is_two_toned=region.is_two_toned,
            is_bilevel=placement.query.face.bilevel or placement.ink.bilevel,
            contrast=region.contrast / 255,
            height=height / MM,
            off_centre_x=abs((x + width / 2) / face_width - 0.5),
            off_centre_y=abs((y + height / 2) / face_height - 0.5),
            handwriting=handwriting,
            picture=picture,
            similarity=motion.similarity,
            turn=motion.turn,
            stretch=motion.stretch,
            lost_common=self._lost_common,
            rare_codes=self._codes[0],
            common_codes=self._codes[1],
            rare_run=self._codes[2],
            votes=self._votes,
            disputes=float(disputed @ (1 - spots[:, SpotFact.PICTURE])),
            typical_change=float(spots[:, SpotFact.CHANGED].sum()) / max(len(spots), 1),
            unjudged=self._unjudged / 255,
            **self.sums._asdict(),
        )
        left, top = (COARSE * self.on_face[1] + placement.turned(region.box)[:2]).tolist()
        stored = (self._points + self.origin) * (COARSE * step)
        stored = placement.ink.size - stored if placement.flipped else stored
        places = np.hstack([stored, to_query(self._points, self.overlay.alignment) * (COARSE * step)], dtype=np.float32)
        shown = round(left), round(top), width, height
        self.evidence = RegionEvidence(region.box, shown, facts, spots, places, self._holders)


def _near(points: Pixels, others: Pixels, reach: float | Floats) -> Pixels:
    return np.asarray((np.abs(points[:, None] - others) <= reach).all(axis=2).any(axis=1))
