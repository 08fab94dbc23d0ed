"""A sorter or a desk with a credential of its own: what it may send, and only in its own name."""

import re
from dataclasses import dataclass
from typing import Any, Literal, Self, cast

from mailprint.messages.fields import Route
from mailprint.messages.requests import Correction, Refusal, Request

SenderRole = Literal["sorter", "desk"]
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
"""It goes into URLs, tokens and the broker's names as it is."""
ROUTES_OF: dict[SenderRole, tuple[Route, ...]] = {
    "sorter": ("first_pass", "update", "lookup"),
    "desk": ("update", "lookup", "correction"),
}
_BROKER_NAME = re.compile(rf"mailprint\.({'|'.join(ROUTES_OF)})\.({NAME})")


class NotAllowed(Refusal):
    """Installed clients refuse a reason that they do not know, so this has none of its own."""

    def __init__(self, detail: str) -> None:
        super().__init__("bad_message", detail)


@dataclass(frozen=True)
class Sender:
    role: SenderRole
    name: str

    @property
    def broker_name(self) -> str:
        """Of its user, and of the one exchange that takes its messages. The exchange tells a service who sent them."""
        return f"mailprint.{self.role}.{self.name}"

    @classmethod
    def from_broker_name(cls, name: object) -> Self | None:
        found = _BROKER_NAME.fullmatch(name) if isinstance(name, str) else None
        return cls(cast(SenderRole, found[1]), found[2]) if found else None

    def sign(self, kind: type[Request], fields: dict[str, Any]) -> dict[str, Any]:
        """The fields with the sender's name in them. Raises NotAllowed."""
        if kind.route not in ROUTES_OF[self.role]:
            raise NotAllowed(f"a {self.role} may not send a {kind.route}")
        field = "by" if kind is Correction else "machine"
        if fields.get(field) is not None and str(fields[field]) != self.name:
            raise NotAllowed(f"{field}: this credential speaks only for {self.name}; give that name or none")
        return fields | {field: self.name}
