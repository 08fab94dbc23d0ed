"""`mailprint export`."""

import sys
from typing import Annotated

import typer

from mailprint.cli.options import A_TIME, parse_time
from mailprint.cli.system import Data, find_system
from mailprint.messages.formats import json_line
from mailprint.messages.journey import Sighting
from mailprint.messages.spreadsheet import write_csv
from mailprint.store.connection import Store
from mailprint.store.journeys import sightings_since


def command(
    since: Annotated[str, typer.Option(help=A_TIME)],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV in place of JSON lines.")] = False,
    data: Data = None,
) -> None:
    """Print the sightings recorded since a time, oldest first.

    Each has the event_id of its lookup.match event, so a tracker can drop those that it already has.
    """
    since_ms = parse_time("--since", since)
    sightings = sightings_since(Store(find_system(data)), since_ms)
    if as_csv:
        write_csv(sys.stdout, Sighting, sightings)
    else:
        for sighting in sightings:
            print(json_line(sighting))
