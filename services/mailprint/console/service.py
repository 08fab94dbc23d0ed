"""Serves the API and the page."""

import socket
import threading
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import REGISTRY
from starlette.requests import ClientDisconnect

from mailprint.client import Refused
from mailprint.console import api, tracking_api
from mailprint.console.access import Backend
from mailprint.console.protocol import ImpatientProtocol
from mailprint.console.queues import SubscriptionMetrics
from mailprint.messages.requests import Refusal
from mailprint.record.tones import expand
from mailprint.runtime.errors import UserError
from mailprint.runtime.service import running
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store

SHORTEST_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # addresses are personal data
}


def create_app(backend: Backend) -> FastAPI:
    # Without Swagger UI and ReDoc, which load from the internet.
    app = FastAPI(title="Mailprint console", version=version("mailprint"), docs_url=None, redoc_url=None)
    app.state.backend = backend
    app.include_router(api.router)
    app.include_router(tracking_api.router)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.middleware("http")
    async def add_headers(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        response = await call_next(request)
        response.headers.update(HEADERS)
        return response

    @app.exception_handler(Refused)
    @app.exception_handler(Refusal)
    def refused(_: Request, error: Refused | Refusal) -> Response:
        status = tracking_api.STATUS_OF_REFUSAL.get(error.reason, 422)
        return JSONResponse({"status": "rejected", "reason": error.reason, "detail": error.detail}, status)

    @app.exception_handler(ClientDisconnect)
    def abandoned(_: Request, __: ClientDisconnect) -> Response:
        return Response(status_code=408)

    @app.exception_handler(UserError)
    def unavailable(_: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error)}, 503)

    return app


def serve(settings: Settings) -> None:
    token = settings.console_token.get_secret_value() if settings.console_token else ""
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()) or " " in token:
        raise UserError(
            f"MAILPRINT_CONSOLE_TOKEN: set it to at least {SHORTEST_TOKEN} ASCII characters without a space, "
            "as from `openssl rand -hex 24`"
        )
    try:
        family = socket.AF_INET6 if ":" in settings.console_host else socket.AF_INET
        listener = socket.create_server((settings.console_host, settings.console_port), family=family)
    except OSError as error:
        raise UserError(f"cannot listen on MAILPRINT_CONSOLE_HOST and MAILPRINT_CONSOLE_PORT: {error}") from None
    # asyncio sets this only on sockets of its own. Without it, each body waits 40 ms for the ack of its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    expand(b"", 8, 8)  # loads the decoder of ink, which the first picture would otherwise wait for
    store = Store(settings)
    REGISTRY.register(SubscriptionMetrics(settings, store))
    app = create_app(Backend(settings, store, token))
    server = uvicorn.Server(
        uvicorn.Config(app, http=ImpatientProtocol, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    )
    with listener, running("console", settings) as life:
        # Off the main thread, uvicorn leaves the signals to `running`.
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        while thread.is_alive() and not life.stopping.wait(0.2):
            life.ready = server.started
            life.beat()
        server.should_exit = True
        thread.join()
