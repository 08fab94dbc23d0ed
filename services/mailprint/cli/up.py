"""`mailprint up`."""

import logging
import signal
from contextlib import suppress
from typing import Annotated

import typer

from mailprint.cli.system import Data
from mailprint.local.system import running_system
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


def command(
    data: Data = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many ingests, and how many matchers.", show_default="one a core")
    ] = None,
) -> None:
    """Run the whole system in the foreground, on loopback, until Ctrl-C.

    It has a private RabbitMQ and Redis, unless MAILPRINT_AMQP_URL or MAILPRINT_REDIS_URL names your own.
    """
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("pika").setLevel(logging.CRITICAL)  # a failure reaches the user as one line
    settings = load_settings()
    chosen = {}
    for name in {"amqp_url", "redis_url", "console_token"} & settings.model_fields_set:
        chosen[name] = getattr(settings, name).get_secret_value()
    if "console_port" in settings.model_fields_set and settings.console_port:
        chosen["console_port"] = str(settings.console_port)
    interrupt_once()
    with suppress(KeyboardInterrupt), running_system(data, workers, **chosen) as system:
        print(
            "Mailprint is running. Ctrl-C stops it.",
            f"  Console    {system.endpoints.console_url}",
            f"  Endpoints  {system.folder.path / 'endpoints.json'}",
            f"  Logs       {system.folder.path / 'logs'}",
            "From another terminal: `mailprint send FILES`, `mailprint lookup FILES`, `mailprint status`"
            + (", each with the same --data." if data else "."),
            sep="\n",
            flush=True,
        )
        system.supervise()
