"""Serves an application on the console's address, and over TLS on a second one if there is a certificate."""

import socket
import threading
from contextlib import ExitStack
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from mailprint.console.protocol import ImpatientProtocol
from mailprint.runtime.addresses import host_and_port, listen_on
from mailprint.runtime.errors import UserError
from mailprint.runtime.service import running
from mailprint.runtime.settings import Settings

KEEP_ALIVE_S = 120
"""A pause between two trays should not cost a sorter its connection."""


def _listen(host: str, port: int, variables: str) -> socket.socket:
    try:
        return listen_on(host, port)
    except OSError as error:
        raise UserError(f"cannot listen on {host_and_port(host, port)} ({variables}): {error}") from None


def _server(app: ASGIApp, **tls: Any) -> uvicorn.Server:
    limits: dict[str, Any] = {"timeout_graceful_shutdown": 5, "timeout_keep_alive": KEEP_ALIVE_S}
    config = uvicorn.Config(
        app, loop="uvloop", http=ImpatientProtocol, log_config=None, access_log=False, **limits, **tls
    )
    try:
        config.load()
    except OSError as error:
        raise UserError(f"MAILPRINT_TLS_CERTIFICATE and MAILPRINT_TLS_KEY are no pair of PEM files: {error}") from None
    return uvicorn.Server(config)


def serve_app(app: ASGIApp, settings: Settings) -> None:
    """Returns when the service is told to stop."""
    with ExitStack() as stack:
        plain = _listen(settings.console_host, settings.console_port, "MAILPRINT_CONSOLE_HOST and _PORT")
        listeners = {_server(app): stack.enter_context(plain)}
        if settings.tls_certificate:
            secure = _listen(settings.tls_host, settings.tls_port, "MAILPRINT_TLS_HOST and _PORT")
            server = _server(app, ssl_certfile=settings.tls_certificate, ssl_keyfile=settings.tls_key)
            listeners[server] = stack.enter_context(secure)
        life = stack.enter_context(running("console", settings))
        # Off the main thread, uvicorn leaves the signals to `running`.
        threads = [threading.Thread(target=server.run, args=([each],)) for server, each in listeners.items()]
        for thread in threads:
            thread.start()
        while all(thread.is_alive() for thread in threads) and not life.stopping.wait(0.2):
            life.ready = all(server.started for server in listeners)
            life.beat()
        for server in listeners:
            server.should_exit = True
        for thread in threads:
            thread.join()
