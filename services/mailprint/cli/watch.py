"""`mailprint watch`."""

from typing import Annotated

import typer

from mailprint.cli.system import Data, connect
from mailprint.messages.formats import cloud_event, json_line


def command(
    patterns: Annotated[
        list[str] | None,
        typer.Argument(metavar="EVENTS", help="Such as lookup.match or 'piece.*'.", show_default="all"),
    ] = None,
    subscription: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take the events of this durable subscription.")
    ] = None,
    cloudevents: Annotated[bool, typer.Option("--cloudevents", help="Print structured CloudEvents 1.0.")] = False,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many events.")] = None,
    data: Data = None,
) -> None:
    """Follow events as JSON lines: from now on, or from where a durable subscription left off."""
    with connect(data).subscribe(*patterns or [], name=subscription) as events:
        typer.echo("Watching. Ctrl-C stops.", err=True)
        for number, event in enumerate(events, 1):
            print(json_line(cloud_event(event) if cloudevents else event.to_map()), flush=True)
            if number == count:
                events.stop()
