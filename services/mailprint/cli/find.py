"""`mailprint find`."""

import sys
from itertools import islice
from typing import Annotated

import typer

from mailprint.cli.options import A_TIME, AsCsv, parse_pairs, parse_time
from mailprint.cli.output import describe_metadata, show_table, when
from mailprint.cli.system import Data, connect
from mailprint.messages.formats import json_line
from mailprint.messages.questions import FoundLetter, LetterState
from mailprint.messages.spreadsheet import write_csv

_IN_A_TABLE = 100


def command(
    where: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Values of the metadata.")] = None,
    tray: Annotated[str | None, typer.Option(help="The tray that they are in.")] = None,
    machine: Annotated[str | None, typer.Option(help="A machine that stored or saw them.")] = None,
    state: Annotated[LetterState | None, typer.Option(help="unseen: open, and never seen again.")] = None,
    since: Annotated[str | None, typer.Option(help=f"First captured since. {A_TIME}")] = None,
    until: Annotated[str | None, typer.Option(help="First captured before.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="The most to list.", show_default="100 in a table")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False,
    as_csv: AsCsv = False,
    data: Data = None,
) -> None:
    """Find the letters that meet all of the conditions, the newest first."""
    with connect(data) as client:
        found = client.find(
            parse_pairs("a condition", where),
            tray=tray,
            machine=machine,
            state=state,
            since=parse_time("--since", since) if since else None,
            until=parse_time("--until", until) if until else None,
        )
        if as_csv:
            write_csv(sys.stdout, FoundLetter, islice(found, limit))
        elif as_json:
            sys.stdout.writelines(f"{json_line(each)}\n" for each in islice(found, limit))
        elif letters := list(islice(found, limit or _IN_A_TABLE)):
            rows = [
                (
                    each.piece_id,
                    each.state,
                    when(each.last_seen_at),
                    each.last_machine,
                    each.tray,
                    describe_metadata(each.metadata),
                )
                for each in letters
            ]
            show_table(["Letter", "State", "Last seen", "At", "Tray", "Metadata"], rows)
            if next(found, None):
                print("There are more: give --limit, --csv or --json.")
        else:
            print("No letter meets these conditions.")
