"""`mailprint report`."""

import sys
from datetime import timedelta
from typing import Annotated

import typer

from mailprint.cli.options import A_TIME, AsCsv, AsJson, parse_time
from mailprint.cli.output import show_table, when
from mailprint.cli.system import Data, connect
from mailprint.messages.formats import json_line
from mailprint.messages.questions import Totals
from mailprint.messages.spreadsheet import write_csv

_HEADINGS = (
    "Stored",
    "Seen again",
    "Delivered",
    "Overdue",
    "Lookups",
    "Identified",
    "Refused",
    "Between passes",
    "To delivery",
)


def _row(name: str, totals: Totals) -> list[object]:
    counts = totals.stored, totals.seen_again, totals.delivered, totals.overdue, totals.lookups
    times = (
        None if each is None else timedelta(seconds=round(each))
        for each in (totals.between_passes_s, totals.to_delivery_s)
    )
    identified = None if totals.identified is None else f"{totals.identified:.1%}"
    return [name, *(f"{count:,}" for count in counts), identified, f"{totals.refused:,}", *times]


def command(
    since: Annotated[str, typer.Option(help=A_TIME)] = "24h",
    until: Annotated[str | None, typer.Option(help="The end of the period.", show_default="now")] = None,
    by: Annotated[str | None, typer.Option(help="machine, minute, hour, day, or a key of the metadata.")] = None,
    machine: Annotated[str | None, typer.Option(help="Count only this machine.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
    data: Data = None,
) -> None:
    """Total the letters that were stored in a period, what became of them, and the period's lookups."""
    with connect(data) as client:
        end = parse_time("--until", until) if until else None
        report = client.report(parse_time("--since", since), end, by=by, machine=machine)
    if as_json:
        print(json_line(report))
    elif as_csv:
        write_csv(sys.stdout, Totals, report.groups if by else [report.total])
    else:
        print(f"From {when(report.since)} to {when(report.until)}\n")
        rows = [_row("(none)" if each.group is None else each.group, each) for each in report.groups]
        show_table(["", *_HEADINGS], [*rows, _row("Total", report.total)])
