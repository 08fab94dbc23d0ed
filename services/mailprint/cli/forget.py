from typing import Annotated

import typer

from mailprint.cli.output import plain
from mailprint.cli.system import Data, find_system
from mailprint.console.erasure import erase_letters
from mailprint.runtime.errors import UserError
from mailprint.store.connection import Store
from mailprint.store.forget import letters_where


def _conditions(where: list[str]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for condition in where:
        key, equals, value = condition.partition("=")
        if not key or not equals:
            raise UserError(f"--where takes KEY=VALUE, not {plain(condition)}")
        if conditions.setdefault(key, value) != value:
            raise UserError(f"--where gives two values for {plain(key)}, and no letter has both: run it once for each")
    return conditions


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
    conditions = _conditions(where or [])
    settings = find_system(data)
    store = Store(settings)
    if not (selected := piece_ids or list(letters_where(store, conditions))):
        raise UserError("no stored letter has this metadata")
    if dry_run:
        print(*map(plain, selected), sep="\n")
        return
    for piece_id, was_stored in erase_letters(settings, store, selected).items():
        print(f"{plain(piece_id)}: {'forgotten' if was_stored else 'was not stored; its id is barred'}")
