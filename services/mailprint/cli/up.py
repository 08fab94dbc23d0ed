"""`mailprint up`."""

import signal
from contextlib import suppress
from typing import Annotated

import typer

from mailprint.cli.certificate import NAME_HELP, Certificate, Key
from mailprint.cli.system import Data
from mailprint.local.certificates import given_pair
from mailprint.local.folder import Endpoints
from mailprint.local.lan import AMQPS_PORT, HTTPS_PORT, Lan
from mailprint.local.system import running_system
from mailprint.runtime.errors import UserError
from mailprint.runtime.logs import log_for_a_person
from mailprint.runtime.settings import load_settings

STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def interrupt_once() -> None:
    """Makes the first stop signal a KeyboardInterrupt, and lets none cut short the stop that follows."""

    def interrupt(*_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)


def _open_to_machines(endpoints: Endpoints) -> list[str]:
    addresses = " and ".join(filter(None, [endpoints.public_console_url, endpoints.public_amqp_url]))
    return [f"  Machines   {addresses}, after `mailprint machines add NAME`"]


def command(
    data: Data = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many ingests, and how many matchers.", show_default="one a core")
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Also serve other machines on this IP address, over TLS.")
    ] = None,
    name: Annotated[list[str] | None, typer.Option(help=NAME_HELP, show_default="the address")] = None,
    amqp_port: Annotated[int, typer.Option(min=1, max=65535, help="For AMQP on that address.")] = AMQPS_PORT,
    https_port: Annotated[int, typer.Option(min=1, max=65535, help="For HTTPS on that address.")] = HTTPS_PORT,
    certificate: Certificate = None,
    key: Key = None,
) -> None:
    """Run the whole system in the foreground until Ctrl-C. Without --listen, it stays on loopback.

    It has a private RabbitMQ and Redis, unless MAILPRINT_AMQP_URL or MAILPRINT_REDIS_URL names your own.
    """
    log_for_a_person()
    lan = Lan(listen, name or [listen], amqp_port, https_port, given_pair(certificate, key)) if listen else None
    if not lan and (name or certificate or key or (amqp_port, https_port) != (AMQPS_PORT, HTTPS_PORT)):
        raise UserError("a name, a certificate and the ports are for other machines: give --listen ADDRESS too")
    settings = load_settings()
    chosen = {}
    for setting in {"amqp_url", "redis_url", "console_token"} & settings.model_fields_set:
        chosen[setting] = getattr(settings, setting).get_secret_value()
    if "console_port" in settings.model_fields_set and settings.console_port:
        chosen["console_port"] = str(settings.console_port)
    interrupt_once()
    with suppress(KeyboardInterrupt), running_system(data, workers, lan, **chosen) as system:
        print(
            "Mailprint is running. Ctrl-C stops it.",
            f"  Console    {system.endpoints.console_url}",
            *(_open_to_machines(system.endpoints) if lan else []),
            f"  Endpoints  {system.folder.path / 'endpoints.json'}",
            f"  Logs       {system.folder.path / 'logs'}",
            "From another terminal: `mailprint send FILES`, `mailprint lookup FILES`, `mailprint status`"
            + (", each with the same --data." if data else "."),
            sep="\n",
            flush=True,
        )
        system.supervise()
