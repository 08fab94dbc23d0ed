"""`mailprint certificate`, and the options that `mailprint up` shares with it."""

from pathlib import Path
from typing import Annotated

import typer

from mailprint.local.certificates import TlsFolder, given_pair

Certificate = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        dir_okay=False,
        envvar="MAILPRINT_TLS_CERTIFICATE",
        help="Your own, as PEM, followed by any intermediate ones.",
        show_default="from an authority that Mailprint makes",
    ),
]
Key = Annotated[
    Path | None,
    typer.Option(exists=True, dir_okay=False, envvar="MAILPRINT_TLS_KEY", help="The key of your certificate."),
]
NAME_HELP = "The host name or address that machines connect to; may be repeated."


def command(
    folder: Annotated[Path, typer.Argument(file_okay=False, metavar="DIR", help="It keeps the authority.")],
    name: Annotated[list[str], typer.Option(help=NAME_HELP)],
    certificate: Certificate = None,
    key: Key = None,
) -> None:
    """Write server.pem and server.key for the broker and the console, and ca.pem for the machines to trust.

    `mailprint up --listen` and the compose file do this themselves at each start.
    """
    TlsFolder(folder).provide(name, given_pair(certificate, key))
    print(f"{folder} has a certificate for {', '.join(name)}.")
