"""The routes that tell who is asking, and that manage credentials."""

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import HTTPException
from pydantic import BaseModel

from mailprint.console import credentials
from mailprint.console.access import Caller, Identity, System, open_to
from mailprint.console.credentials import BadName, Credential, Issued, NameTaken, NoSuchName
from mailprint.console.routing import guarded_router
from mailprint.messages.senders import SenderRole

_STATUS = {BadName: 422, NameTaken: 409, NoSuchName: 404}
router = guarded_router()


class Wanted(BaseModel):
    name: str
    role: SenderRole = "sorter"


@contextmanager
def _as_statuses() -> Iterator[None]:
    try:
        yield
    except tuple(_STATUS) as error:
        raise HTTPException(_STATUS[type(error)], str(error)) from None


@router.get("/me")
@open_to("desk", "sorter")
def read_caller(caller: Caller) -> Identity:
    """Whose token this is."""
    return caller


@router.get("/credentials")
def list_credentials(system: System) -> list[Credential]:
    """Those of sorters and desks, by name and without their secrets."""
    return credentials.listed(system.store)


@router.post("/credentials", status_code=201)
def issue_credential(system: System, wanted: Wanted) -> Issued:
    """Makes a credential for HTTP and AMQP. Only this reply has its secret."""
    with _as_statuses():
        return credentials.issue(system.settings, system.store, wanted.name, wanted.role)


@router.delete("/credentials/{name}", status_code=204)
def revoke_credential(system: System, name: str) -> None:
    """Refuses its token from now on, and closes its connections to the broker."""
    with _as_statuses():
        credentials.revoke(system.settings, system.store, name)
