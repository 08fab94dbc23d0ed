"""Serves the API and the page."""

import threading
import time
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import REGISTRY
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mailprint.client import Refused
from mailprint.console import (
    credentials_api,
    dead_letters_api,
    history_api,
    letters_api,
    lookups_api,
    messages_api,
    overview_api,
)
from mailprint.console.access import Backend
from mailprint.console.health import Monitor
from mailprint.console.listening import serve_app
from mailprint.console.metrics import OverviewMetrics
from mailprint.messages.requests import Refusal
from mailprint.record.tones import expand
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store

SHORTEST_TOKEN = 16
PATIENCE_S = 3
FOLLOW_MACHINES_EVERY_S = 60
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # addresses are personal data
}


def with_headers(app: ASGIApp) -> ASGIApp:
    async def handle(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await app(scope, receive, add_and_send)

    return handle


def create_app(backend: Backend, monitor: Monitor) -> ASGIApp:
    # Without Swagger UI and ReDoc, which load from the internet.
    app = FastAPI(title="Mailprint console", version=version("mailprint"), docs_url=None, redoc_url=None)
    app.state.backend, app.state.monitor = backend, monitor
    for routes in (
        messages_api,
        history_api,
        overview_api,
        lookups_api,
        letters_api,
        dead_letters_api,
        credentials_api,
    ):
        app.include_router(routes.router)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(Refused)
    @app.exception_handler(Refusal)
    def refused(_: Request, error: Refused | Refusal) -> Response:
        status = messages_api.STATUS_OF_REFUSAL.get(error.reason, 422)
        return JSONResponse({"status": "rejected", "reason": error.reason, "detail": error.detail}, status)

    @app.exception_handler(ClientDisconnect)
    def abandoned(_: Request, __: ClientDisconnect) -> Response:
        return Response(status_code=408)

    @app.exception_handler(UserError)
    def unavailable(_: Request, error: UserError) -> Response:
        return JSONResponse({"detail": str(error)}, 503)

    return with_headers(app)


def _keep_following_machines(monitor: Monitor) -> None:
    """Counts are kept for an hour, so they must be taken in even while nobody is looking."""
    while True:
        monitor.follow_machines()
        time.sleep(FOLLOW_MACHINES_EVERY_S)


def serve(settings: Settings) -> None:
    token = settings.console_token.get_secret_value() if settings.console_token else ""
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()) or " " in token:
        raise UserError(
            f"MAILPRINT_CONSOLE_TOKEN: set it to at least {SHORTEST_TOKEN} ASCII characters without a space, "
            "as from `openssl rand -hex 24`"
        )
    expand(b"", 8, 8)  # loads the decoder of ink, which the first picture would otherwise wait for
    store = Store(settings)
    monitor = Monitor(settings, store, PATIENCE_S)
    REGISTRY.register(OverviewMetrics(monitor))
    threading.Thread(target=_keep_following_machines, args=[monitor], daemon=True).start()
    serve_app(create_app(Backend(settings, store, token), monitor), settings)
