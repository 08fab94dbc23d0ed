"""`mailprint machines`."""

from pathlib import Path
from typing import Annotated

import typer

from mailprint.cli.options import AsJson
from mailprint.cli.output import show_table, when
from mailprint.cli.system import Data, find_system, up_that_runs
from mailprint.console import credentials
from mailprint.local.folder import DataFolder
from mailprint.messages.senders import SenderRole
from mailprint.runtime.settings import Settings, load_settings
from mailprint.store.connection import Store

command = typer.Typer(help="Give each sorter and desk a credential of its own, for AMQP and HTTP.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="What its messages give as `machine`.")]


def _settings(data: Path | None) -> Settings:
    settings = find_system(data)
    endpoints = up_that_runs(settings, DataFolder(data))
    return load_settings(**endpoints.settings) if endpoints else settings


def _instructions(issued: credentials.Issued) -> str:
    lines = [
        f"{issued.name} is a {issued.role}. Its token is shown only this once.",
        "",
        f"  Token     {issued.token}",
        f"  HTTP      {issued.console_url}/api/messages/ROUTE, with `Authorization: Bearer TOKEN`",
        f"  AMQP      {issued.amqp_url or 'none: that needs MAILPRINT_BROKER_ADMIN_URL'}",
    ]
    if issued.exchange:
        lines.append(f"  Exchange  {issued.exchange}")
    if issued.role == "desk":
        lines.append(f"  Console   {issued.console_url}/#token={issued.token}")
    if issued.ca_certificate:
        lines += ["", "Save this authority on the machine as ca.pem, and have it trusted:", "", issued.ca_certificate]
    elif not issued.console_url.startswith("https:"):
        lines += ["", "Other machines can connect once the system runs with TLS, as under `mailprint up --listen`."]
    return "\n".join(lines).rstrip()


@command.command()
def add(
    name: Name,
    role: Annotated[SenderRole, typer.Option(help="A sorter only sends. A desk searches and corrects.")] = "sorter",
    as_json: AsJson = False,
    data: Data = None,
) -> None:
    """Make a credential, and print all that the machine needs to connect."""
    settings = _settings(data)
    issued = credentials.issue(settings, Store(settings), name, role)
    print(issued.model_dump_json() if as_json else _instructions(issued))


@command.command("list")
def list_all(as_json: AsJson = False, data: Data = None) -> None:
    """Show who has a credential."""
    found = credentials.listed(Store(_settings(data)))
    if as_json:
        for each in found:
            print(each.model_dump_json())
        return
    rows = [(each.name, each.role, "AMQP, HTTP" if each.amqp else "HTTP", when(each.created_at)) for each in found]
    show_table(["Name", "Role", "Over", "Added"], rows)


@command.command()
def revoke(name: Name, data: Data = None) -> None:
    """End a credential at once, and close its connections to the broker."""
    settings = _settings(data)
    credentials.revoke(settings, Store(settings), name)
    print(f"Revoked {name}.")
