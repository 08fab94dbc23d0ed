"""Serves the API and the page."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import REGISTRY
from starlette.requests import ClientDisconnect

from mailprint.client import Refused
from mailprint.console import api, tracking_api
from mailprint.console.access import Backend
from mailprint.console.listening import serve_app
from mailprint.console.queues import SubscriptionMetrics
from mailprint.messages.requests import Refusal
from mailprint.record.tones import expand
from mailprint.runtime.errors import UserError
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
    expand(b"", 8, 8)  # loads the decoder of ink, which the first picture would otherwise wait for
    store = Store(settings)
    REGISTRY.register(SubscriptionMetrics(settings, store))
    serve_app(create_app(Backend(settings, store, token)), settings)
