"""`mailprint intake`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from mailprint.cli import batch
from mailprint.cli.options import parse_pairs
from mailprint.cli.system import Data, connect
from mailprint.client.client import build_request
from mailprint.intake.folder import DropFolder
from mailprint.intake.follow import Intake, Waits
from mailprint.intake.patterns import NamePattern
from mailprint.intake.requests import FIELDS_OF, Recipe
from mailprint.messages.formats import plain
from mailprint.messages.requests import FirstPass, Lookup
from mailprint.runtime.errors import UserError
from mailprint.runtime.logs import log_for_a_person


def command(
    folder: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, writable=True, metavar="FOLDER", help="The drop folder.")
    ],
    route: Annotated[Literal["first_pass", "lookup"], typer.Option("--as", help="What its images are.")],
    pattern: Annotated[
        str | None, typer.Option(help="Where a file's name has fields, such as '{machine}_{tray}_{piece_id}'.")
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=NAME", help="What sidecars call a field, as in piece_id=ItemId; may be repeated."),
    ] = None,
    sidecar: Annotated[
        bool | None,
        typer.Option(help="Whether each image has a JSON or XML file beside it.", show_default="as the folder shows"),
    ] = None,
    settle: Annotated[float, typer.Option(min=0, help="Seconds for which a file must stay unchanged.")] = 2,
    patience: Annotated[
        float, typer.Option(min=0, help="Seconds to wait for a file that looks unfinished, or for its sidecar.")
    ] = 60,
    once: Annotated[bool, typer.Option("--once", help="Stop when the folder is empty.")] = False,
    tray: batch.Tray = None,
    dpi: batch.Dpi = None,
    machine: batch.Machine = None,
    timeout: batch.Timeout = 60,
    data: Data = None,
) -> None:
    """Follow a folder that a sorter drops images into, until Ctrl-C.

    Each image moves into done/ or refused/ once it is answered, with its answer beside it as NAME.answer.json.
    """
    log_for_a_person()
    kind, renamed = FirstPass if route == "first_pass" else Lookup, parse_pairs("--field", field)
    if unknown := renamed.keys() - FIELDS_OF[kind]:
        raise UserError(f"--field: a {route} has no {min(unknown)!r}; it has {', '.join(FIELDS_OF[kind])}")
    name_pattern, statuses = NamePattern(pattern) if pattern else None, Counter[str]()

    def tell(file: Path, event: dict[str, Any]) -> None:
        statuses[event["status"]] += 1
        outcome = event.get("detail") or event.get("piece_id") or ""  # no metadata, since this is often a log
        print(plain(f"{file}  {event['status']}  {outcome}").rstrip(), flush=True)

    drops = DropFolder(folder)
    with connect(data, machine, timeout) as client, drops.claimed():
        defaults = {"dpi": dpi, "tray": tray, "machine": client.machine}
        build_request(Lookup, lookup_id="-", image=b"", **defaults)  # a bad option must not refuse every file
        recipe = Recipe(kind, defaults, name_pattern, renamed)
        Intake(drops, client, recipe, Waits(settle, patience, sidecar), tell).follow(until_empty=once)
    raise typer.Exit(1 if statuses["rejected"] else 0)
