"""Options that several commands have."""

from datetime import timedelta
from typing import Annotated

import typer
from pydantic import TypeAdapter

from mailprint.messages.fields import Time
from mailprint.runtime.clock import now_ms
from mailprint.runtime.errors import UserError
from mailprint.runtime.settings import parse_duration

A_TIME = "An age such as 2h, or a time such as 2030-01-31T08:00+01:00."
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Revision = Annotated[
    int | None, typer.Option(min=1, help="The highest wins.", show_default="the time, in milliseconds")
]


def parse_time(option: str, text: str, sign: int = -1) -> int:
    """A duration counts back from now, or with a `sign` of 1 ahead."""
    try:
        if text[-1:].isalpha() and ":" not in text:
            return now_ms() + sign * (parse_duration(text) // timedelta(milliseconds=1))
        return TypeAdapter[int](Time).validate_python(text)
    except ValueError:
        raise UserError(
            f"{option} {text!r}: give {'an age' if sign < 0 else 'a duration'} such as 15m, 2h or 3d, a time with its "
            "offset such as 2030-01-31T08:00+01:00, or epoch milliseconds"
        ) from None


def parse_pairs(option: str, pairs: list[str] | None) -> dict[str, str]:
    parsed: dict[str, str] = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not key or not equals:
            raise UserError(f"{option} takes KEY=VALUE, not {pair!r}")
        if parsed.setdefault(key, value) != value:
            raise UserError(f"{option} gives two values for {key!r}")
    return parsed
