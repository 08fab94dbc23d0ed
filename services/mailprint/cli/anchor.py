from typing import Annotated

import typer

from mailprint.anchor.service import serve, serve_as_deputy
from mailprint.runtime.settings import load_settings
from mailprint.store import index
from mailprint.store.connection import Store


def command(
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Ask the running anchor service to rebuild the index, and exit.")
    ] = False,
    deputy_of: Annotated[int | None, typer.Option(hidden=True)] = None,
) -> None:
    """Keep the indexes current. A second one stands by; MAILPRINT_* variables configure it."""
    settings = load_settings()
    if rebuild:
        index.ask_for_a_rebuild(Store(settings))
        print("The anchor service will rebuild the index from the records. Lookups go on meanwhile.")
    elif deputy_of is None:
        serve(settings)
    else:
        serve_as_deputy(settings, deputy_of)
