"""How a letter's first passes and updates add up to its state. The store and the history both go by this."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

KEY = "key:"
"""Goes before a key of the metadata, to tell it from the other things that an update can set."""
_SETTABLE = ("metadata", "closed", "tray", "due")
_OWN_METADATA = "own metadata"

Writes = dict[str, tuple[int, Any]]
"""By what was set: the highest revision that set it, and the value."""


@dataclass
class Feed:
    """One first pass, and the updates that named its id."""

    metadata: dict[str, Any] = field(default_factory=dict)
    tray: str | None = None
    after_revision: int = 0
    """The letter's highest revision when it was fed again. The feed outranks the updates up to that."""
    writes: Writes = field(default_factory=dict)


@dataclass
class State:
    metadata: dict[str, Any] = field(default_factory=dict)
    revision: int = 0
    closed: bool = False
    tray: str | None = None
    due: int | None = None


def writes_of(update: Mapping[str, Any]) -> Writes:
    """From the fields of an update, or of its event."""
    values = {name: update[name] for name in _SETTABLE if update.get(name) is not None}
    values |= {KEY + key: value for key, value in (update.get("changes") or {}).items()}
    return {name: (update["revision"], value) for name, value in values.items()}


def merged(stored: Writes, new: Writes) -> Writes:
    return stored | {name: write for name, write in new.items() if name not in stored or write[0] > stored[name][0]}


def state_of(feeds: Sequence[Feed]) -> State:
    """`feeds` has the earliest first. The order in which updates arrived does not matter."""
    state = State()
    for rank, name, value in sorted(_ranked_writes(feeds), key=lambda write: write[0]):
        state.revision = rank[0]
        if name == _OWN_METADATA:
            state.metadata |= value
        elif name == "metadata":
            state.metadata = dict(value)
        elif not name.startswith(KEY):
            setattr(state, name, value)
        elif value is None:
            state.metadata.pop(name.removeprefix(KEY), None)
        else:
            state.metadata[name.removeprefix(KEY)] = value
    state.tray = state.tray or None
    return state


def _ranked_writes(feeds: Sequence[Feed]) -> Iterator[tuple[tuple[int, ...], str, Any]]:
    """Within one revision, `metadata` comes first and then the other changes.

    An update that names a feed was made after that feed, even if its sender counts each id's revisions from 1.
    """
    for position, feed in enumerate(feeds):
        fed = feed.after_revision if position else 0, position + 1
        yield fed, _OWN_METADATA, feed.metadata
        yield fed, "closed", False
        if feed.tray:
            yield fed, "tray", feed.tray
        for name, (revision, value) in feed.writes.items():
            yield (*max((revision, 0), fed), revision, name != "metadata", position), name, value
