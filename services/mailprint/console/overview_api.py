"""The routes for the system's health."""

import asyncio

from fastapi import HTTPException, Request

from mailprint.console.access import System, open_to
from mailprint.console.health import Monitor, Overview
from mailprint.console.machines import accept_machine
from mailprint.console.routing import guarded_router

router = guarded_router()


@router.get("/overview")
@open_to("desk")
async def read_overview(request: Request) -> Overview:
    """Problems with their remedies, rates, backlog and the state of the store. It answers even if a server hangs."""
    monitor: Monitor = request.app.state.monitor
    return await asyncio.to_thread(monitor.survey)  # not in the routes' threads, which may all be waiting for a server


@router.delete("/warnings", status_code=204, responses={404: {"description": "The machine has no warning"}})
def accept_warnings(system: System, machine: str) -> None:
    """Ends the machine's warnings, and takes the share that it identifies now as its usual one."""
    if not accept_machine(system.store, machine):
        raise HTTPException(404, "this machine has no warning")
