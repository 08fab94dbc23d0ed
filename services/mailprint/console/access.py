"""Who may use which part of the API. A route is the operator's alone, unless `open_to` says otherwise."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from mailprint.console.clients import Clients
from mailprint.console.credentials import Holders
from mailprint.messages.senders import SenderRole
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store

Role = Literal["operator", "tracker"] | SenderRole
_ADMITTED: dict[object, tuple[Role, ...]] = {}


@dataclass(frozen=True)
class Backend:
    settings: Settings
    store: Store
    token: str

    @cached_property
    def clients(self) -> Clients:
        return Clients(self.settings)

    @cached_property
    def holders(self) -> Holders:
        return Holders(self.store)

    @property
    def tracker_token(self) -> str:
        """Reads journeys and nothing else. It changes with the console's token, which it does not reveal."""
        return hmac.new(self.token.encode(), b"journeys", "sha256").hexdigest()


@dataclass(frozen=True)
class Identity:
    name: str
    role: Role


def open_to[F: Callable[..., object]](*roles: Role) -> Callable[[F], F]:
    """Put under a route's decorator, it admits these roles as well as the operator."""

    def admit(endpoint: F) -> F:
        _ADMITTED[endpoint] = roles
        return endpoint

    return admit


Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def admitted_caller(request: Request, bearer: Bearer) -> Identity:
    backend: Backend = request.app.state.backend
    admitted, token = _ADMITTED.get(request.scope["route"].endpoint, ()), bearer.credentials if bearer else ""
    if hmac.compare_digest(token.encode(), backend.token.encode()):
        return Identity("operator", "operator")
    if "tracker" in admitted and hmac.compare_digest(token.encode(), backend.tracker_token.encode()):
        return Identity("tracker", "tracker")
    sender = backend.holders.remembered(token) or await run_in_threadpool(backend.holders.find, token)
    if not sender:
        raise HTTPException(401, "the token is missing, wrong or revoked", {"WWW-Authenticate": "Bearer"})
    if sender.role not in admitted:
        raise HTTPException(403, f"a {sender.role}'s token does not allow this")
    return Identity(sender.name, sender.role)


Caller = Annotated[Identity, Depends(admitted_caller)]


async def authorised(request: Request, _: Caller) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


System = Annotated[Backend, Depends(authorised)]
