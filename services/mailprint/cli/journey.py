"""`mailprint journey`."""

from typing import Annotated

import typer

from mailprint.cli.output import describe_metadata, plain, show_table, when
from mailprint.cli.system import Data, find_system
from mailprint.client.formats import json_line
from mailprint.runtime.errors import UserError
from mailprint.store.connection import Store
from mailprint.store.journeys import journey


def command(
    piece_id: Annotated[str, typer.Argument(metavar="ID", help="The letter's piece_id.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    data: Data = None,
) -> None:
    """Show a letter's first pass and every sighting, in order of capture."""
    letter = journey(Store(find_system(data)), piece_id)
    if not letter:
        raise UserError(f"no letter has the id {piece_id!r}: it was never stored, has expired or was forgotten")
    if as_json:
        print(json_line(letter))
        return
    state = f"replaced by {letter.replaced_by}" if letter.replaced_by else "closed" if letter.closed else "open"
    print(plain(f"{letter.piece_id}: {state}, revision {letter.revision}, kept until {when(letter.expires_at)}"))
    if letter.metadata:
        print(plain(describe_metadata(letter.metadata)))
    print()
    sightings = [
        (when(each.captured_at), each.machine, "sighting", f"{each.confidence:.3f}", each.lookup_id)
        for each in letter.sightings
    ]
    first_pass = (when(letter.captured_at), letter.machine, "first pass", "", "")
    show_table(["Captured", "Machine", "Event", "Confidence", "Lookup"], [first_pass, *sightings])
