"""`mailprint send`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mailprint.cli import batch
from mailprint.cli.options import parse_pairs
from mailprint.cli.system import Data, connect
from mailprint.messages.requests import FirstPass
from mailprint.runtime.errors import UserError
from mailprint.runtime.manifest import Row, read_manifest

COLUMNS = ["piece_id", "category", "replaces", *batch.CAPTURE_COLUMNS]


def manifest_job(row: Row, prefix: str, shared: dict[str, Any]) -> batch.Job:
    metadata = {name: value for name, value in row.fields.items() if name not in ("file", *COLUMNS)}
    if isinstance(metadata.get("metadata"), dict):  # as a JSON line gives it
        metadata |= metadata.pop("metadata")
    own = {
        "piece_id": f"{prefix}{row.fields.get('piece_id', row.path('file').stem)}",
        "replaces": f"{prefix}{row.fields['replaces']}" if "replaces" in row.fields else None,
        "category": row.fields.get("category", shared["category"]),
        "metadata": (shared["metadata"] or {}) | metadata or None,
    }
    return batch.row_job(row, FirstPass, shared | own)


def check_ids_differ(jobs: list[batch.Job]) -> None:
    files: dict[str, Path] = {}
    for job in jobs:
        piece_id = job.request.to_map()["piece_id"]
        if (other := files.setdefault(piece_id, job.file)) != job.file:
            raise UserError(f"{str(other)!r} and {str(job.file)!r} would both be stored as {piece_id!r}")


def command(
    files: batch.Files = None,
    manifest: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            dir_okay=False,
            help=f"A CSV or JSON-lines file with the column file, and any of {', '.join(COLUMNS)}. "
            "Other columns become metadata.",
        ),
    ] = None,
    prefix: Annotated[str, typer.Option(help="Put before every id, where file names repeat from day to day.")] = "",
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Metadata for every letter; may be repeated.")
    ] = None,
    category: Annotated[str | None, typer.Option(help="A label for the texture method's classifier.")] = None,
    tray: batch.Tray = None,
    dpi: batch.Dpi = None,
    machine: batch.Machine = None,
    as_json: batch.AsJson = False,
    timeout: batch.Timeout = 60,
    data: Data = None,
) -> None:
    """Store the first-pass images of letters.

    A letter's id is its file name without the suffix, unless the manifest gives one. Sending a file again is harmless.
    """
    batch.check_one_source(files, manifest)
    client = connect(data, machine, timeout)
    shared = {
        "dpi": dpi,
        "tray": tray,
        "machine": client.machine,
        "category": category,
        "metadata": parse_pairs("--metadata", metadata) or None,
    }
    if manifest:
        jobs = [manifest_job(row, prefix, shared) for row in read_manifest(manifest, ["file"], COLUMNS)]
    else:
        images = batch.find_images(files or [])
        jobs = [batch.file_job(file, FirstPass, shared | {"piece_id": prefix + name}) for file, name in images]
    check_ids_differ(jobs)
    batch.run(client, jobs, as_json)
