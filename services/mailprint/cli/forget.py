from typing import Annotated

import typer

from mailprint.cli.output import plain
from mailprint.cli.system import Data, find_system
from mailprint.runtime.errors import UserError
from mailprint.store.connection import Store
from mailprint.store.forget import forget, letters_where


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
    """Erase letters: the record, the journey, saved answers, kept query ink and index entries.

    The ids cannot be used again within the retention, so a redelivery does not bring a letter back.
    """
    if bool(piece_ids) == bool(where):
        raise UserError("give either the ids of letters or --where KEY=VALUE")
    if dry_run and not where:
        raise UserError("--dry-run goes with --where")
    conditions = _conditions(where or [])
    store = Store(find_system(data))
    selected = piece_ids or list(letters_where(store, conditions))
    for piece_id in selected:
        if dry_run:
            print(plain(piece_id))
        else:
            print(
                f"{plain(piece_id)}: {'forgotten' if forget(store, piece_id) else 'was not stored; its id is barred'}"
            )
    if not selected:
        raise UserError("no stored letter has this metadata")
