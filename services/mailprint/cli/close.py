"""`mailprint close`."""

from typing import Annotated

import typer

from mailprint.cli.options import AsJson, Revision
from mailprint.cli.system import Data, connect
from mailprint.cli.update import show


def command(
    piece_ids: Annotated[list[str], typer.Argument(metavar="ID...", help="The letters that were delivered.")],
    revision: Revision = None,
    as_json: AsJson = False,
    data: Data = None,
) -> None:
    """Record the delivery of letters. They are matched no more, and keep their journeys."""
    with connect(data) as client:
        for piece_id in piece_ids:
            show(client.update(piece_id, revision, closed=True), "closed", as_json)
