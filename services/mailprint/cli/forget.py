from pathlib import Path
from typing import Annotated

import typer

from mailprint.cli.options import parse_pairs
from mailprint.cli.system import Data, connect, find_system
from mailprint.console.erasure import erase_letters
from mailprint.messages.formats import plain
from mailprint.runtime.errors import UserError
from mailprint.store import activity
from mailprint.store.connection import Store
from mailprint.store.forget import letters_where


def _selected(data: Path | None, store: Store, conditions: dict[str, str]) -> list[str]:
    """The history may keep letters for longer than Redis does."""
    piece_ids = list(letters_where(store, conditions))
    if activity.live_services(store).get("history"):
        with connect(data) as client:
            piece_ids += [letter.piece_id for letter in client.find(conditions)]
    return list(dict.fromkeys(piece_ids))


def command(
    piece_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="The letters to erase.")] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Select by metadata instead. If repeated, all must hold."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what --where selects.")] = False,
    data: Data = None,
) -> None:
    """Erase letters: every feed's record, the journey, saved answers, pictures, dead letters and index entries.

    The ids cannot be used again within the retention, so a redelivery does not bring a letter back.
    """
    if bool(piece_ids) == bool(where):
        raise UserError("give either the ids of letters or --where KEY=VALUE")
    if dry_run and not where:
        raise UserError("--dry-run goes with --where")
    conditions = parse_pairs("--where", where)
    settings = find_system(data)
    store = Store(settings)
    if not (selected := piece_ids or _selected(data, store, conditions)):
        raise UserError("no stored letter has this metadata")
    if dry_run:
        print(*map(plain, selected), sep="\n")
        return
    for piece_id, was_stored in erase_letters(settings, store, selected).items():
        print(f"{plain(piece_id)}: {'forgotten' if was_stored else 'was not stored; its id is barred'}")
