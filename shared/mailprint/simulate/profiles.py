"""What a stream of mail is made of, and what it is photographed with."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from mailprint.simulate.words import Script

OneOfAKind = Literal["handwritten", "card", "postcard", "business"]
Mailing = Literal[
    "bulk",
    "window",
    "every_house",
    "household",
    "serial",
    "franked",
    "inbound",
    "reply",
    "bare_reply",
    "form",
    "advert",
    "magazine",
    "random",
    "proof",
]
Kind = OneOfAKind | Mailing | Literal["duplicate"]
"""`designs.py` draws each. A duplicate is one of two identical letters of a bulk mailing."""
Span = tuple[float, float]

ONE_OF_A_KIND: tuple[Kind, ...] = get_args(OneOfAKind)


@dataclass(frozen=True)
class Camera:
    """Each image draws its own values from these spans."""

    belt: Span = (15, 60)
    """The grey level around the letter."""
    skew: float = 3.0
    """The largest angle, in degrees."""
    stretch: float = 0.01
    """The largest error of scale along the belt, whose speed varies."""
    flutter: float = 0.0
    """How far the belt runs ahead and behind by turns, at most, in millimetres."""
    gamma: Span = (1.0, 1.0)
    gain: Span = (0.82, 1.04)
    uneven_light: float = 0.05
    blur: Span = (0.4, 0.9)
    """The Gaussian's sigma, in pixels."""
    noise: Span = (1.0, 4.0)
    """The standard deviation, in grey levels."""
    jpeg_quality: Span = (70, 90)


def _ordinary_mix() -> dict[Kind, int]:
    return {
        "handwritten": 14,
        "business": 20,
        "postcard": 4,
        "bulk": 26,
        "window": 20,
        "every_house": 14,
        "duplicate": 2,
    }


EVERY_KIND: Mapping[Kind, int] = {
    **{"handwritten": 6, "card": 4, "postcard": 2, "business": 4, "bulk": 6, "window": 6, "every_house": 8},
    **{"household": 7, "serial": 6, "franked": 5, "inbound": 6, "reply": 6, "form": 3, "advert": 4, "magazine": 3},
    **{"random": 22, "duplicate": 2},
}


@dataclass(frozen=True, eq=False)
class Profile:
    mix: Mapping[Kind, int] = field(default_factory=_ordinary_mix)
    """How many letters of each kind there are in a round of the deal."""
    camera: Camera = Camera()
    script: Script = "latin"
    fonts: tuple[str, ...] = ()
    """Font files to use in place of the built-in fonts."""
    hands: tuple[str, ...] = ()
    """Font files for handwriting, if not the same."""
    lone: float = 0.0
    """The share of the letters of mailings that are the only stored letter of theirs."""
    slender_type: bool = False
    ink: Span = (0.7, 0.92)
    """How much of the light the ink absorbs."""
    roaming_address: bool = False
    troubles: Literal["none", "one", "several", "severe", "torn"] = "one"
    """`one` gives most lookups one everyday condition, and `severe` one that is rare; `several` combines everyday
    conditions, on both passes; `torn` takes a part from half the lookups, and writes a note on half."""


PROFILES: Mapping[str, Profile] = {
    "standard": Profile(),
    "crowds": Profile(mix=EVERY_KIND),
    "lone": Profile(mix=EVERY_KIND, lone=1),
    "layouts": Profile(mix={"random": 100}, lone=0.3),
    "troubles": Profile(mix=EVERY_KIND, lone=0.5, troubles="severe"),
    "rough": Profile(troubles="several"),
    "slender": Profile(slender_type=True),
    "chinese": Profile(script="chinese"),
    "cyrillic": Profile(script="cyrillic"),
    "faint": Profile(ink=(0.25, 0.45)),
    "postcards": Profile(mix={"postcard": 100}),
    "light-belt": Profile(camera=Camera(belt=(170, 250))),
    "poor-camera": Profile(
        camera=Camera(
            skew=6,
            stretch=0.02,
            gain=(0.6, 1.1),
            uneven_light=0.1,
            blur=(0.8, 1.4),
            noise=(4, 9),
            jpeg_quality=(40, 65),
        )
    ),
    "roaming": Profile(roaming_address=True),
    # The graph paper's setting: no two letters share an envelope, and only light, noise and skew differ.
    "one-of-a-kind": Profile(mix={"handwritten": 50, "business": 50}, camera=Camera(stretch=0), troubles="none"),
    # The texture paper's setting: every letter has a category, and lookups are distorted and incomplete.
    "mailings": Profile(mix={"bulk": 34, "window": 33, "every_house": 33}, troubles="torn"),
}
