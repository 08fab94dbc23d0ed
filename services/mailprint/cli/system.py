"""Finds the system that a command is meant for."""

from pathlib import Path
from typing import Annotated

import typer

from mailprint.client import Client
from mailprint.local.folder import DataFolder, Endpoints
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings, load_settings

Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        envvar="MAILPRINT_DATA",
        file_okay=False,
        metavar="DIR",
        help="The data folder of `mailprint up`.",
        show_default="~/.local/share/mailprint",
    ),
]


def find_system(data: Path | None) -> Settings:
    """The `up` in `data` if that is given; else the servers that the environment names; else the default `up`."""
    settings, folder = load_settings(), DataFolder(data)
    named = {name: getattr(settings, name) for name in {"amqp_url", "redis_url"} & settings.model_fields_set}
    endpoints = folder.endpoints()
    # An `up` may itself run on a server that the environment names.
    if endpoints and (data or all(getattr(endpoints, name) == url.get_secret_value() for name, url in named.items())):
        return load_settings(amqp_url=endpoints.amqp_url, redis_url=endpoints.redis_url, retention=endpoints.retention)
    if named and not data:
        return settings
    raise UserError(
        f"no system is running in {folder.path}: start one with `mailprint up`, give its folder with --data, "
        "or set MAILPRINT_AMQP_URL and MAILPRINT_REDIS_URL"
    )


def up_that_runs(settings: Settings, folder: DataFolder) -> Endpoints | None:
    """What the `up` in `folder` has published, if it runs the system of `settings`."""
    endpoints = folder.endpoints()
    return endpoints if endpoints and endpoints.redis_url == settings.redis_url.get_secret_value() else None


def connect(data: Path | None, machine: str | None = None, timeout: float = 30) -> Client:
    settings = find_system(data)
    return Client(settings.amqp_url.get_secret_value(), machine=machine, timeout=timeout, ca_file=settings.ca_file)
