"""`mailprint subscriptions`."""

from dataclasses import replace
from typing import Annotated

import typer

from mailprint.broker import topology
from mailprint.broker.asking import depths, open_link
from mailprint.broker.subscriptions import bind, check_pattern, declare_durable, queue_of
from mailprint.cli.output import show_table
from mailprint.cli.system import Data, find_system
from mailprint.console.subscriptions import subscription_states
from mailprint.messages.formats import json_line
from mailprint.runtime.errors import UserError
from mailprint.store.connection import Store
from mailprint.store.subscriptions import Terms, register, unregister
from mailprint.webhooks.delivery import check_url, new_secret

command = typer.Typer(help="Manage the durable queues that keep events for a tracking system while it is down.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="Its queue is tracker.NAME.")]


@command.command()
def create(
    name: Name,
    patterns: Annotated[
        list[str] | None,
        typer.Argument(metavar="EVENTS", help="Such as lookup.match or 'piece.*'.", show_default="all"),
    ] = None,
    max_events: Annotated[int, typer.Option(min=1, max=10**9, help="Past this, the oldest are dropped.")] = 5_000_000,
    webhook: Annotated[str | None, typer.Option(metavar="URL", help="Post each event to this address.")] = None,
    data: Data = None,
) -> None:
    """Start keeping events, each for at most the retention. Running it again changes nothing."""
    queue, settings = queue_of(name), find_system(data)
    checked = tuple(sorted(set(map(check_pattern, patterns or ["#"]))))
    wanted = Terms(checked, max_events, settings.retention_ms, has_byte_bound=False)
    if webhook:
        wanted = replace(wanted, webhook=check_url(webhook), secret=new_secret())
    with open_link(settings) as link:
        terms = register(Store(settings), name, wanted)  # first, so that no queue can exist unlisted
        if (terms.patterns, terms.max_events, terms.webhook) != (wanted.patterns, wanted.max_events, wanted.webhook):
            raise UserError(
                f"{name} exists with other events, another bound or another webhook: delete it first, or use a new name"
            )
        topology.declare(link)
        if not depths(settings, [queue]):
            declare_durable(link, queue, terms.max_events, terms.retention_ms)
        bind(link, queue, terms.patterns)
    print(f"The queue {queue} keeps {' '.join(terms.patterns)}.", end=" ")
    print(
        f"Its webhook is signed with: {terms.secret}"
        if webhook
        else f"Read it with: mailprint watch --subscription {name}"
    )


@command.command("list")
def list_all(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON lines.")] = False, data: Data = None
) -> None:
    """Show each subscription and how many events wait in it."""
    settings = find_system(data)
    states = subscription_states(settings, Store(settings))
    if as_json:
        for state in states:
            print(json_line(state))
        return
    waiting = ["queue missing" if state.events is None else state.events for state in states]
    rows = [(s.name, " ".join(s.patterns), n, s.max_events, s.consumers) for s, n in zip(states, waiting, strict=True)]
    show_table(["Name", "Events", "Waiting", "Limit", "Readers"], rows)


@command.command()
def delete(
    name: Name,
    discard: Annotated[bool, typer.Option("--discard", help="Delete it even if it is read or holds events.")] = False,
    data: Data = None,
) -> None:
    """Delete a subscription and its queue."""
    queue, settings = queue_of(name), find_system(data)
    depth = depths(settings, [queue]).get(queue)
    if depth and any(depth) and not discard:
        raise UserError(f"{name} has {depth[0]} unread events and {depth[1]} readers: give --discard to delete it")
    with open_link(settings) as link:
        link.call(link.channel.queue_delete, queue)
    if not unregister(Store(settings), name) and not depth:
        raise UserError(f"no subscription is named {name!r}")
    print(f"Deleted {name}.")
