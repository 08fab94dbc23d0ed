"""Puts users' text on a terminal as text, whatever it holds."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mailprint.messages.formats import EPOCH, plain


def describe_metadata(metadata: dict[str, object] | None) -> str:
    return ", ".join(f"{key}={value}" for key, value in (metadata or {}).items())


def when(epoch_ms: int) -> str:
    return (EPOCH + timedelta(milliseconds=epoch_ms)).strftime("%Y-%m-%d %H:%M:%S UTC")


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Long cells wrap on a terminal; in a pipe each row stays on one line."""
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else Text(plain(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 100_000
    console.print(table)
