"""`mailprint update`."""

from typing import Annotated, Any

import typer

from mailprint.cli.options import AsJson, Revision, parse_pairs, parse_time
from mailprint.cli.system import Data, connect
from mailprint.messages.events import PieceUpdated
from mailprint.messages.formats import json_line, plain


def show(event: PieceUpdated, done: str, as_json: bool) -> None:
    early = "" if event.known else ", though no letter with this id is stored yet"
    print(json_line(event.to_map()) if as_json else f"{plain(event.piece_id)}: {done}{early}")


def command(
    piece_id: Annotated[str, typer.Argument(metavar="ID", help="Any of the letter's ids.")],
    pairs: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Metadata to set, as text.")
    ] = None,
    delete: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Metadata to delete; may be repeated.")
    ] = None,
    tray: Annotated[str | None, typer.Option(help="The tray that it is now in.")] = None,
    due: Annotated[str | None, typer.Option(help="When it should be closed: a time, or from now, such as 36h.")] = None,
    reopen: Annotated[bool, typer.Option("--reopen", help="Undo a delivery.")] = False,
    separate: Annotated[bool, typer.Option("--separate", help="Undo the `replaces` of this id's first pass.")] = False,
    revision: Revision = None,
    as_json: AsJson = False,
    data: Data = None,
) -> None:
    """Change some of what is known of a letter, and leave the rest."""
    changes: dict[str, Any] = dict.fromkeys(delete or []) | parse_pairs("a change", pairs)
    with connect(data) as client:
        event = client.update(
            piece_id,
            revision,
            changes=changes or None,
            tray=tray,
            due=parse_time("--due", due, sign=1) if due else None,
            closed=False if reopen else None,
            separate=separate or None,
        )
    show(event, "updated", as_json)
