"""Reads a list of files and what is known of each: CSV as spreadsheets save it, or JSON lines."""

import csv
import io
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mailprint.runtime.errors import UserError

DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Row:
    manifest: Path
    line: int
    fields: dict[str, Any]
    """Without the empty cells. CSV cells are always text: a postcode keeps its leading zero."""

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.manifest}, line {self.line}: {problem}")

    def path(self, column: str) -> Path:
        """The file that a cell names, from the manifest's folder. It must exist."""
        path = self.manifest.parent / str(self.fields[column]).replace("\\", "/")
        if not path.is_file():
            raise self.error(f"there is no file {str(path)!r}")
        return path

    def number(self, column: str) -> float | None:
        value = self.fields.get(column)
        if value is None:
            return None
        # A comma before three digits may be a decimal mark or a thousands mark, so it is refused.
        if not re.fullmatch(r"[+-]?\d+(\.\d+|,\d{1,2})?([eE][+-]?\d\d?)?", str(value)):
            raise self.error(f"{column} is {value!r}; write a plain number such as 200")
        return float(str(value).replace(",", "."))


def read_manifest(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """Every row, each with a value for all the `required` columns.

    The `required` and `optional` names are found whatever their case and spacing (`Piece ID` is `piece_id`).
    Other columns keep their names.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    known = {plain_heading(name): name for name in (*required, *optional)}
    records = _json_records(path, text) if text.lstrip().startswith("{") else _csv_records(path, text, required)
    rows = []
    for line, cells in records:
        row = Row(path, line, {})
        for heading, value in cells:
            name = known.get(plain_heading(heading), heading)
            if value is None or value == "":
                continue
            if not name:
                raise row.error(f"{value!r} is in a column with no heading; quote a cell that holds the separator")
            if name in row.fields:
                raise row.error(f"two columns are named {name!r}")
            row.fields[name] = value
        if missing := [name for name in required if name not in row.fields]:
            raise row.error(f"no value for {' or '.join(missing)}")
        rows.append(row)
    if not rows:
        raise UserError(f"{path} has a heading but no rows")
    return rows


Records = list[tuple[int, list[tuple[str, Any]]]]


def plain_heading(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading).casefold()


def _json_records(path: Path, text: str) -> Records:
    records: Records = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                records.append((number, list(json.loads(line).items())))
            except ValueError, AttributeError, RecursionError:
                raise Row(path, number, {}).error("expected one JSON object on each line") from None
    return records


def _csv_records(path: Path, text: str, required: Sequence[str]) -> Records:
    """The heading is the first row that names the required columns, and it reveals the delimiter."""
    lines, wanted = io.StringIO(text).readlines(), set(map(plain_heading, required))
    for start, line in enumerate(lines[:100]):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True))
            if wanted <= set(map(plain_heading, cells)):
                return _csv_body(path, lines, start, delimiter)
    raise UserError(f"{path} needs a heading row that names {' and '.join(required)}, or a JSON object on each line")


def _csv_body(path: Path, lines: list[str], start: int, delimiter: str) -> Records:
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        (_, headings), *rows = [(start + reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise Row(path, start + reader.line_num, {}).error(f"{error}; check its quotation marks") from None
    return [
        (line, list(zip(headings + [""] * len(cells), cells, strict=False)))
        for line, cells in rows
        if any(cells) and cells != headings
    ]
