"""`mailprint status`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from mailprint.cli.options import AsJson
from mailprint.cli.output import show_table, when
from mailprint.cli.system import Data, find_system, up_that_runs
from mailprint.console.capacity import StoreState
from mailprint.console.health import Overview, survey
from mailprint.console.machines import accept_machine
from mailprint.console.traffic import Traffic
from mailprint.local.folder import DataFolder
from mailprint.messages.formats import json_line, plain
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store

Accept = Annotated[
    str | None,
    typer.Option(metavar="MACHINE", help="End this machine's warnings: what it identifies now is right for its mail."),
]


def share(value: float | None) -> str:
    return "" if value is None else f"{value:.1%}"


def outlook(store: StoreState) -> str:
    if not store.limit_bytes:
        return "no limit is set"
    if store.full_in_s is None:
        return "will not fill at this rate"
    hours = store.full_in_s / 3600
    if hours < 2:
        return f"full in {hours * 60:.0f} minutes at this rate" if hours else "full"
    return f"full in {hours:.0f} hours at this rate"


def facts(overview: Overview) -> Iterator[tuple[str, str]]:
    if overview.services is not None:
        yield "Services", ", ".join(f"{count} {role}" for role, count in sorted(overview.services.items())) or "none"
    if store := overview.store:
        limit = f" of {decimal(store.limit_bytes)}" if store.limit_bytes else ""
        yield "Store", f"{decimal(store.used_bytes)}{limit}; {outlook(store)}"
        if index := overview.index:
            size, lag = decimal(index.size_bytes), f"{index.lag_s:.0f} s behind"
            yield "Index", f"{store.letters:,} letters, {size}, generation {index.generation}, {lag}"
    if overview.queues is not None:
        yield "Queues", ", ".join(f"{n:,} {queue.removeprefix('mailprint.')}" for queue, n in overview.queues.items())
    if overview.subscriptions:
        yield "Trackers", ", ".join(f"{each.name} ({each.events or 0:,} waiting)" for each in overview.subscriptions)


def show(overview: Overview, faulty: bool) -> None:
    console = Console(highlight=False)
    if faulty:
        console.print("Mailprint is not well.", style="bold red")
    else:
        console.print(
            "Mailprint is working, with warnings." if overview.problems else "Mailprint is well.", style="bold"
        )
    for problem in overview.problems:
        colour = "red" if problem.severity == "fault" else "yellow"
        what = plain(problem.what) + (f" Since {when(problem.since)}." if problem.since else "")
        line = Text.assemble((f"{problem.severity}: ", colour), what, "\n  ", plain(problem.remedy))
        console.print(line, soft_wrap=True)  # a command that is broken into lines cannot be pasted
    grid = Table.grid(padding=(0, 2))
    for name, fact in facts(overview):
        grid.add_row(name, Text(fact))
    console.print("", grid)
    if overview.activity and overview.activity.machines:
        console.print()
        show_machines(overview.activity)


def show_machines(traffic: Traffic) -> None:
    flows = ((name or "(no name)", traffic.machines[name]) for name in traffic.worst_first)
    show_table(
        ["Machine", "Stored/s", "Lookups/s", "Identified (5 min)", "Refused (5 min)"],
        (
            (name, f"{flow.stored_per_s:.1f}", f"{flow.lookups_per_s:.1f}", share(flow.identified), flow.rejected)
            for name, flow in flows
        ),
    )


def settings_of(data: Path | None) -> Settings:
    """Their `data` is the folder of the `up` that runs the system, if one does: the remedies name it."""
    settings, folder = find_system(data), DataFolder(data)
    return settings.model_copy(update={"data": folder.path if up_that_runs(settings, folder) else None})


def command(as_json: AsJson = False, accept: Accept = None, data: Data = None) -> None:
    """Tell whether the system is well, how long until the store is full, and what to do. Exits with 1 on a fault."""
    settings = settings_of(data)
    store = Store(settings)
    if accept is not None and not accept_machine(store, accept):
        raise UserError(f"no machine named {plain(accept)} has a warning")
    overview = survey(settings, store)
    faulty = any(problem.severity == "fault" for problem in overview.problems)
    if as_json:
        print(json_line(overview))
    else:
        show(overview, faulty)
    raise typer.Exit(int(faulty))
