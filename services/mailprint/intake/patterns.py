"""Reads fields from a file's name."""

import re
from datetime import datetime
from string import Formatter

from mailprint.runtime.errors import UserError

_DIGITS = {"%Y": "4", "%y": "2", "%m": "2", "%d": "2", "%j": "3", "%H": "2", "%M": "2", "%S": "2", "%f": "1,6"}
_TIME_PARTS = {code: f"[0-9]{{{count}}}" for code, count in _DIGITS.items()} | {"%z": "(?:Z|[+-][0-9]{2}:?[0-9]{2})"}


class NamePattern:
    """Such as `{machine}_{captured_at:%Y%m%d-%H%M%S}_*_{piece_id}`, for the end of a path without its suffix."""

    def __init__(self, text: str) -> None:
        self._text, self._time_formats, parts = text, dict[str, str](), ["(?:.*/)?"]
        try:
            pieces = list(Formatter().parse(text))
        except ValueError as error:
            raise UserError(f"--pattern: {error}") from None
        for literal, name, time_format, _ in pieces:
            parts.append("[^/]*?".join(map(re.escape, literal.split("*"))))
            if name is None:
                continue
            if not name or name in self._time_formats:
                raise UserError("--pattern: each field needs a name of its own in braces; * stands for anything else")
            self._time_formats[name] = time_format or ""
            parts.append(f"({_time_regex(time_format) if time_format else '[^/]+?'})")
        self._regex = re.compile("".join(parts), re.DOTALL)

    def read(self, name: str) -> dict[str, str]:
        """Raises ValueError. A time without `%z` is in this machine's zone."""
        found = self._regex.fullmatch(name)
        if not found:
            raise ValueError(f"the file's name does not fit the pattern {self._text}")
        return {
            field: _time_as_text(field, text, time_format) if time_format else text
            for (field, time_format), text in zip(self._time_formats.items(), found.groups(), strict=True)
        }


def _time_regex(time_format: str) -> str:
    pieces = re.findall("%?.", time_format, re.DOTALL)
    codes = [piece for piece in pieces if piece.startswith("%")]
    given = set(codes)
    has_date = given & {"%Y", "%y"} and ("%j" in given or given >= {"%m", "%d"})
    if not has_date or not given <= _TIME_PARTS.keys() or len(codes) > len(given):
        raise UserError(
            f"--pattern: a time needs its year, month and day, and may use {' '.join(_TIME_PARTS)} once each"
        )
    return "".join(_TIME_PARTS.get(piece) or re.escape(piece) for piece in pieces)


def _time_as_text(field: str, text: str, time_format: str) -> str:
    try:
        return datetime.strptime(text, time_format).astimezone().isoformat()
    except ValueError, OverflowError:
        raise ValueError(f"{field}: {text} in the file's name is no time of the form {time_format}") from None
