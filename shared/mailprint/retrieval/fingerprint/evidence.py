"""What was measured of one stored letter against the query. There is no verdict in it.

Amounts of ink are in square millimetres of full ink, and lengths in millimetres, at the scale of print: for broad ink
the unit is four times as long. A share of the face runs from 0 to 1.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from mailprint.record.arrays import Box, Floats, Pixels

PLAINLY_THE_SAME = -3.0
"""The log-odds of a change under which a spot has no weight."""
COMMON = 0.3
"""The commonness of print that a whole mailing has: a code is found again in only some of its letters."""
INK_OF_A_BLOCK = 0.25
"""The share of a block of print that is ink."""
_CLEAR = 4.0


class SpotFact(IntEnum):
    """The columns that describe a spot: a glyph-sized place where the two inks disagree."""

    CHANGED = 0
    """The spot network's log-odds that other print stands here."""
    COVERED = 1
    """And that the print is gone or lies under something."""
    HANDWRITING = 2
    PICTURE = 3
    """Its probabilities for what the stored ink is."""
    DISAGREEMENT = 4
    """How much the inks differ, from 0 to 1."""
    SIMILARITY = 5
    """The correlation of the spot's tile; 0 if that was not found."""
    COMMONNESS = 6
    """The share of its mailing that has the query's print here."""
    DISPUTED = 7
    """1 where a look-alike of this letter differs from the query."""
    COVERED_NEARBY = 8
    """The highest `COVERED` within a label's reach."""
    SLID_NEARBY = 9
    """Up to 1 where print close by moved another way, and so may have hidden or bared some of this."""
    EDGE_NEARBY = 10
    CUT_NEARBY = 11
    """Up to 1, the nearer the query shows the edge of a label; and an edge that the print here runs into."""
    MOVED_NEARBY = 12
    """Up to 1 where a block of print within a label's reach moved another way, be it only along the line."""
    INK = 13
    """The region's ink there: about 0 on bare paper, and 1 on a glyph."""


class RegionFacts(NamedTuple):
    """What is known of a stored region as soon as it has been laid over the query."""

    # What it is.
    is_light: float
    is_broad: float
    is_two_toned: float
    is_bilevel: float
    """Either image came from a camera with two tones."""
    contrast: float
    ink: float
    height: float
    off_centre_x: float
    off_centre_y: float
    handwriting: float
    picture: float
    # How it fits.
    found_share: float
    sure_ink: float
    """In tiles that fit by themselves, with no marks to excuse them."""
    similarity: float
    """Of the tiles that were found."""
    turn: float
    """In degrees, against the query."""
    stretch: float
    """In percent."""
    # The ink that the query lacks, by what it shows in that place.
    lost_from_paper: float
    lost_under_ink: float
    lost_in_found_tiles: float
    out_of_view: float
    lost_common: float
    """What was lost outside the found tiles, where much of the mailing has the same ink."""
    gained: float
    """The query's ink in the region's tiles that the region lacks."""
    ground_step: float
    """How far the ground where ink was lost is from the face's usual tone, as the logarithm of their ratio."""
    in_picture: float
    """The share of the region that lies where the query's ground is uneven."""
    # The query's codes on the tiles that were found.
    rare_codes: float
    """This letter holds them, and few others of its mailing do."""
    common_codes: float
    rare_run: float
    """The most rare codes in a short stretch of one line, less the common ones there. Chance scatters them."""
    votes: float
    # Its spots.
    disputes: float
    """Those in print that was found, where look-alikes differ from the query."""
    typical_change: float
    unjudged: float
    """The disagreement of the worst spot that was left out."""

    @property
    def lost(self) -> float:
        """Outside the found tiles."""
        return self.lost_from_paper + self.lost_under_ink + self.out_of_view

    @property
    def lost_common_share(self) -> float:
        return self.lost_common / (self.lost + 1)


class PlaceFacts(NamedTuple):
    """What is known of a region only beside the others."""

    drift: float
    """How far it is from where the outlines put it or, if one face is not whole, most of the letter's ink does."""
    drift_on_paper: float
    """What no slip of the belt explains of that. It is 0 unless both faces are whole."""
    moved_alone: float
    """Against the region that moved most like it."""
    lost_on_own_ground: float
    """Lost ink where the query shows the same ground as under its other print, or as on most of the face."""
    lost_under_cover: float
    lost_under_label: float
    """And where it shows another even ground: one that reaches far across the face, or one that does not."""
    lost_on_no_bare_side: float
    """Lost ink beyond which the query has ink or a picture towards every side. A missing side would be bare."""
    ink_beyond: float
    """The logarithm of the least area of that, on average."""
    lost_amid: float
    """Lost ink with found ink beyond it on every side, so that no tear explains it."""
    cut_depth: float
    """The share of the face that a tear along one side would have to take, to explain the rest."""
    lost_height: float
    lost_off_centre_x: float
    lost_off_centre_y: float
    added_in_line: float
    taken_in_line: float
    """The area of words that go on with one of its lines or stand at its margin: the query's, and its own."""


class FaceFacts(NamedTuple):
    longer: float
    shorter: float
    taller: float
    lower: float
    """How much the query's face is, in percent of the stored one."""
    found_share: float
    sure_ink: float
    common_share: float
    """Of the query's codes on ink that was found."""
    crowd: float
    rivals: float
    lead: float
    """As in `Rarity`; the first two up to 12."""
    new_print: float
    """The area of the query's print that the letter does not account for."""
    new_block: float
    new_block_height: float
    new_block_off_centre_x: float
    new_block_off_centre_y: float
    """The block of that which is largest and most central. None is noted before all regions are measured."""


@dataclass(frozen=True)
class RegionEvidence:
    stored: Box
    query: Box
    """Where the query shows it, or should have. Each box is on its own face, as that face lies."""
    facts: RegionFacts
    spots: Floats
    """One row of `SpotFact` for each spot."""
    spot_places: Floats
    """For each spot, its x and y on the stored face and then on the query."""
    holders: float
    """About how many other letters have the print that was found, as those of a street do."""

    @property
    def looks_changed(self) -> Pixels:
        """For each spot, whether the spot network by itself takes it for other print, and no sliding explains that."""
        doubts = self.spots[:, [SpotFact.PICTURE, SpotFact.SLID_NEARBY, SpotFact.CUT_NEARBY]].max(axis=1)
        return np.asarray((self.spots[:, SpotFact.CHANGED] > _CLEAR) & (doubts < 0.5))


@dataclass(frozen=True)
class Evidence:
    flipped: bool
    """One face is upside down beside the other."""
    regions: tuple[RegionEvidence, ...]
    places: tuple[PlaceFacts, ...]
    """One for each of `regions`."""
    face: FaceFacts
    is_complete: bool
    """False if measuring stopped before the letter's last region."""
