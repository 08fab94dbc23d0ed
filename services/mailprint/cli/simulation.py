"""What `simulate`, `evaluate` and `bench` share: the options that describe simulated mail, and a progress bar."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from PIL import ImageFont

from mailprint.cli.batch import progress_bar
from mailprint.runtime.errors import UserError
from mailprint.simulate.profiles import PROFILES, Profile

Letters = Annotated[int, typer.Option(min=1, help="How many letters to simulate.")]
Lookups = Annotated[int, typer.Option(min=0, help="How many second passes to simulate; a fifth are of strangers.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same images.")]
ProfileName = Annotated[str, typer.Option("--profile", help=f"The mail and the camera: {', '.join(PROFILES)}.")]
Fonts = Annotated[
    list[Path] | None,
    typer.Option("--font", exists=True, dir_okay=False, help="A font file to print and write with. Repeatable."),
]
Workers = Annotated[int | None, typer.Option(min=1, help="How many processes to use.", show_default="every core")]


def chosen_profile(name: str, fonts: list[Path] | None = None) -> Profile:
    if name not in PROFILES:
        raise UserError(f"there is no profile {name!r}; choose from {', '.join(PROFILES)}")
    for font in fonts or ():
        try:
            ImageFont.truetype(font)
        except OSError:
            raise UserError(f"{font} is not a TrueType or OpenType font") from None
    return replace(PROFILES[name], fonts=tuple(map(str, fonts or ())))


def with_progress[T](items: Iterable[T], total: int, description: str) -> Iterable[T]:
    with progress_bar() as progress:
        yield from progress.track(items, total, description=description)
