"""The routes that ask the history."""

import io
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from fastapi import Query, Response

from mailprint.client import Refused
from mailprint.client.client import build_request
from mailprint.console.access import System, open_to
from mailprint.console.routing import guarded_router
from mailprint.messages.questions import (
    Cases,
    FindLetters,
    FoundLetter,
    FoundLetters,
    LetterState,
    ListCases,
    MakeReport,
    Report,
    Totals,
)
from mailprint.messages.spreadsheet import write_csv

Format = Annotated[Literal["json", "csv"], Query(alias="format")]
Moment = Annotated[str | None, Query(description="Epoch milliseconds, or RFC 3339 with an offset.")]
router = guarded_router()


def _as_csv(name: str, kind: type, rows: Iterable[object]) -> Response:
    file = io.StringIO()
    write_csv(file, kind, rows)
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(file.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


def _conditions(where: list[str]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for key, colon, value in (each.partition(":") for each in where):
        if not colon or conditions.setdefault(key, value) != value:
            raise Refused("bad_message", "where: expected KEY:VALUE, with one value for a key")
    return conditions


@router.get("/letters", response_model=FoundLetters)
@open_to("desk")
def find_letters(
    system: System,
    where: Annotated[list[str], Query(default_factory=list, description="KEY:VALUE of the metadata; may be repeated.")],
    tray: str | None = None,
    machine: str | None = None,
    state: LetterState | None = None,
    since: Moment = None,
    until: Moment = None,
    limit: int = 100,
    after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    form: Format = "json",
) -> Any:
    """The letters that meet all of the conditions, the newest first and a page at a time.

    As CSV, a page has its `next` in the header `Mailprint-Next`.
    """
    period = {"since": since, "until": until, "limit": limit, "after": after}
    question = build_request(FindLetters, where=_conditions(where), tray=tray, machine=machine, state=state, **period)
    with system.clients.lent() as client:
        found = client.ask_history(question, FoundLetters)
    if form == "json":
        return found
    response = _as_csv("letters", FoundLetter, found.letters)
    if found.next:
        response.headers["Mailprint-Next"] = found.next
    return response


@router.get("/report", response_model=Report)
@open_to("desk")
def read_report(
    system: System,
    since: Moment,
    until: Moment = None,
    by: Annotated[str | None, Query(description=MakeReport.model_fields["by"].description)] = None,
    machine: str | None = None,
    form: Format = "json",
) -> Any:
    """Totals of the letters that were stored, and the lookups that were made, in a period of whole minutes."""
    question = build_request(MakeReport, since=since, until=until, by=by, machine=machine)
    with system.clients.lent() as client:
        report = client.ask_history(question, Report)
    return _as_csv("report", Totals, report.groups if by else [report.total]) if form == "csv" else report


@router.get("/cases")
@open_to("desk")
def list_cases(
    system: System,
    status: Literal["ambiguous", "no_match"] | None = None,
    machine: str | None = None,
    limit: int = 100,
    after: str | None = None,
) -> Cases:
    """The `ambiguous` and `no_match` lookups that nobody has resolved, the newest first."""
    with system.clients.lent() as client:
        return client.ask_history(
            build_request(ListCases, status=status, machine=machine, limit=limit, after=after), Cases
        )
