"""What the routers of the API have in common."""

from typing import Any

from fastapi import APIRouter, Depends
from starlette.convertors import PathConvertor, register_url_convertor

from mailprint.console.access import admitted_caller

BINARY = {"schema": {"type": "string", "format": "binary"}}
MISSING: dict[int | str, dict[str, Any]] = {404: {"description": "Nothing is kept under this id"}}
BY_QUERY = "The same with the id in the query, since browsers take the ids `.` and `..` out of a path."


class AnyText(PathConvertor):
    """An id may hold slashes and line breaks. Starlette's `path` drops a last line break, and so mixes up ids."""

    regex = r"[\s\S]{1,128}"


register_url_convertor("id", AnyText())


def guarded_router() -> APIRouter:
    """Its routes are the operator's, unless they are marked `open_to` others."""
    refusals = {
        401: "No token, or a wrong one",
        403: "The token's role does not allow this",
        503: "A server or a service does not answer",
    }
    return APIRouter(
        prefix="/api",
        dependencies=[Depends(admitted_caller)],
        responses={status: {"description": text} for status, text in refusals.items()},
    )
