"""What `send` and `lookup` share: files and manifests in, a row or a JSON line for each answer out."""

import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import tee
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from mailprint.cli.output import describe_metadata
from mailprint.client import Client, Refused
from mailprint.client.client import build_request
from mailprint.client.files import IMAGE_SUFFIXES, lookup_id_for, up_to_date
from mailprint.messages.events import AnyEvent, LookupAnswered, PieceStored, Rejected
from mailprint.messages.fields import MAX_BODY_BYTES
from mailprint.messages.formats import json_line, plain
from mailprint.messages.requests import Capture, Lookup
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError
from mailprint.runtime.manifest import Row

CAPTURE_COLUMNS = ["dpi", "machine", "captured_at", "tray"]
ID_FROM_IMAGE = "\0"
"""Stands in for a `lookup_id` until the file is read."""
COLOURS = {"stored": "green", "match": "green", "ambiguous": "yellow", "rejected": "red"}

Files = Annotated[
    list[Path] | None, typer.Argument(exists=True, metavar="FILES", help="Images, or folders to search for them.")
]
Dpi = Annotated[float | None, typer.Option(help="The images' resolution.", show_default="the file's tag, else 200")]
Machine = Annotated[str | None, typer.Option(help="The sorter that saw the letters.", show_default="this host")]
Tray = Annotated[str | None, typer.Option(help="The tray that the letters went into, or were fed from.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON lines.")]
Timeout = Annotated[float, typer.Option(min=0.1, help="Seconds to wait for an answer.")]


@dataclass(frozen=True)
class Job:
    file: Path
    request: Capture
    """Checked, but without its image, which is read only when its turn comes."""

    def with_image(self) -> Capture:
        request = self.request
        with self.file.open("rb") as file:
            image = file.read(MAX_BODY_BYTES + 1)  # a byte over the limit is enough to have a huge file refused
        if isinstance(request, Lookup) and request.lookup_id == ID_FROM_IMAGE:
            request = request.model_copy(
                update={"lookup_id": lookup_id_for(image, request.machine, request.captured_at)}
            )
        return request.model_copy(update={"image": image})


def check_one_source(files: list[Path] | None, manifest: Path | None) -> None:
    if bool(files) == bool(manifest):
        raise UserError("give either image files and folders, or --manifest")


def find_images(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each image with its name: its path below the folder that was given, without the suffix."""
    for path in paths:
        if not path.is_dir():
            yield path, path.stem
            continue
        below = sorted(file.relative_to(path) for file in path.rglob("*") if file.suffix.lower() in IMAGE_SUFFIXES)
        images = [file for file in below if (path / file).is_file() and not any(p.startswith(".") for p in file.parts)]
        if not images:
            raise UserError(f"there are no images in {path}")
        yield from ((path / file, file.with_suffix("").as_posix()) for file in images)


def file_job(file: Path, kind: type[Capture], fields: dict[str, Any]) -> Job:
    try:
        return Job(file, build_request(kind, image=b"", **fields))
    except Refused as refusal:
        raise UserError(f"{plain(file)}: {refusal.detail}") from None


def row_job(row: Row, kind: type[Capture], fields: dict[str, Any]) -> Job:
    """The row's own resolution, machine and time take the place of those in `fields`."""
    own = {
        "dpi": row.number("dpi"),
        "machine": row.fields.get("machine"),
        "tray": row.fields.get("tray"),
        "captured_at": row.fields.get("captured_at"),
    }
    fields = fields | {name: value for name, value in own.items() if value is not None}
    try:
        return Job(row.path("file"), build_request(kind, image=b"", **fields))
    except Refused as refusal:
        raise row.error(refusal.detail) from None


def describe(answer: AnyEvent) -> str:
    match answer:
        case Rejected():
            return f"{answer.reason}: {answer.detail}"
        case PieceStored():
            return f"{answer.piece_id}  ({answer.regions} regions)"
        case LookupAnswered(status="match"):
            return f"{answer.piece_id}  ({answer.confidence:.3f})  {describe_metadata(answer.metadata)}".rstrip()
        case LookupAnswered(status="ambiguous"):
            return " or ".join(candidate.piece_id for candidate in answer.candidates if candidate.fits)
        case LookupAnswered(status="ranked"):
            ranking = ", ".join(f"{candidate.piece_id} ({candidate.score:.3g})" for candidate in answer.candidates)
            return f"{ranking}  category={answer.category}" if answer.category else ranking
    return getattr(answer, "reason", "")


def progress_bar() -> Progress:
    """Shown only on a terminal, and gone when the work is done."""
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )


def _answers(client: Client, jobs: Sequence[Job]) -> Iterator[AnyEvent]:
    (requests, sent), asked_at = tee(map(Job.with_image, jobs)), now_ms()
    for request, answer in zip(sent, client.ask_all(requests), strict=True):
        yield up_to_date(client, request, answer, asked_at)


def run(client: Client, jobs: Sequence[Job], as_json: bool) -> None:
    """Prints each answer as it comes. Exits with 1 if any is a rejection."""
    statuses, start = Counter[str](), time.perf_counter()
    width = min(60, max(len(plain(job.file)) for job in jobs))
    with client, progress_bar() as progress:
        answers = zip(jobs, _answers(client, jobs), strict=True)
        for job, answer in progress.track(answers, len(jobs), description="Waiting for answers"):
            if as_json:
                print(json_line({"file": str(job.file), **answer.to_map()}))
            else:
                if not statuses:
                    print(f"{'FILE':{width}}  {'STATUS':9}  ANSWER")
                status = f"{answer.status:9}"
                status = typer.style(status, fg=COLOURS.get(answer.status)) if sys.stdout.isatty() else status
                print(f"{plain(job.file):{width}}  {status}  {plain(describe(answer))}")
            statuses[answer.status] += 1
    counts = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    sys.stdout.flush()
    print(f"{counts} in {time.perf_counter() - start:.1f} s", file=sys.stderr)
    raise typer.Exit(1 if statuses["rejected"] else 0)
