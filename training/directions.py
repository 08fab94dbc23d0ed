"""The facts that each network of the scales sees, and which way it must respond to each.

A network that is free to respond in any way learns the simulator's accidents, and then excuses on other mail what it
should not. So few facts are free.
"""

from collections.abc import Mapping
from typing import NamedTuple

from mailprint.retrieval.fingerprint.weigh import Head


class Directions(NamedTuple):
    rising: tuple[str, ...]
    falling: tuple[str, ...]
    """The facts with which its output can only rise, and only fall."""
    free: tuple[str, ...] = ()


_BILEVEL = ("query_is_bilevel", "stored_is_bilevel")
_PICTURE = ("is_broad", "is_two_toned", "in_picture")
_LOSSES = ("lost_from_paper", "lost_under_ink", "out_of_view", "lost_amid", "lost_rare", "lost_common")
_MOVES = ("turn", "moved_x", "moved_y", "moved_alone", "rift", "stretch")
_KNOWN = ("face.rare_codes", "face.handwriting", "support")

DIRECTIONS: Mapping[Head, Directions] = {
    # Is other print here?
    "spot": Directions(
        ("CHANGED", "DISPUTED", "contrast"),
        ("COVERED_NEARBY", "PICTURE", "HANDWRITING", "COMMONNESS", *_PICTURE, *_BILEVEL),
    ),
    # Could this region be another letter's, though no spot shows it?
    "region": Directions(
        (*_LOSSES, *_MOVES, "cut_depth", "lost_height", "contrast", "unjudged", "typical_change"),
        ("found_share", "similarity", "ground_step", "lost_off_centre_x", "lost_off_centre_y", "picture", *_PICTURE, *_KNOWN),
    ),
    # Is there another letter, or more of one, in the image?
    "face": Directions(
        ("face.new_block", "face.new_block_height", "face.common_share", "face.longer", "face.taller"),
        ("face.found_share", "face.sure_ink", "face.new_block_off_centre_x", "face.new_block_off_centre_y", *_KNOWN),
    ),
    # Is this print the letter's own?
    "support": Directions(
        ("sure_ink", "found_share", "similarity", "rare_codes", "handwriting"),
        ("off_centre_x", "off_centre_y", "picture", "is_broad", "is_two_toned"),
        ("height", "face.rivals"),
    ),
}

LEAST_WEIGHT_OF_A_CHANGE = 0.8
"""A spot's doubt grows at least this much with the spot network's log-odds, in any context."""
