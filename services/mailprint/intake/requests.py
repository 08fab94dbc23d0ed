"""From a dropped file to its request. The same file always gives the same one, so sending it again is harmless."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from mailprint.client.client import Refused, build_request
from mailprint.client.files import lookup_id_for
from mailprint.intake.patterns import NamePattern
from mailprint.messages.events import digest
from mailprint.messages.fields import YEAR_2000_MS, YEAR_10000_MS
from mailprint.messages.formats import plain
from mailprint.messages.requests import Capture, FirstPass, Lookup
from mailprint.runtime.manifest import plain_heading

_SHARED = ("dpi", "machine", "captured_at", "tray")
FIELDS_OF: dict[type[Capture], tuple[str, ...]] = {
    FirstPass: ("piece_id", "category", "replaces", "metadata", *_SHARED),
    Lookup: ("lookup_id", "deadline", *_SHARED),
}
_NAME_IN_ID = 100


@dataclass(frozen=True)
class Recipe:
    kind: type[Capture]
    defaults: Mapping[str, Any]
    pattern: NamePattern | None
    renamed: Mapping[str, str]
    """For a field, what the sidecar calls it."""

    def request(self, name: PurePath, image: bytes, sidecar: Mapping[str, Any], written_at: int) -> Capture:
        """The sidecar comes before the name, and that before the defaults. Raises ValueError."""
        stem = name.with_suffix("").as_posix()
        given = self._named(self.pattern.read(stem) if self.pattern else {}, {}) | self._named(sidecar, self.renamed)
        fields = {**self.defaults, **{key: given.pop(key) for key in FIELDS_OF[self.kind] if key in given}}
        if isinstance(dpi := fields.get("dpi"), str):
            fields["dpi"] = _number(dpi)
        if self.kind is Lookup:
            fields.setdefault("lookup_id", lookup_id_for(image, fields["machine"], fields.get("captured_at")))
        else:
            # Machines number their files from 1, again and again, so a name alone tells no letter from another.
            fields.setdefault("piece_id", f"{plain(stem)[-_NAME_IN_ID:]}-{digest(image).hex()[:16]}")
            if not isinstance(own := fields.get("metadata", {}), dict):
                own = {"metadata": own}
            fields["metadata"] = given | own or None
        if YEAR_2000_MS <= written_at < YEAR_10000_MS:
            fields.setdefault("captured_at", written_at)
        try:
            return build_request(self.kind, image=image, **fields)
        except Refused as refusal:
            raise ValueError(refusal.detail) from None

    def _named(self, given: Mapping[str, Any], renamed: Mapping[str, str]) -> dict[str, Any]:
        """With the request's own names, which are found as in a manifest, and without what is empty."""
        own = {plain_heading(field): field for field in FIELDS_OF[self.kind] if field not in renamed}
        names = own | {plain_heading(theirs): field for field, theirs in renamed.items()}
        named: dict[str, Any] = {}
        for key, value in given.items():
            # A name that is the request's own, where that field comes from elsewhere, is only metadata.
            field = names.get(plain_heading(key), f"sidecar.{key}" if key in renamed else key)
            if value not in (None, "") and named.setdefault(field, value) != value:
                raise ValueError(f"{field} is given twice, with different values")
        return named


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError("dpi: write a plain number such as 200") from None
