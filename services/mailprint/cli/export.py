"""`mailprint export`."""

import csv
import sys
from dataclasses import fields
from datetime import timedelta
from typing import Annotated

import typer
from pydantic import TypeAdapter

from mailprint.cli.output import plain
from mailprint.cli.system import Data, find_system
from mailprint.client.formats import json_line, rfc3339
from mailprint.messages.fields import Time
from mailprint.messages.journey import Sighting
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import parse_duration
from mailprint.store.connection import Store
from mailprint.store.journeys import sightings_since


def parse_since(text: str) -> int:
    try:
        if text[-1:].isalpha() and ":" not in text:
            return now_ms() - parse_duration(text) // timedelta(milliseconds=1)
        return TypeAdapter[int](Time).validate_python(int(text) if text.isdecimal() else text)
    except ValueError:
        raise UserError(
            f"--since {text!r}: give an age such as 15m, 2h or 3d, a time with its offset such as "
            "2030-01-31T08:00+01:00, or epoch milliseconds"
        ) from None


def cell(name: str, value: object) -> object:
    if name.endswith("_at") and isinstance(value, int):
        return rfc3339(value)
    if not isinstance(value, str):
        return value
    # A spreadsheet would run such text as a formula.
    return "'" * value.lstrip().startswith(tuple("=+-@")) + plain(value)


def command(
    since: Annotated[str, typer.Option(help="An age such as 2h, or a time such as 2030-01-31T08:00+01:00.")],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV in place of JSON lines.")] = False,
    data: Data = None,
) -> None:
    """Print the sightings recorded since a time, oldest first.

    Each has the event_id of its lookup.match event, so a tracker can drop those that it already has.
    """
    since_ms = parse_since(since)
    sightings = sightings_since(Store(find_system(data)), since_ms)
    if as_csv:
        # Quoted, so that text stays in one cell whichever separator the spreadsheet assumes.
        writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(field.name for field in fields(Sighting))
        writer.writerows([cell(*item) for item in vars(sighting).items()] for sighting in sightings)
    else:
        for sighting in sightings:
            print(json_line(sighting))
