"""Finds the subcommand and imports only its module, so that no command pays for the libraries of another.

The module of `dead-letters` is `dead_letters.py`. It defines `command`: a function, or a `typer.Typer` of subcommands.
"""

import sys
from importlib import import_module
from typing import Annotated

import typer

from mailprint.runtime.errors import UserError
from mailprint.runtime.tuning import tune_for_images

COMMANDS = {
    "Get started": {
        "demo": "Identify simulated letters on a system started for the purpose.",
        "up": "Run the whole system on this machine.",
        "send": "Store the first-pass images of letters.",
        "lookup": "Identify letters from later images.",
        "intake": "Follow a folder that a sorter drops images into.",
    },
    "Track letters": {
        "find": "Find letters by metadata, tray, machine, state and time.",
        "journey": "Show all that happened to a letter.",
        "report": "Total a period, by machine or by a key such as the job.",
        "update": "Change what is known of a letter.",
        "close": "Record the delivery of letters.",
        "resolve": "Say which letter a lookup showed.",
        "watch": "Follow events as they happen.",
        "subscriptions": "Manage the durable queues of tracking systems.",
        "export": "Recover sightings from the store.",
    },
    "Operate": {
        "status": "Tell whether the system is well, and what to do if not.",
        "dead-letters": "List, show, replay or purge refused messages.",
        "machines": "Give sorters and desks credentials of their own.",
        "certificate": "Make or check the certificate for TLS.",
        "forget": "Erase letters from the store.",
    },
    "Run one service": {
        "ingest": "Store first passes and updates.",
        "anchor": "Keep the indexes current.",
        "matcher": "Answer lookups.",
        "history": "Keep the events in SQL, and answer searches.",
        "webhooks": "Deliver subscriptions to their webhooks.",
        "console": "Serve the web page and the HTTP API.",
    },
    "Try and measure": {
        "compare": "Tell whether two images show the same letter.",
        "evaluate": "Measure accuracy on your own or simulated letters.",
        "simulate": "Draw letters and their second passes.",
        "bench": "Measure latency, throughput and memory.",
    },
}


def show_version(asked: bool) -> None:
    if asked:
        print("mailprint", import_module("importlib.metadata").version("mailprint"))
        raise typer.Exit


def options(
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Identifies a letter from its image alone, on every pass through a sorting centre."""


def build_app(arguments: list[str]) -> typer.Typer:
    """The application, with the chosen command loaded and the others only named, for help and suggestions."""
    app = typer.Typer(callback=options, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    chosen = next((argument for argument in arguments if not argument.startswith("-")), None)
    for panel, summaries in COMMANDS.items():
        for name, summary in summaries.items():
            if name != chosen:
                app.command(name, help=summary, rich_help_panel=panel)(lambda: None)
                continue
            command = import_module(f"mailprint.cli.{name.replace('-', '_')}").command
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, no_args_is_help=True)
            else:
                app.command(name)(command)
    return app


def main() -> None:
    tune_for_images()  # before any command imports NumPy
    try:
        build_app(sys.argv[1:])(prog_name="mailprint")
    except UserError as error:
        sys.exit(f"mailprint: {error}")
    except OSError as error:
        sys.exit(f"mailprint: {error.filename}: {error.strerror}" if error.filename else f"mailprint: {error}")
