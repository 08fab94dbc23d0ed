"""`mailprint status`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import typer
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table
from rich.text import Text

from mailprint.cli.output import show_table
from mailprint.cli.system import Data, find_system
from mailprint.console.health import Overview, StoreState, survey
from mailprint.messages.formats import json_line, plain
from mailprint.store.connection import Store

MACHINES_SHOWN = 8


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
        console.print(Text.assemble((f"{problem.severity}: ", colour), plain(problem.what), "\n  ", problem.remedy))
    grid = Table.grid(padding=(0, 2))
    for name, fact in facts(overview):
        grid.add_row(name, Text(fact))
    console.print("", grid)
    if overview.activity and (machines := overview.activity.machines):
        worst_first = sorted(machines.items(), key=lambda item: 2 if item[1].identified is None else item[1].identified)
        rows: list[Sequence[object]] = [
            (name, f"{flow.stored_per_s:.1f}", f"{flow.lookups_per_s:.1f}", share(flow.identified), flow.rejected)
            for name, flow in worst_first[:MACHINES_SHOWN]
        ]
        if len(machines) > MACHINES_SHOWN:
            rows.append((f"and {len(machines) - MACHINES_SHOWN} more", "", "", "", ""))
        console.print()
        show_table(["Machine", "Stored/s", "Lookups/s", "Identified (5 min)", "Refused (5 min)"], rows)


def command(as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False, data: Data = None) -> None:
    """Tell whether the system is well, how long until the store is full, and what to do. Exits with 1 on a fault."""
    settings = find_system(data)
    overview = survey(settings, Store(settings))
    faulty = any(problem.severity == "fault" for problem in overview.problems)
    if as_json:
        print(json_line(overview))
    else:
        show(overview, faulty)
    raise typer.Exit(int(faulty))
