"""CSV that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable
from dataclasses import fields
from typing import Any, TextIO

from mailprint.messages.formats import as_text, plain, rfc3339


def _cell(name: str, value: object) -> object:
    if (name.endswith("_at") or name == "due") and isinstance(value, int):
        return rfc3339(value)
    if not isinstance(value, str | dict):
        return value
    text = as_text(value)
    return "'" * text.lstrip().startswith(tuple("=+-@")) + plain(text)  # or it would be run as a formula


def write_csv(file: TextIO, kind: Any, rows: Iterable[object]) -> None:
    """`rows` are of the dataclass `kind`. Text is quoted, so that it stays in one cell whatever the separator."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(field.name for field in fields(kind))
    writer.writerows([_cell(*item) for item in vars(row).items()] for row in rows)
