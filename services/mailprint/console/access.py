"""Who may use which part of the API."""

import hmac
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from mailprint.console.clients import Clients
from mailprint.runtime.settings import Settings
from mailprint.store.connection import Store


@dataclass(frozen=True)
class Backend:
    settings: Settings
    store: Store
    token: str

    @cached_property
    def clients(self) -> Clients:
        return Clients(self.settings)

    @property
    def tracker_token(self) -> str:
        """Reads journeys and nothing else. It changes with the console's token, which it does not reveal."""
        return hmac.new(self.token.encode(), b"journeys", "sha256").hexdigest()


Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


async def authorised(request: Request, bearer: Bearer) -> Backend:
    backend: Backend = request.app.state.backend
    reads_a_journey = request.scope["route"].name == "read_journey"
    tokens = [backend.token, backend.tracker_token] if reads_a_journey else [backend.token]
    if not bearer or not any(hmac.compare_digest(bearer.credentials.encode(), token.encode()) for token in tokens):
        raise HTTPException(401, "the console's token is missing or wrong", {"WWW-Authenticate": "Bearer"})
    return backend


System = Annotated[Backend, Depends(authorised)]
