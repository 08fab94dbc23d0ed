"""`mailprint resolve`."""

import getpass
from typing import Annotated

import typer

from mailprint.cli.options import AsJson
from mailprint.cli.output import show_table, when
from mailprint.cli.system import Data, connect
from mailprint.messages.formats import json_line, plain
from mailprint.messages.questions import Cases
from mailprint.runtime.errors import UserError


def _show(found: Cases) -> None:
    rows = [
        (when(each.captured_at), each.lookup_id, each.machine, each.why or each.status, ", ".join(each.candidates))
        for each in found.cases
    ]
    show_table(["Captured", "Lookup", "Machine", "Answer", "Letters"], rows)
    if found.next:
        print("Older ones are waiting too.")


def command(
    lookup_id: Annotated[
        str | None, typer.Argument(metavar="[LOOKUP]", help="Without it, lists the open ones.")
    ] = None,
    piece_id: Annotated[str | None, typer.Argument(metavar="[ID]", help="The letter that it showed.")] = None,
    none: Annotated[bool, typer.Option("--none", help="It showed no stored letter: retract any sighting.")] = False,
    by: Annotated[str | None, typer.Option(help="Who says so.", show_default="your user name")] = None,
    note: Annotated[str | None, typer.Option(help="Kept with the correction.")] = None,
    as_json: AsJson = False,
    data: Data = None,
) -> None:
    """Say which letter a lookup showed. The latest correction stands, and the matcher's answer stays on record."""
    with connect(data) as client:
        if lookup_id is None:
            return print(json_line(client.cases())) if as_json else _show(client.cases())
        if none == (piece_id is not None):
            raise UserError("give either the letter's id or --none")
        event = client.correct(lookup_id, piece_id, by=by or getpass.getuser(), note=note)
    outcome = f"{lookup_id} showed {event.piece_id or 'no stored letter'}"
    before = f", not {event.previous_piece_id}" if event.previous_piece_id not in (None, event.piece_id) else ""
    return print(json_line(event.to_map()) if as_json else plain(outcome + before))
