"""The fonts and cameras of the mail that everything is fitted to."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from numpy.random import Generator

from mailprint.simulate.canvas import pick
from mailprint.simulate.profiles import Camera, Profile
from mailprint.simulate.words import Script

# No font that docs/accuracy.md is measured with is here, so its figures are for print that was never trained on.
_PRINT = (
    *("NimbusSans*.otf", "NimbusRoman*.otf", "NimbusMono*.otf", "C059*.otf", "URW*.otf", "P052*.otf", "Free*.ttf"),
    *("Carlito*.ttf", "Caladea*.ttf", "OpenSans*.ttf", "OCRA.ttf", "Inconsolata.otf", "EBGaramond12-[RI]*.otf"),
    *("PT[A-Z]*.ttf", "Quicksand*.ttf", "NotoSans-*.ttf", "NotoSerif-*.ttf"),
    *("NimbusSans-Regular.otf", "NimbusSans-Bold.otf", "NimbusRoman-Regular.otf", "FreeSans.ttf", "FreeSerif.ttf"),
)
_HANDS = (
    *("ComicNeue*.otf", "Humor*.ttf", "Kaushan*.otf", "Rufscript*.ttf", "Delphine.ttf", "SteveHand.ttf"),
    *("Ecolier*.ttf", "Joscelyn*.otf", "Z003*.otf"),
)
_SCRIPTS: dict[Script, tuple[int, tuple[str, ...]]] = {  # how often, in a hundred, and in which fonts
    "latin": (70, _PRINT),
    "chinese": (12, ("wqy-microhei.ttc", "gbsn00lp.ttf", "gkai00mp.ttf")),
    "japanese": (4, ("ipag.ttf", "ipam.ttf")),
    "cyrillic": (8, ("PT[A-Z]*.ttf", "Free*.ttf", "NotoSerif-*.ttf", "OpenSans*.ttf")),
    "hebrew": (1, ("FreeSans.ttf", "FreeSerif.ttf")),
    "arabic": (2, ("FreeSerif.ttf",)),
    "thai": (1, ("FreeSerif.ttf",)),
    "devanagari": (2, ("FreeSans.ttf", "FreeSerif.ttf")),
}
_ORDINARY = Camera(
    belt=(10, 60),
    flutter=0.2,
    gamma=(0.75, 1.3),
    gain=(0.65, 1.05),
    uneven_light=0.08,
    blur=(0.2, 1.0),
    noise=(1, 5.5),
    jpeg_quality=(55, 92),
)
_CAMERAS = (
    *[_ORDINARY] * 8,
    replace(_ORDINARY, belt=(150, 250)),
    replace(_ORDINARY, skew=6, stretch=0.015, blur=(0.7, 1.4), noise=(3, 9), jpeg_quality=(40, 70)),
)
_FONTS_AT_ONCE = 8


@cache
def _files(pattern: str) -> list[str]:
    if not (paths := sorted(Path("/usr/share/fonts").rglob(pattern))):
        raise SystemExit(f"no font matches {pattern}: install the packages that training/README.md lists")
    return list(map(str, paths))


def _some_fonts(rng: Generator, patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(pick(rng, _files(pick(rng, patterns))) for _ in range(_FONTS_AT_ONCE))


def random_profile(rng: Generator) -> Profile:
    script = pick(rng, [script for script, (share, _) in _SCRIPTS.items() for _ in range(share)])
    fonts = _some_fonts(rng, _SCRIPTS[script][1])
    return Profile(
        camera=pick(rng, _CAMERAS),
        script=script,
        fonts=fonts,
        hands=_some_fonts(rng, _HANDS) if script == "latin" else fonts,
        ink=(0.28, 0.6) if rng.random() < 0.1 else (0.6, 0.93),
        roaming_address=rng.random() < 0.08,
    )
