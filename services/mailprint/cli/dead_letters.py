from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from mailprint.broker import dead_letters
from mailprint.broker.asking import open_link
from mailprint.broker.dead_letters import DeadLetter
from mailprint.broker.link import Link
from mailprint.cli.output import show_table, when
from mailprint.cli.system import Data, find_system
from mailprint.messages.formats import json_line, plain
from mailprint.runtime.errors import UserError

KEY_LENGTH = 8
command = typer.Typer(help="Deal with refused messages, which are kept whole for the retention.")
Names = Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Keys from `list`, piece or lookup ids.")]
Reason = Annotated[str | None, typer.Option(help="Those refused for this reason, such as internal_error.")]
Everything = Annotated[bool, typer.Option("--all", help="Every dead letter.")]


@contextmanager
def _selection(
    data: Path | None, names: list[str] | None, reason: str | None
) -> Iterator[tuple[Link, Iterator[DeadLetter]]]:
    with dead_letters.reading(partial(open_link, find_system(data))) as (link, letters):
        yield link, _selected(letters, names, reason)


def _selected(letters: Iterator[DeadLetter], names: list[str] | None, reason: str | None) -> Iterator[DeadLetter]:
    missing = set(names or [])
    for letter in letters:
        known_as = {letter.event_id, letter.event_id[:KEY_LENGTH], letter.id}
        if (not names or known_as & set(names)) and reason in (None, letter.reason):
            missing -= known_as
            yield letter
    if missing:
        raise UserError(f"no dead letter is named {plain(', '.join(sorted(missing)))}")


def _summary(letter: DeadLetter) -> dict[str, Any]:
    fields = asdict(letter.summary)
    return {"key": fields.pop("event_id")[:KEY_LENGTH]} | fields


def _require_choice(names: list[str] | None, reason: str | None, everything: bool) -> None:
    if everything == bool(names or reason):
        raise UserError("choose dead letters by name or --reason, or else give --all")


@command.command("list")
def list_them(
    reason: Reason = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False,
    data: Data = None,
) -> None:
    """List them, oldest first."""
    with _selection(data, None, reason) as (_, letters):
        rows = [_summary(letter) for letter in letters]
    if as_json:
        for row in rows:
            print(json_line(row))
    elif rows:
        show_table(list(rows[0]), (list((row | {"refused_at": when(row["refused_at"])}).values()) for row in rows))
    else:
        print("No dead letters.")


@command.command()
def show(
    name: Annotated[str, typer.Argument(help="A key from `list`, a piece id or a lookup id.")],
    image: Annotated[Path | None, typer.Option(dir_okay=False, help="Write its image to this new file.")] = None,
    body: Annotated[Path | None, typer.Option(dir_okay=False, help="Write the whole message to this new file.")] = None,
    data: Data = None,
) -> None:
    """Show why one was refused, and the fields that can be read."""
    with _selection(data, [name], None) as (_, letters):
        letter = next(letters)
    fields = dict(letter.body.fields)
    picture = fields.pop("image", None)
    print(json_line(_summary(letter) | {"fields": fields}))
    if image and not isinstance(picture, bytes):
        raise UserError("this message has no image")
    for path, content in ((image, picture), (body, letter.delivery.body)):
        if path:
            path.touch(mode=0o600, exist_ok=False)
            path.write_bytes(content)


@command.command()
def replay(names: Names = None, reason: Reason = None, everything: Everything = False, data: Data = None) -> None:
    """Publish them again. One that is refused again comes back here."""
    _require_choice(names, reason, everything)
    with _selection(data, names, reason) as (link, letters):
        for letter in letters:
            dead_letters.replay(link, letter)
            print(f"replayed {letter.event_id[:KEY_LENGTH]} {plain(letter.id)}")


@command.command()
def purge(names: Names = None, reason: Reason = None, everything: Everything = False, data: Data = None) -> None:
    """Delete them."""
    _require_choice(names, reason, everything)
    with _selection(data, names, reason) as (_, letters):
        for letter in letters:
            letter.remove()
            print(f"purged {letter.event_id[:KEY_LENGTH]} {plain(letter.id)}")
