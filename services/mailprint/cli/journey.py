"""`mailprint journey`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from mailprint.cli.options import AsJson
from mailprint.cli.output import describe_metadata, show_table, when
from mailprint.cli.system import Data, connect, find_system
from mailprint.console.journeys import read_journey
from mailprint.messages.formats import json_line, plain
from mailprint.messages.journey import Journey, Step
from mailprint.runtime.errors import UserError
from mailprint.store.connection import Store


def _in_words(step: Step) -> tuple[str, str]:
    details = step.details
    match step.kind:
        case "fed":
            return "first pass", f"as {step.piece_id}" + f", replacing {details.get('replaces')}" * (
                "replaces" in details
            )
        case "one_of_several":
            return f"one of {details['letters']} that fitted", details["lookup_id"]
        case "returned":
            return "seen after delivery", details["lookup_id"]
        case "corrected":
            said = f"{details.get('by', 'someone')}: {details['corrects']} showed {details['to'] or 'no stored letter'}"
            return "correction", said + f" ({details.get('note')})" * ("note" in details)
        case "overdue":
            return "overdue", ""
    changes = {name: details[name] for name in ("metadata", "tray") if name in details} | details.get("changes", {})
    changes |= {"due": when(details["due"])} if "due" in details else {}
    return "reopened" if details.get("closed") is False else step.kind, describe_metadata(changes)


def _rows(letter: Journey) -> Iterator[tuple[int, str | None, str, str]]:
    """The sightings are current, whereas the steps may be a moment behind."""
    standing = {each.lookup_id for each in letter.sightings}
    if not letter.steps:
        yield letter.captured_at, letter.machine, "first pass", ""
    for step in letter.steps or []:
        if step.kind != "sighted":
            yield step.at, step.machine, *_in_words(step)
        elif step.details["lookup_id"] not in standing:
            yield step.at, step.machine, "retracted sighting", step.details["lookup_id"]
    for each in letter.sightings:
        basis = "assigned by a person" if each.confidence is None else f"confidence {each.confidence:.3f}"
        yield each.captured_at, each.machine, "sighting", f"{each.lookup_id}, {basis}"


def command(
    piece_id: Annotated[str, typer.Argument(metavar="ID", help="Any of the letter's ids.")],
    as_json: AsJson = False,
    data: Data = None,
) -> None:
    """Show all that happened to a letter, in order."""
    with connect(data) as client:
        letter = read_journey(client, Store(find_system(data)), piece_id)
    if not letter:
        raise UserError(f"no letter has the id {piece_id!r}: it was never stored, has expired or was forgotten")
    if as_json:
        print(json_line(letter))
        return
    facts = [
        "closed" if letter.closed else "open",
        letter.replaced_by and f"replaced by {letter.replaced_by}",
        f"revision {letter.revision}",
        letter.tray and f"in tray {letter.tray}",
        f"due {when(letter.due)}" if letter.due else None,
        f"matchable until {when(letter.expires_at)}",
    ]
    print(plain(f"{letter.piece_id}: {', '.join(filter(None, facts))}"))
    if letter.metadata:
        print(plain(describe_metadata(letter.metadata)))
    print()
    rows = sorted(_rows(letter), key=lambda row: row[0])
    show_table(["Time", "Machine", "Event", "Details"], [(when(at), *rest) for at, *rest in rows])
    if letter.steps is None:
        print("The history does not answer, so only the sightings are shown.")
