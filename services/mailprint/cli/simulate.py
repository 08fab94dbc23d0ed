"""`mailprint simulate`: writes simulated letters as files, with manifests that `send` and `evaluate` read."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from mailprint.cli import simulation
from mailprint.runtime.errors import UserError
from mailprint.runtime.parallel import in_parallel
from mailprint.simulate.mail import FirstPass, Mail, SecondPass


def _write_pass(folder: Path, photos: Iterable[FirstPass | SecondPass], count: int) -> None:
    folder.mkdir(parents=True)
    with folder.with_suffix(".jsonl").open("w", encoding="utf-8") as manifest:
        for photo in simulation.with_progress(photos, count, f"Drawing {folder.name} passes"):
            row = asdict(photo)
            name = (photo.piece_id if isinstance(photo, FirstPass) else photo.lookup_id) + row.pop("suffix")
            (folder / name).write_bytes(row.pop("image"))
            print(json.dumps({"file": f"{folder.name}/{name}", **row}, ensure_ascii=False), file=manifest)


def command(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new or empty folder.")],
    letters: simulation.Letters = 200,
    lookups: simulation.Lookups = 100,
    profile: simulation.ProfileName = "standard",
    seed: simulation.Seed = 0,
    fonts: simulation.Fonts = None,
    workers: simulation.Workers = None,
) -> None:
    """Draw letters and their second passes, with the right answer to each in second.jsonl."""
    mail = Mail(letters, seed, simulation.chosen_profile(profile, fonts))
    if folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} is not empty; name a new folder")
    _write_pass(folder / "first", in_parallel(mail.first_pass, letters, workers), letters)
    _write_pass(folder / "second", in_parallel(mail.lookup, lookups, workers), lookups)
    print(f"Wrote {letters:,} letters to {folder / 'first'} and {lookups:,} second passes to {folder / 'second'}.")
