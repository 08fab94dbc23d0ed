"""`mailprint lookup`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mailprint.cli import batch
from mailprint.cli.system import Data, connect
from mailprint.messages.fields import Method
from mailprint.messages.requests import Lookup
from mailprint.runtime.manifest import read_manifest

COLUMNS = ["lookup_id", *batch.CAPTURE_COLUMNS]


def command(
    files: batch.Files = None,
    manifest: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help=f"A CSV or JSON-lines file with the column file, and any of {', '.join(COLUMNS)}.",
        ),
    ] = None,
    method: Annotated[
        Method, typer.Option(help="fingerprint tells which letter this is; graph and texture rank similar letters.")
    ] = "fingerprint",
    top: Annotated[int, typer.Option(min=1, max=100, help="How many candidates to list.")] = 5,
    record: Annotated[bool, typer.Option(help="Add a sighting for each match, and tell the trackers.")] = True,
    tray: batch.Tray = None,
    dpi: batch.Dpi = None,
    machine: batch.Machine = None,
    as_json: batch.AsJson = False,
    timeout: batch.Timeout = 60,
    data: Data = None,
) -> None:
    """Identify letters from later images.

    Each answer is a match (with its confidence and metadata), ambiguous (with every letter that fits) or no_match.
    Looking a file up again adds no second sighting.
    """
    batch.check_one_source(files, manifest)
    client = connect(data, machine, timeout)

    def fields(lookup_id: Any = None) -> dict[str, Any]:
        shared = {"dpi": dpi, "tray": tray, "machine": client.machine, "method": method, "top": top, "record": record}
        if lookup_id is None:
            lookup_id = batch.ID_FROM_IMAGE if record and method == "fingerprint" else client.new_id()
        return shared | {"lookup_id": lookup_id}

    if manifest:
        rows = read_manifest(manifest, ["file"], COLUMNS)
        jobs = [batch.row_job(row, Lookup, fields(row.fields.get("lookup_id"))) for row in rows]
    else:
        jobs = [batch.file_job(file, Lookup, fields()) for file, _ in batch.find_images(files or [])]
    batch.run(client, jobs, as_json)
