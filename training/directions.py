"""Which way each network of the scales must respond to a fact. It may respond to the others in any way."""

from collections.abc import Mapping
from typing import NamedTuple

from mailprint.retrieval.fingerprint.weigh import INPUTS, Head


class Directions(NamedTuple):
    rising: tuple[str, ...]
    falling: tuple[str, ...]
    """The facts with which its output can only rise, and only fall."""
    used: tuple[str, ...]


_LOSSES = ("lost_from_paper", "lost_under_ink", "out_of_view", "lost_amid", "lost_rare")
_MOVES = ("turn", "moved_x", "moved_y", "moved_alone")
_KNOWN = ("face.rare_codes", "face.handwriting", "support")
_OWN = ("sure_ink", "found_share", "similarity", "rare_codes", "handwriting")
_NOT_OWN = ("off_centre_x", "off_centre_y", "picture", "is_broad", "is_two_toned")

DIRECTIONS: Mapping[Head, Directions] = {
    # Is other print here?
    "spot": Directions(
        ("CHANGED", "DISPUTED", "contrast"),
        (
            "COVERED_NEARBY",
            "PICTURE",
            "HANDWRITING",
            "is_broad",
            "is_two_toned",
            "in_picture",
            "query_is_bilevel",
            "stored_is_bilevel",
        ),
        INPUTS["spot"],
    ),
    # Could this region be another letter's, though no spot shows it?
    "region": Directions(
        (*_LOSSES, *_MOVES, "cut_depth", "lost_height", "contrast", "unjudged"),
        ("found_share", "similarity", "ground_step", "lost_off_centre_x", "lost_off_centre_y", *_KNOWN),
        INPUTS["region"],
    ),
    # Is there another letter, or more of one, in the image?
    "face": Directions(
        ("face.new_block", "face.new_block_height", "face.common_share", "face.longer", "face.taller"),
        ("face.found_share", "face.sure_ink", "face.new_block_off_centre_x", "face.new_block_off_centre_y", *_KNOWN),
        INPUTS["face"],
    ),
    # Is this print the letter's own? With more facts, it would take over the doubts' work and learn their accidents.
    "support": Directions(_OWN, _NOT_OWN, (*_OWN, *_NOT_OWN, "height", "face.rivals")),
}

LEAST_WEIGHT_OF_A_CHANGE = 0.8
"""A spot's doubt grows at least this much with the spot network's log-odds, in any context."""
